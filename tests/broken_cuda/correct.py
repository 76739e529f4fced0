"""A target file with the correct twin of every broken CUDA kernel. No campaign on it may find anything."""

from cuda_table import PAIRS

globals().update({pair.name: pair.correct() for pair in PAIRS})
