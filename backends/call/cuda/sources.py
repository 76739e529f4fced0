"""A user's CUDA sources, and the nvcc that builds them."""

import re
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from stridefuzz.backends.call.c.commands import likely_files
from stridefuzz.backends.call.c.sources import found_files, macros
from stridefuzz.backends.installing import install_command
from stridefuzz.backends.source_lines import parameter_names
from stridefuzz.backends.toolchain.compiler import BuildError, Compiler
from stridefuzz.oracles.case.errors import BadInput, Untested
from stridefuzz.oracles.case.knobs import Knobs

#: What the engine runs, unless the flags name another.
ARCHITECTURE = "90a"
_ARCHITECTURE_FLAG = re.compile(r"--?(?:arch|code|gencode|gpu-architecture|gpu-code|generate-code)(=.*)?")
_LINKING_FLAG = re.compile(r"-l(?!ineinfo$).+|-L.+|-Wl,.*|[^-].*\.(?:o|a|so[.\d]*)")
_ARCHITECTURE = re.compile(r"(?:sm|compute)_(\d+[af]?)")


@cache
def nvcc() -> Compiler:
    """That of the `cuda` extra, or else the one on the `PATH`."""
    extras = (file for folder in sys.path for file in sorted(Path(folder).glob("nvidia/cu[0-9]*/bin/nvcc")))
    if not (found := next(extras, None) or shutil.which("nvcc")):
        raise Untested(f"nvcc was not found; run: {install_command('stridefuzz[cuda]')}")
    # Without one, nvcc's own words would be taken for an error in the kernel.
    if not shutil.which("gcc") or not shutil.which("g++"):
        raise Untested("nvcc needs gcc and g++, and they were not found; install them")
    try:
        version = Compiler((str(found),), "").run(["--version"])
    except (BuildError, OSError) as error:
        raise Untested(f"{found} does not run: {error}") from None
    return Compiler((str(found),), next((line for line in version.splitlines() if "release" in line), version))


@dataclass(frozen=True)
class CudaSources:
    #: Where nvcc runs, so that relative paths in the flags start there.
    home: Path
    #: The first seems to define the kernel.
    files: tuple[Path, ...]
    symbol: str
    flags: tuple[str, ...]

    @classmethod
    def find(cls, home: Path, files: Sequence[Path], symbol: str, flags: Sequence[str]) -> "CudaSources":
        is_ptx = any(file.suffix.lower() == ".ptx" for file in files)
        if is_ptx and (files[1:] or flags):
            raise BadInput("a .ptx file goes by itself, with no other source and no flags")
        # The name of an entry in PTX may have any characters, and never reaches a compiler.
        found = found_files(home, files, "entry" if is_ptx else symbol)
        return cls(home, tuple(likely_files(found, symbol)), symbol, tuple(flags))

    @property
    def is_ptx(self) -> bool:
        return self.files[0].suffix.lower() == ".ptx"

    @property
    def architecture(self) -> str:
        """The last that the flags name."""
        return [ARCHITECTURE, *_ARCHITECTURE.findall(" ".join(self._sorted_flags[1]))][-1]

    @cached_property
    def parameter_names(self) -> list[str]:
        return parameter_names(self.files[:1], self.symbol)

    def compile_flags(self, defines: Knobs) -> list[str]:
        return [*self._sorted_flags[0], *macros(defines)]

    @property
    def link_flags(self) -> list[str]:
        """As a C++ compiler takes them."""
        return self._sorted_flags[2]

    def explain(self, output: str) -> str:
        return output

    @cached_property
    def _sorted_flags(self) -> tuple[list[str], list[str], list[str]]:
        """Those for compiling, the values of those that choose an architecture, and those for linking."""
        compiling, architectures, linking = list[str](), list[str](), list[str]()
        words = iter(self.flags)
        for word in words:
            if found := _ARCHITECTURE_FLAG.fullmatch(word):
                architectures.append(found[1] or next(words, ""))
            elif found := re.fullmatch(r"(?:-Xlinker|--linker-options)(?:=(.*))?", word):
                linking.append(f"-Wl,{found[1] or next(words, '')}")
            else:
                (linking if _LINKING_FLAG.fullmatch(word) else compiling).append(word)
        return compiling, architectures, linking
