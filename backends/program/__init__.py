"""What tensor compilers share, and a package for each."""
