"""The backend of `sf.CUDA`."""
