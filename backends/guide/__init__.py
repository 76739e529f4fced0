"""Traces what a kernel does, and changes its data towards what it has not done yet."""
