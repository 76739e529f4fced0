"""Draws tiles, copies, pads and casts for Triton."""
