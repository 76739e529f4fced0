"""Child processes, the build cache and the C compilers."""
