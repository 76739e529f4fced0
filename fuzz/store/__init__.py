"""Findings, the corpus and run records on disk, with their migrations."""
