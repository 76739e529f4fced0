"""The C harness and the Python harness of standalone reproducers."""
