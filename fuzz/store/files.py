"""Writes files so that a kill or a full disk leaves the old or the new, and reads versioned ones back."""

import contextlib
import itertools
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol, TypeVar

import msgspec

from stridefuzz.oracles.case import file as case_file
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.knobs import decode_knobs


class Stored(Protocol):
    def validate(self) -> None:
        """Raises `BadInput` for what its types allow but its readers do not."""


T = TypeVar("T", bound=Stored)

#: Of a campaign's folder: `finding.json` and `record`. Case files have a number of their own.
FOLDER_FORMAT = 2


@contextlib.contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadInput(f"cannot write to {folder}: {error.strerror or error}") from None


def require_writable(folder: Path, named: Path) -> None:
    """Better now than after a night's run. An error says `named`."""
    with writing_to(named):
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()


def write_together(folder: Path, files: Mapping[str, bytes]) -> None:
    """Replaces files, in the order given, once all of them are on the disk."""
    unfinished = {name: (folder / name).with_name(f".{Path(name).name}.unfinished") for name in files}
    try:
        for name, content in files.items():
            unfinished[name].parent.mkdir(parents=True, exist_ok=True)
            with unfinished[name].open("wb") as stream:
                stream.write(content)
                stream.flush()
                os.fsync(stream.fileno())
        for name, path in unfinished.items():
            path.replace(folder / name)
    finally:
        for path in unfinished.values():
            path.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    if path.exists() and not path.is_file():
        # Such as /dev/stdout, which must not be replaced.
        path.write_bytes(content)
    else:
        write_together(path.resolve().parent, {path.resolve().name: content})


def file_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", text)[:80]


def add_folder(parent: Path, stem: str, files: Mapping[str, bytes]) -> Path:
    """Makes `parent/stem-N`, with the first N that is free. It appears whole or not at all."""
    staged = parent / f".unfinished-{secrets.token_hex(8)}"
    staged.mkdir(parents=True)
    try:
        write_together(staged, files)
        return rename_folder(staged, stem)
    finally:
        shutil.rmtree(staged, ignore_errors=True)


def rename_folder(old: Path, stem: str) -> Path:
    """To `stem-N` beside it, with the first N that is free."""
    numbers = itertools.count(1)
    while True:
        folder = old.with_name(f"{file_name(stem)}-{next(numbers)}")
        try:
            if not os.path.lexists(folder):
                return old.rename(folder)
        except OSError:
            # Another run may have taken the name just now.
            if not os.path.lexists(folder):
                raise


def is_former_name(path: Path) -> bool:
    """Whether it is a link to a folder beside it, as a finding leaves when it is renamed."""
    return path.is_symlink() and path.is_dir() and path.resolve().parent == path.parent.resolve()


def remove_folder(folder: Path) -> None:
    shutil.rmtree(folder.rename(folder.with_name(f".unfinished-{secrets.token_hex(8)}")))


def read_stored(path: Path, kind: type[T], from_format_1: Callable[[Any], None]) -> T:
    """Reads a JSON file of a campaign's folder."""
    text = case_file.read_text(path)
    try:
        number = msgspec.json.decode(text, type=case_file.Versioned).format
        case_file.check_format(number, FOLDER_FORMAT)
        if number == 1:
            text = _migrated(text, from_format_1)
        stored = msgspec.json.decode(text, type=kind, dec_hook=decode_knobs)
        stored.validate()
        return stored
    except (msgspec.DecodeError, RecursionError, BadInput) as error:
        raise BadInput(f"{path}: {error}") from None


def _migrated(text: str, migrate: Callable[[Any], None]) -> str:
    stored = msgspec.json.decode(text)
    try:
        migrate(stored)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise BadInput(f"the file is damaged: {error!r}") from None
    return msgspec.json.encode(stored | {"format": FOLDER_FORMAT}).decode()
