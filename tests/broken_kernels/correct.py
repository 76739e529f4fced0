"""A target file with the correct twin of every broken kernel. No campaign on it may find anything."""

from suite_table import PAIRS

globals().update({pair.name: pair.correct() for pair in PAIRS})
