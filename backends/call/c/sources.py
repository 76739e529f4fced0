"""A user's C or C++ sources, with all that decides how they are compiled."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from stridefuzz.backends.toolchain.compiler import Compiler, host_compiler
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.knobs import Knobs

_SYMBOL = re.compile(r"[A-Za-z_][\w:]*(<[\w:<>, *-]*>)?", re.ASCII)


def is_c(file: Path) -> bool:
    return file.suffix == ".c"


def compiler_for(file: Path) -> Compiler:
    return host_compiler() if is_c(file) else host_compiler("CXX", "c++")


def found_files(home: Path, files: Sequence[Path], symbol: str) -> tuple[Path, ...]:
    """Vets what the user has given."""
    if not files:
        raise BadInput(f"{symbol} needs at least one source file")
    for file in files:
        if not (home / file).is_file():
            raise BadInput(f"the source file {home / file} does not exist")
    if not _SYMBOL.fullmatch(symbol):
        raise BadInput(f"{symbol!r} is not the name of a function")
    return tuple((home / file).resolve() for file in files)


def macros(defines: Knobs) -> list[str]:
    return [f"-D{name}={int(value) if isinstance(value, bool) else value}" for name, value in defines.items()]


class Dialect(Protocol):
    """C++ for another processor, which builds for the host against a model of that processor's headers."""

    @property
    def folder(self) -> Path:
        """Holds the model's code and headers."""

    def copied_to(self, folder: Path) -> "Dialect":
        """For flags that name a copy of its headers."""

    def compile_flags(self, flags: Sequence[str]) -> list[str]: ...

    def rewritten(self, file: Path, compiler: Compiler, flags: Sequence[str], home: Path) -> str:
        """The text to compile in place of a file, with the same flags. Raises `BuildError`."""

    def headers(self) -> list[Path]: ...

    def explain(self, output: str) -> str:
        """A failed build's output, with what else the user needs to know."""

    def caveats(self, library: Path) -> list[str]:
        """What the reader of a finding should know of how a built library was run."""


@dataclass(frozen=True)
class Sources:
    #: Where the compiler runs, so that relative paths in the flags start there.
    home: Path
    files: tuple[Path, ...]
    symbol: str
    flags: tuple[str, ...]
    checks: bool
    #: Of the C++ files.
    dialect: Dialect | None = None

    @classmethod
    def find(cls, home: Path, files: Sequence[Path], symbol: str, flags: Sequence[str], *, checks: bool) -> "Sources":
        for file in files:
            if file.suffix.lower() in (".cu", ".cuh", ".ptx"):
                raise BadInput(f"{file} is code for a GPU, which sf.C does not build; use sf.CUDA")
        return cls(home, found_files(home, files, symbol), symbol, tuple(flags), checks)

    @property
    def linker(self) -> Compiler:
        return compiler_for(next((file for file in self.files if not is_c(file)), self.files[0]))

    def versions(self) -> dict[str, str]:
        return {compiler.command[0]: compiler.version for compiler in map(compiler_for, self.files)}

    def compile_flags(self, file: Path, defines: Knobs) -> list[str]:
        """The user's flags for one file, less a language standard that is for the other language."""
        own = [flag for flag in self.flags if not flag.startswith("-std=") or ("++" in flag) != is_c(file)]
        undefined = [f"-U{name}" for name in defines]
        if self.dialect and not is_c(file):
            own = self.dialect.compile_flags(own)
        return ["-O2", *own, *undefined, *macros(defines), "-fdiagnostics-color=never"]

    def rewritten(self, file: Path, defines: Knobs) -> str | None:
        """The text to compile in place of one of the files, if any, with that file's flags. Raises `BuildError`."""
        if not self.dialect or is_c(file):
            return None
        return self.dialect.rewritten(file, compiler_for(file), self.compile_flags(file, defines), self.home)

    def explain(self, output: str) -> str:
        """The compiler's output on a failed build, with what else the user needs to know."""
        if self.dialect:
            return self.dialect.explain(output)
        if re.search(r"error: .*(aie_api|'bfloat16')", output):
            return f'{output}\n(for an AI Engine kernel, pass arch="aie2" or arch="aie2p" to sf.C)'
        return output
