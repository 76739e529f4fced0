"""IREE: programs as MLIR, compiled by `iree-compile` and run on this CPU."""
