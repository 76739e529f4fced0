"""C and C++ compilers, and the libraries of our own that they build."""

import ctypes
import os
import re
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from stridefuzz.backends.toolchain.cache import CacheEntry, cached, digest_of
from stridefuzz.backends.toolchain.process import Wording, run
from stridefuzz.oracles.case.errors import Untested

# The environment variables by which gcc, clang and their linkers find files or change their output.
_VARIABLES = (
    *("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "LD_LIBRARY_PATH", "LD_RUN_PATH"),
    *("COMPILER_PATH", "GCC_EXEC_PREFIX", "CCC_OVERRIDE_OPTIONS", "SOURCE_DATE_EPOCH", "LDEMULATION", "GNUTARGET"),
)
# The access checks follow frame pointers, through their own frames too.
_SUPPORT_FLAGS = ("-O2", "-fno-strict-aliasing", "-fno-omit-frame-pointer", "-fasynchronous-unwind-tables")


class BuildError(Exception):
    """A build failed. The message is the compiler's output."""

    def headline(self) -> str:
        """The output, under its first error as a line of its own."""
        first = re.search(r"error: (.*)", str(self))
        return f"{first[1]}\n{self}" if first else str(self)


@dataclass(frozen=True)
class Compiler:
    command: tuple[str, ...]
    version: str
    #: Of the names of a cross compiler's binutils.
    prefix: str = ""

    @property
    def is_clang(self) -> bool:
        return "clang" in self.version

    @property
    def programs(self) -> list[Path]:
        """The files that a build runs, as far as `PATH` chooses them."""
        names = *self.command, f"{self.prefix}as", f"{self.prefix}ld"
        return [Path(found).absolute() for found in map(shutil.which, names) if found]

    @property
    def identity(self) -> object:
        """For a cache's key. The programs' contents are among the build's inputs."""
        return self, self.programs, [os.environ.get(name) for name in _VARIABLES]

    def run(self, arguments: Sequence[str | Path], source: str | bytes = "", folder: Path | None = None) -> str:
        """Runs the compiler with `source` on its standard input, and returns its warnings."""
        given = source.encode() if isinstance(source, str) else source
        ending = run([*self.command, *arguments], given, folder=folder, environment=os.environ | {"LC_ALL": "C"})
        said = "\n".join(filter(None, (ending.output.decode(errors="replace").strip(), ending.log)))
        if ending.status:
            raise BuildError(said or ending.in_words(Wording(self.command[0])))
        return said

    def shared_library(self, source: str, output: Path, flags: Sequence[str], language: str = "c") -> None:
        self.run(["-shared", "-fPIC", "-pipe", "-x", language, "-", "-o", output, *flags], source)


@cache
def host_compiler(variable: str = "CC", default: str = "cc") -> Compiler:
    """The compiler that the environment variable names."""
    command = tuple(shlex.split(os.environ.get(variable) or default)) or (default,)
    return working_compiler(command, f"install gcc or clang, or set {variable}")


def working_compiler(command: tuple[str, ...], advice: str) -> Compiler:
    if not shutil.which(command[0]):
        raise Untested(f"the compiler {command[0]!r} was not found; {advice}")
    try:
        version = Compiler(command, "").run(["--version"])
    except (BuildError, OSError) as error:
        raise Untested(f"the compiler {shlex.join(command)!r} does not run: {error}") from None
    return Compiler(command, version.partition("\n")[0])


def support_library(
    source: str | Path, compiler: Compiler | None = None, language: str = "c", flags: tuple[str, ...] = ()
) -> ctypes.CDLL:
    """Loads a file or text of our own, once for each process. Libraries loaded later see its symbols."""
    text = source.read_text() if isinstance(source, Path) else source
    return _loaded(support_file(text, compiler or host_compiler(), language, flags))


def support_file(source: str, compiler: Compiler, language: str = "c", flags: tuple[str, ...] = ()) -> Path:
    """Builds such a library, which lasts as long as the process."""
    return _built(source, compiler, language, (*_SUPPORT_FLAGS, *flags))[0]


def library_file(library: ctypes.CDLL) -> Path:
    """Its name stands for its source, and a library that is linked against it finds it loaded under that name."""
    return Path(library._name)


@cache
def _loaded(path: Path) -> ctypes.CDLL:
    return ctypes.CDLL(str(path), ctypes.RTLD_GLOBAL)


@cache
def _built(source: str, compiler: Compiler, language: str, flags: tuple[str, ...]) -> tuple[Path, CacheEntry]:
    key = compiler.identity, source, language, flags
    name = f"libsf-{digest_of(key)}.so"

    def build(folder: Path) -> list[Path]:
        try:
            compiler.shared_library(source, folder / name, [*flags, f"-Wl,-soname,{name}"], language)
        except BuildError as error:
            raise Untested(f"{shlex.join(compiler.command)} cannot build a shared library:\n{error}") from None
        return compiler.programs

    entry = cached("support", key, build)
    return entry.folder / name, entry
