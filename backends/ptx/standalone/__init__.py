"""A C program that makes the launches of one call again, on a copy of the core."""
