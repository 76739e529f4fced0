"""Finds the releases of a package in which a bug came and went."""
