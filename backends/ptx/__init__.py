"""Runs PTX, the code of NVIDIA's GPUs, on a CPU with every access checked."""
