"""Draws reshards."""
