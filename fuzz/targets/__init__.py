"""Targets, each of which joins a generator, a meaning and a backend, and how they are found."""
