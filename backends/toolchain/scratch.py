"""Temporary folders in the cache that do not outlast a `kill -9` for long."""

import contextlib
import fcntl
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from stridefuzz.backends.toolchain.cache import cache_folder
from stridefuzz.backends.toolchain.lock import lock
from stridefuzz.oracles.case.errors import Untested

_PREFIX, _LOCK = "held-", ".lock"


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """Each is locked while it is in use, and making one removes those that nobody holds."""
    parent = cache_folder("tmp")
    try:
        # Without this lock, a folder could be swept between its making and its locking.
        with lock(parent / _LOCK, fcntl.LOCK_EX):
            for other in parent.glob(f"{_PREFIX}*"):
                with contextlib.suppress(OSError), lock(other / _LOCK):
                    shutil.rmtree(other)
            folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
            held = lock(folder / _LOCK)
    except OSError as error:
        raise Untested(f"cannot write to the cache folder {parent}: {error.strerror}; set STRIDEFUZZ_CACHE") from None
    with held:
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)
