"""Backends of the call family: they run users' own kernels."""
