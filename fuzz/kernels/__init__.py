"""The Python interface for users' own kernels."""
