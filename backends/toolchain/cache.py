"""The cache on disk for what is built once and used again."""

import hashlib
import os
import shutil
import tempfile
import time
import weakref
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import msgspec
from msgspec import Struct

from stridefuzz.oracles.case.errors import Untested

_MANIFEST = "manifest"
_MOST_ENTRIES = 2000


def cache_folder(name: str) -> Path:
    """A folder under `$STRIDEFUZZ_CACHE`, or else under the user's cache. It may be deleted between runs."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = Path(os.environ.get("STRIDEFUZZ_CACHE") or user_cache / "stridefuzz").absolute() / name
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Untested(f"cannot make the cache folder {folder}: {error.strerror}; set STRIDEFUZZ_CACHE") from None
    return folder


class CacheEntry:
    """What a build made, in a folder that is this object's own and goes with it.

    So no other process can change a library once it is verified, and no two libraries ever have one path, which the
    loader would take for one library.
    """

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="stridefuzz-"))
        #: The files that the build read, or would have read if they had existed.
        self.inputs: list[Path] = []
        weakref.finalize(self, _remove, self.folder, os.getpid())


def _remove(folder: Path, owner: int) -> None:
    """A forked child must leave it to its parent."""
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)


class _Manifest(Struct):
    #: Digests by name, and by path.
    outputs: dict[str, bytes]
    inputs: dict[bytes, bytes]


def digest_of(key: object) -> str:
    return hashlib.sha256(repr(key).encode()).hexdigest()[:32]


def cached(kind: str, key: object, build: Callable[[Path], Iterable[Path]]) -> CacheEntry:
    """Calls `build`, unless the cache has what it made for this key, undamaged and from the same inputs.

    `build` writes files into the folder that it is given, and returns its `CacheEntry.inputs`.
    """
    stored = cache_folder(kind) / digest_of(key)
    with suppress(OSError, msgspec.DecodeError):
        if entry := _restore(stored):
            return entry
    entry, started = CacheEntry(), time.time_ns()
    entry.inputs = list(dict.fromkeys(build(entry.folder)))
    # A cache that cannot be written costs only time.
    with suppress(OSError):
        # A file that was edited meanwhile may have been read before the edit.
        if all(path.stat().st_ctime_ns < started for path in entry.inputs if path.exists()):
            _store(entry, stored)
            _evict(stored.parent)
    return entry


def _restore(stored: Path) -> CacheEntry | None:
    manifest = msgspec.msgpack.decode((stored / _MANIFEST).read_bytes(), type=_Manifest)
    inputs = {Path(os.fsdecode(path)): digest for path, digest in manifest.inputs.items()}
    outputs = {name: (stored / name).read_bytes() for name in manifest.outputs}
    if manifest != _manifest(stored, outputs, inputs):
        return None
    entry = CacheEntry()
    entry.inputs = list(inputs)
    for name, content in outputs.items():
        (entry.folder / name).write_bytes(content)
    with suppress(OSError):
        os.utime(stored)
    return entry


def _store(entry: CacheEntry, stored: Path) -> None:
    """Needs no lock: what two workers write over each other either matches its manifest or is built again."""
    outputs = {file.name: file.read_bytes() for file in entry.folder.iterdir()}
    manifest = msgspec.msgpack.encode(_manifest(stored, outputs, entry.inputs))
    stored.mkdir(exist_ok=True)
    for name, content in (outputs | {_MANIFEST: manifest}).items():
        (stored / name).write_bytes(content)


def _manifest(stored: Path, outputs: dict[str, bytes], inputs: Iterable[Path]) -> _Manifest:
    read = {os.fsencode(path): _file_digest(path) for path in inputs}
    # An output counts only under its own key and with its own inputs.
    origin = repr((stored.name, read)).encode()
    return _Manifest({name: hashlib.sha256(origin + content).digest() for name, content in outputs.items()}, read)


def _file_digest(path: Path) -> bytes:
    """Empty if there is no such file."""
    try:
        status = path.stat()
        return _content_digest(path, (status.st_ino, status.st_size, status.st_ctime_ns))
    except OSError:
        return b""


@lru_cache(maxsize=1024)
def _content_digest(path: Path, version: object) -> bytes:
    """Every link reads the same megabytes of system libraries."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _evict(folder: Path) -> None:
    entries = list(os.scandir(folder))
    if len(entries) > _MOST_ENTRIES:
        for entry in sorted(entries, key=lambda entry: entry.stat().st_mtime)[: _MOST_ENTRIES // 2]:
            shutil.rmtree(entry.path, ignore_errors=True)
