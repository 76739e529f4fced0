"""The names of targets: as typed, as workers get them, and as case files store them."""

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
    def parse(cls, text: str, fault: str | None = None, near: Path | None = None) -> "TargetSpec":
        """Reads `backend`, `file.py` or `file.py::name`.

        A path in a case file starts at the project's root, which is sought above `near` and above here.
        """
        file, _, name = text.rpartition("::") if "::" in text else (text, "", "")
        if not name and not file.endswith(".py"):
            return cls(text.lower(), fault=fault)
        here = Path.cwd()
        roots = [*near.resolve().parents, here, *here.parents] if near else [here]
        for root in roots:
            if (root / file).is_file():
                return cls(name, str((root / file).resolve()), fault)
        raise BadInput(f"the target file {file} does not exist")

    @property
    def stored(self) -> str:
        """The name by which another checkout of the project finds the target."""
        if not self.file:
            return self.name
        file = Path(self.file)
        marked = (root for root in file.parents if any((root / mark).exists() for mark in _ROOT_MARKS))
        root = next(marked, Path.cwd())
        return f"{file.relative_to(root) if file.is_relative_to(root) else file}::{self.name}"

    @property
    def typed(self) -> str:
        """The name to give on a command line in the current folder."""
        file = Path(self.file)
        if not self.file:
            return self.name
        return f"{file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file}::{self.name}"
