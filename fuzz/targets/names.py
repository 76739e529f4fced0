"""The names of targets: as typed, as workers get them, and as case files store them."""

import os
import shlex
from pathlib import Path

from msgspec import Struct

from stridefuzz.oracles.case.errors import BadInput

_ROOT_MARKS = (".git", "pyproject.toml")


class TargetSpec(Struct, frozen=True):
    """All that a worker needs to load a target."""

    #: A backend's or a kernel's; empty for all the kernels in `file`.
    name: str
    #: The absolute path of the user's file; empty for a backend.
    file: str = ""
    fault: str | None = None
    #: From `sf.check` alone, never from a file: the target itself, and where its imports are.
    pickled: bytes = b""
    import_paths: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: str, fault: str | None = None) -> "TargetSpec":
        """Reads what the user has typed: `backend`, `file.py` or `file.py::name`."""
        file, name = _split(text)
        if not file:
            return cls(name, fault=fault)
        if not os.path.isfile(file):  # noqa: PTH113 (a name may be too long for a path)
            raise BadInput(f"the target file {file} does not exist")
        return cls(name, str(Path(file).resolve()), fault)

    @classmethod
    def find(cls, stored: str, fault: str | None, near: Path, named: Path | None = None) -> "TargetSpec":
        """The target of a stored case that lies at `near`. `named` is a file to take in place of the stored one.

        Loading a target file runs it, and a case may come from anywhere. So a case chooses only among the files of the
        project that the user is in.
        """
        file, name = _split(stored)
        if not file or named:
            return cls.parse(f"{named}::{name}" if file else name, fault)
        here = Path.cwd()
        project = _root_above(here / "_") or here
        # In a repository of several projects, a stored path starts at the root of its own.
        inner = [root for root in near.resolve().parents if _is_root(root) and root.is_relative_to(project)]
        for root in (*(inner if _is_root(project) else ()), project):
            if os.path.isfile(root / file) and (path := (root / file).resolve()).is_relative_to(project):  # noqa: PTH113
                return cls(name, str(path), fault)
        raise BadInput(
            f"the target file {file} is not in this project ({project}). If it has moved, run "
            f"`stridefuzz corpus move {shlex.quote(file)} NEW.py`; to run a file elsewhere, give --target"
        )

    @classmethod
    def named(cls, stored: str, fault: str | None) -> "TargetSpec":
        """For reports, which do not look for the target's file."""
        file, _, name = stored.rpartition("::")
        return cls(name, file, fault)

    @property
    def stored(self) -> str:
        """The name by which another checkout of the project finds the target."""
        if not self.file:
            return self.name
        file = Path(self.file)
        root = _root_above(file) or Path.cwd()
        return f"{file.relative_to(root) if file.is_relative_to(root) else file}::{self.name}"

    @property
    def typed(self) -> str:
        """The name to give on a command line in the current folder."""
        file = Path(self.file)
        if not self.file:
            return self.name
        return f"{file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file}::{self.name}"


def _split(text: str) -> tuple[str, str]:
    """The file, which a backend has not, and the name."""
    file, _, name = text.rpartition("::") if "::" in text else (text, "", "")
    if "::" not in text and not file.endswith(".py"):
        return "", text.lower()
    if not file.endswith(".py"):
        raise BadInput(f"{text} is no target: what stands before :: must be a Python file")
    return file, name


def _is_root(folder: Path) -> bool:
    return any((folder / mark).exists() for mark in _ROOT_MARKS)


def _root_above(file: Path) -> Path | None:
    return next(filter(_is_root, file.parents), None)
