import sys

from stridefuzz.worker.server import serve

serve(*map(int, sys.argv[1:]))
