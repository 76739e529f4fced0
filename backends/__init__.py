"""Guarded memory, and the code that compiles and runs cases."""
