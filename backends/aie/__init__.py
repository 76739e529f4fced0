"""AMD AI Engine arrays, simulated at the level of buffer descriptors."""
