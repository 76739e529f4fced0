"""The host's C and C++ compilers."""

import ctypes
import hashlib
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from stridefuzz.backends.cache import cache_folder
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

    def run(self, arguments: Sequence[str | Path], source: str = "") -> str:
        """Runs the compiler with `source` on its standard input, and returns its warnings."""
        done = subprocess.run(
            [*self.command, *arguments],
            input=source,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            env=os.environ | {"LC_ALL": "C"},
        )
        if done.returncode:
            raise BuildError(done.stdout.strip() or f"{self.command[0]} ended with status {done.returncode}")
        return done.stdout

    def shared_library(self, source: str, output: Path, flags: Sequence[str]) -> None:
        self.run(["-shared", "-fPIC", "-pipe", "-x", "c", "-", "-o", output, *flags], source)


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


def support_library(*sources: Path, flags: Sequence[str] = ()) -> ctypes.CDLL:
    """Loads C files of our own, built once into the cache. Libraries loaded later see their symbols."""
    compiler, text = host_compiler(), "\n".join(source.read_text() for source in sources)
    digest = hashlib.sha256(repr((compiler, text, flags)).encode()).hexdigest()[:24]
    library = cache_folder("support") / f"{sources[0].stem}-{digest}.so"
    if not library.exists():
        unfinished = library.with_suffix(f".{os.getpid()}")
        try:
            compiler.shared_library(text, unfinished, ["-O2", *flags])
        except BuildError as error:
            raise Untested(f"{shlex.join(compiler.command)} cannot build a shared library:\n{error}") from None
        unfinished.replace(library)
    return ctypes.CDLL(str(library), ctypes.RTLD_GLOBAL)
