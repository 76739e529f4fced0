"""A differential fuzzer for data movement on accelerators."""
