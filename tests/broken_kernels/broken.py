"""A target file with every broken kernel of the suite: `stridefuzz run broken.py`, or `broken.py::NAME`."""

from suite_table import PAIRS

globals().update({pair.name: pair.broken() for pair in PAIRS})
