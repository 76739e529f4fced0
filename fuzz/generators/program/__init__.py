"""Draws tensor programs."""
