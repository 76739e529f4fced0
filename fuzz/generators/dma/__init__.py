"""Draws the dma family."""
