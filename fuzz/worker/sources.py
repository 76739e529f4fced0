"""The user's files that a worker has read. A run is resumed only while they stay the same."""

import hashlib
import os
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path

# Not all of `sys.prefix`: that may be /usr, with the project in /usr/src.
_INSTALLED = tuple(f"{sysconfig.get_path(name)}/" for name in ("stdlib", "purelib", "platlib"))


def digest(path: str) -> str:
    """Empty for a file that cannot be read."""
    try:
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    except OSError:
        return ""


class ReadFiles:
    def __init__(self) -> None:
        self._counts, self._sent = (0, 0), set[str]()

    def new(self, of_backend: set[Path]) -> dict[str, str]:
        """The digests of those that are new since the last call, by their paths from here."""
        counts, self._counts = self._counts, (len(sys.modules), len(of_backend))
        paths = {*map(str, of_backend), *_modules()} - self._sent if counts != self._counts else set()
        self._sent |= paths
        return {os.path.relpath(path): digest(path) for path in paths}


def _modules() -> Iterable[str]:
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        is_ours = name.partition(".")[0] in ("stridefuzz", "__main__", "__mp_main__")
        if isinstance(file, str) and file.startswith("/") and not (is_ours or file.startswith(_INSTALLED)):
            yield file
