"""TVM: programs as Relax, compiled with LLVM and run on this CPU."""
