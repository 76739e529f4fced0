"""The built-in targets: each joins a generator, an oracle and a backend."""
