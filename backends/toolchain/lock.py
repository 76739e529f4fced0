"""Locks between processes."""

import fcntl
from pathlib import Path
from typing import BinaryIO


def lock(path: Path, mode: int = fcntl.LOCK_EX | fcntl.LOCK_NB) -> BinaryIO:
    """Holds a lock until the file is closed or the process ends. Raises `BlockingIOError` if another does."""
    stream = path.open("ab+")
    try:
        fcntl.flock(stream, mode)
    except BaseException:
        stream.close()
        raise
    return stream
