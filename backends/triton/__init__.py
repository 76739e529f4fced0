"""Triton kernels, users' own and generated ones, on Triton's interpreter or on a GPU."""
