"""`sf.C`: C and C++ kernels, built and run on the host."""
