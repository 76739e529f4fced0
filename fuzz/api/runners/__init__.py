"""The ways to run a user's kernel, a module for each."""
