"""The host's C and C++ compilers."""

import ctypes
import hashlib
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from stridefuzz.backends.toolchain.cache import cache_folder
from stridefuzz.oracles.case.errors import Untested


class BuildError(Exception):
    """The compiler said no. The message is its output."""

    def headline(self) -> str:
        """The output, under its first error as a line of its own."""
        first = re.search(r"error: (.*)", str(self))
        return f"{first[1]}\n{self}" if first else str(self)


@dataclass(frozen=True)
class Compiler:
    command: tuple[str, ...]
    version: str

    @property
    def is_clang(self) -> bool:
        return "clang" in self.version

    def run(self, arguments: Sequence[str | Path], source: str = "", folder: Path | None = None) -> str:
        """Runs the compiler with `source` on its standard input, and returns its warnings."""
        done = subprocess.run(
            [*self.command, *arguments],
            input=source,
            cwd=folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            env=os.environ | {"LC_ALL": "C"},
        )
        if done.returncode:
            raise BuildError(done.stdout.strip() or f"{self.command[0]} ended with status {done.returncode}")
        return done.stdout

    def shared_library(self, source: str, output: Path, flags: Sequence[str], language: str = "c") -> None:
        self.run(["-shared", "-fPIC", "-pipe", "-x", language, "-", "-o", output, *flags], source)


@cache
def host_compiler(variable: str = "CC", default: str = "cc") -> Compiler:
    """The compiler that the environment variable names."""
    command = tuple(shlex.split(os.environ.get(variable) or default)) or (default,)
    if not shutil.which(command[0]):
        raise Untested(f"the compiler {command[0]!r} was not found; install gcc or clang, or set {variable}")
    try:
        version = Compiler(command, "").run(["--version"])
    except (BuildError, OSError) as error:
        raise Untested(f"the compiler {shlex.join(command)!r} does not run: {error}") from None
    return Compiler(command, version.partition("\n")[0])


def support_library(source: str | Path, compiler: Compiler | None = None, language: str = "c") -> ctypes.CDLL:
    """Loads a file or text of our own, built once into the cache. Libraries loaded later see its symbols."""
    compiler = compiler or host_compiler()
    source = source.read_text() if isinstance(source, Path) else source
    digest = hashlib.sha256(repr((compiler, source, language)).encode()).hexdigest()[:24]
    library = cache_folder("support") / f"{digest}.so"
    if not library.exists():
        with tempfile.TemporaryDirectory(dir=library.parent) as folder:
            unfinished = Path(folder, library.name)
            try:
                compiler.shared_library(source, unfinished, ["-O2", "-fno-strict-aliasing"], language)
            except BuildError as error:
                raise Untested(f"{shlex.join(compiler.command)} cannot build a shared library:\n{error}") from None
            unfinished.replace(library)
    return ctypes.CDLL(str(library), ctypes.RTLD_GLOBAL)
