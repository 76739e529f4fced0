"""Guarded memory: its layout, and how code runs in it on the host."""
