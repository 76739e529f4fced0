"""Native code on the host: the compiler, guarded memory and protected calls."""
