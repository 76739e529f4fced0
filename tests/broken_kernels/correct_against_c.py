"""A target file with the correct twin of every broken kernel, as its own reference. It is for timing."""

from suite_table import PAIRS

import stridefuzz as sf

table = sf.kernels([(sf.C(pair.source, pair.name), sf.C(pair.source, pair.name), pair.draw) for pair in PAIRS])
