"""`sf.Command`: kernels behind a program, such as one that drives a board."""
