"""The program family: a graph of tensor operations."""
