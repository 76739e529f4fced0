"""Draws calls of a user's kernel, with their draw function."""
