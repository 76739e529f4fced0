"""A target file with every broken CUDA kernel of the suite: `stridefuzz run broken.py`, or `broken.py::NAME`."""

from cuda_table import PAIRS

globals().update({pair.name: pair.broken() for pair in PAIRS})
