"""What a worker's allocator does with memory that is freed.

By default each large block is mapped anew, and faulting its pages in takes longer than copying them.
"""

import ctypes

_libc = ctypes.CDLL(None)
_TRIM_THRESHOLD, _MAPPING_THRESHOLD, _MOST_MAPPINGS = -1, -3, -4
HUGE = 16 << 20


def keep_all_blocks() -> None:
    """For the hot loop."""
    _libc.mallopt(_MOST_MAPPINGS, 0)


def return_huge_blocks() -> None:
    """For failures. Their reruns seldom fit the holes of earlier runs, which would add a third to their memory."""
    for option, value in ((_TRIM_THRESHOLD, (1 << 31) - 1), (_MAPPING_THRESHOLD, HUGE), (_MOST_MAPPINGS, 1 << 16)):
        _libc.mallopt(option, value)
    _libc.malloc_trim(0)
