"""The folder for what is built once and used again."""

import os
from pathlib import Path

from stridefuzz.oracles.case.errors import Untested


def cache_folder(name: str) -> Path:
    """A folder under `$STRIDEFUZZ_CACHE`, or else under the user's cache. It may be deleted between runs."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = Path(os.environ.get("STRIDEFUZZ_CACHE") or user_cache / "stridefuzz").absolute() / name
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Untested(f"cannot make the cache folder {folder}: {error.strerror}; set STRIDEFUZZ_CACHE") from None
    return folder
