"""A model of the AI Engine's vector API, on which its kernels build for the host."""
