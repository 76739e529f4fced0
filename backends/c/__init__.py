"""The embedded backend `c`: generated copy kernels, built with the host's compiler."""
