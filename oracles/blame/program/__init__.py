"""Names the bugs of tensor compilers."""
