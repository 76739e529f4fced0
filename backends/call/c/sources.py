"""A user's sources and binaries, with all that decides how they are built."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Protocol

from stridefuzz.backends.call.c import sanitizers
from stridefuzz.backends.call.c.database import Database
from stridefuzz.backends.call.c.files import FileKind, bytes_at, kind_of
from stridefuzz.backends.memory.guest import machine_for
from stridefuzz.backends.memory.machine import Machine
from stridefuzz.backends.toolchain.arch import HOST, VECTOR_LENGTHS, Arch
from stridefuzz.backends.toolchain.compiler import Compiler
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.knobs import Knobs

#: The define that sets the length of SVE's or RVV's vectors. It is for the machine, and is no macro.
VECTOR_BITS = "SF_VECTOR_BITS"
_NAMES_LIBRARY = re.compile(r"-l(?!(m|dl|rt|pthread)$)|@|.*\.(o|a|so[.\d]*)$")
_SYMBOL = re.compile(r"[A-Za-z_][\w:]*(<[\w:<>, *-]*>)?", re.ASCII)


def is_c(file: Path) -> bool:
    return file.suffix == ".c"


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


def as_macros(defines: Knobs) -> Knobs:
    """Those that a build depends on."""
    return Knobs({name: value for name, value in defines.items() if name != VECTOR_BITS})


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
    #: Each is compiled as C or C++. The last header stands for all of them.
    files: tuple[Path, ...]
    symbol: str
    flags: tuple[str, ...]
    checks: bool
    #: Of the C++ files.
    dialect: Dialect | None = None
    arch: Arch = HOST
    headers: tuple[Path, ...] = ()
    are_headers_c: bool = False
    assembly: tuple[Path, ...] = ()
    #: Object files and archives, and then shared libraries.
    objects: tuple[Path, ...] = ()
    shared: tuple[Path, ...] = ()
    #: A compile_commands.json, and the flags that it has for each file.
    database: Path | None = None
    recorded_flags: tuple[tuple[Path, tuple[str, ...]], ...] = ()
    #: The user's flags asked for AddressSanitizer, whose place the access checks take.
    wanted_sanitizer: bool = False

    @classmethod
    def find(
        cls, home: Path, files: Sequence[Path], symbol: str, flags: Sequence[str], *, checks: bool, arch: Arch = HOST
    ) -> "Sources":
        for file in files:
            if file.suffix.lower() in (".cu", ".cuh", ".ptx"):
                raise BadInput(f"{file} is code for a GPU, which sf.C does not build; use sf.CUDA")
        named = [flag for flag in flags if Path(flag).name == "compile_commands.json" and not flag.startswith("-")]
        kinds = {file: kind_of(file, arch) for file in found_files(home, [*files, *map(Path, named)], symbol)}
        compiled, headers, assembly, objects, shared, databases = (
            tuple(file for file in kinds if kinds[file] is kind) for kind in FileKind
        )
        if not (compiled or headers):
            names = ", ".join(file.name for file in kinds)
            raise BadInput(f"the prototype of {symbol} is not in {names}; add a header that declares it")
        if databases[1:]:
            raise BadInput(f"{symbol} can take its flags from only one of {' and '.join(map(str, databases))}")
        recorded = _recorded_flags(Database(databases[0]), (*compiled, *assembly), headers) if databases else {}
        own = [flag for flag in flags if flag not in named]
        wanted_sanitizer = any(map(sanitizers.asks_for_address, chain(own, *recorded.values())))
        return cls(
            home,
            (*compiled, *headers[-1:]),
            symbol,
            sanitizers.without_address(own),
            checks or wanted_sanitizer,
            arch=arch,
            headers=headers,
            assembly=assembly,
            objects=objects,
            shared=shared,
            database=databases[0] if databases else None,
            recorded_flags=tuple((file, sanitizers.without_address(each)) for file, each in recorded.items()),
            wanted_sanitizer=wanted_sanitizer,
        )

    @property
    def given(self) -> tuple[Path, ...]:
        """All the files."""
        named = *self.files, *self.headers, *self.assembly, *self.objects, *self.shared, self.database
        return tuple(dict.fromkeys(filter(None, named)))

    @property
    def names_library(self) -> bool:
        """Whether the flags may bring in code that is built already."""
        return any(map(_NAMES_LIBRARY.match, self.flags))

    def readings(self) -> list["Sources"]:
        """A `.h` file may be C or C++. These are to be tried in turn."""
        others = [file for file in self.files if file not in self.headers]
        may_be_c = {file.suffix for file in self.headers} == {".h"} and (not others or any(map(is_c, others)))
        if self.dialect or not (may_be_c and self.symbol.isidentifier()):
            return [self]
        as_c = replace(self, are_headers_c=True)
        return [as_c, self] if others or self.assembly or self.objects or self.shared else [self, as_c]

    def language(self, file: Path) -> str:
        """As the compiler's -x takes it."""
        if file in self.assembly:
            return "assembler" if file.suffix == ".s" else "assembler-with-cpp"
        return "c" if is_c(file) or (self.are_headers_c and file in self.headers) else "c++"

    def compiler(self, file: Path) -> Compiler:
        return self.arch.compiler(self.language(file))

    @cached_property
    def link_language(self) -> str:
        has_mangled_names = any(bytes_at(file, b"\0_Z") for file in self.objects)
        return "c++" if has_mangled_names or "c++" in map(self.language, self.files) else "c"

    @property
    def linker(self) -> Compiler:
        return self.arch.compiler(self.link_language)

    def machine(self, defines: Knobs) -> Machine:
        """What runs one variant."""
        lengths, bits = VECTOR_LENGTHS.get(self.arch.name, ()), defines.get(VECTOR_BITS, 0)
        if lengths and bits and bits not in lengths:
            raise BadInput(f"{VECTOR_BITS} is {bits!r}, but on {self.arch.name} it is one of {lengths}")
        return machine_for(self.arch, next((each for each in lengths if each == bits), 0))

    def versions(self) -> dict[str, str]:
        compilers = {compiler.command[0]: compiler.version for compiler in map(self.compiler, self.files)}
        return compilers | self.arch.emulators_version()

    def users_flags(self, file: Path) -> list[str]:
        return [*dict(self.recorded_flags).get(file, ()), *self.flags]

    def compile_flags(self, file: Path, defines: Knobs) -> list[str]:
        """The user's flags for one file, less a language standard that is for the other language."""
        is_cxx = self.language(file) == "c++"
        own = [flag for flag in self.users_flags(file) if not flag.startswith("-std=") or ("++" in flag) == is_cxx]
        if self.dialect and is_cxx:
            own = self.dialect.compile_flags(own)
        defines = as_macros(defines)
        undefined = [f"-U{name}" for name in defines]
        return ["-O2", *own, *undefined, *macros(defines), "-fdiagnostics-color=never"]

    def rewritten(self, file: Path, defines: Knobs) -> str | None:
        """The text to compile in place of one of the files, if any, with that file's flags. Raises `BuildError`."""
        if not self.dialect or self.language(file) != "c++":
            return None
        return self.dialect.rewritten(file, self.compiler(file), self.compile_flags(file, defines), self.home)

    def explain(self, output: str) -> str:
        """The compiler's output on a failed build, with what else the user needs to know."""
        if self.dialect:
            return self.dialect.explain(output)
        if re.search(r"error: .*(aie_api|'bfloat16')", output):
            return f'{output}\n(for an AI Engine kernel, pass arch="aie2" or arch="aie2p" to sf.C)'
        if re.search(r"riscv_vector\.h.*No such|__riscv_v\w+'? .*not declared", output):
            return (
                f"{output}\n(RISC-V's vector intrinsics need gcc 14 or clang 17, or later; install Debian's clang-19)"
            )
        return output


def _recorded_flags(database: Database, files: Sequence[Path], headers: Sequence[Path]) -> dict[Path, tuple[str, ...]]:
    recorded = {file: database.flags_of(file) for file in files}
    if headers:
        recorded[headers[-1]] = recorded[files[0]] if files else database.flags_near(headers[-1])
    return recorded
