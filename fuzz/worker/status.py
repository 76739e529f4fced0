"""A few words of shared memory in which a worker says what it is doing, for when it can say no more."""

import mmap

SIZE = 64

#: Counts the calls into the backend, so that the parent can tell slow progress from none.
BEAT = 0
PHASE = 1
#: The case that is running, or the first of those being prepared.
INDEX = 2
#: The end of the cases being prepared.
STOP = 3
#: The size of the running case.
BYTES = 4

# The phases: drawing, the oracle or the judge; preparing; running.
OURS, BUILD, RUN = range(3)


def open_status(descriptor: int) -> memoryview:
    return memoryview(mmap.mmap(descriptor, SIZE)).cast("q")
