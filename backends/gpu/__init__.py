"""What all code for NVIDIA's GPUs shares: the choice of a device, a real card, grids and tensors."""
