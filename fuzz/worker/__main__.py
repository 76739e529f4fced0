import gc
import sys

# What imports make lives as long as the process, and looking through it for garbage takes a tenth of the start.
gc.disable()

from stridefuzz.worker.server import serve  # noqa: E402

gc.freeze()
gc.enable()
serve(*map(int, sys.argv[1:]))
