"""Draws copies for FlyDSL."""
