"""Draws copies, pads and casts for Triton."""
