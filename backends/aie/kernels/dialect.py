"""What it takes to build an AI Engine kernel with the host's compiler, against the headers in `include`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from stridefuzz.backends.aie.kernels.source import INCLUDE, host_source
from stridefuzz.backends.call.c.sources import Sources, is_c
from stridefuzz.backends.toolchain.arch import ARCHES
from stridefuzz.backends.toolchain.compiler import Compiler
from stridefuzz.oracles.case.errors import BadInput

#: The value of `__AIE_ARCH__` for each.
_ARCHES = {"aie2": 20, "aie2p": 21}

_TARGET = re.compile(r"--target=(aie\w*)")
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.S)
_LOCAL_INCLUDE = re.compile(r'#\s*include\s*["<]([^">\n]+)')
_VECTOR = r"v\d+(?:u?int\d+|bfloat16|float|acc\d+|accfloat)"
_VENDOR_HEADER = re.compile(r'#\s*include\s*["<]aie_api/')
_BUILT_IN = re.compile(
    rf"aie_kernel_utils\.h|\b(?:AIE_LOOP_\w+|chess_(?:loop_range|prepare_for_pipelining)|{_VECTOR})\b"
    r"|\bchess::m\w+_loop_count|\bloop\s+m\w+_iteration_count|\bevent0\(\);"
)
_OWN_TYPE = re.compile(rf"\b(?:typedef\b(?:[^;{{]|\{{[^}}]*\}})*|using\s+|struct\s+)\b(?:{_VECTOR}|bfloat16)\b")
# How g++ and clang++ say that they do not know a name, or not with these arguments.
_UNKNOWN = re.compile(
    r"error: (?:'(?:::)?([\w:]+)' (?:is not a member of|was not declared|has not been declared|does not name"
    r"|in namespace '[\w:]+' does not name)"
    r"|(?:no \w+ named|use of undeclared identifier|unknown type name|.* has no member named) '(\w+)'"
    r"|there are no arguments to '(\w+)'|(aie_api/[\w/.]+): No such|'(aie_api/[\w/.]+)' file not found)"
)
_UNKNOWN_FORM = re.compile(r"error: no matching (?:member )?function for call to '(?:[^'(]*::)?(\w+)")
# Later errors mostly follow from the first ones.
_MOST_NAMED = 5
# Code of ours that rounds or approximates leaves this in the library; see `uses_unchecked_arithmetic`.
_ARITHMETIC_MARK = b"sf_aie: unchecked arithmetic"


def in_its_dialect(sources: Sources, asked: str | None) -> Sources:
    """Ordinary C and C++ comes back as it is."""
    arch = _architecture(sources.home, [file for file in sources.files if not is_c(file)], sources.flags, asked)
    return replace(sources, flags=tuple(_host_flags(sources.flags)), dialect=AieDialect(arch)) if arch else sources


def _architecture(home: Path, files: Sequence[Path], flags: Sequence[str], asked: str | None) -> str | None:
    """What to build for: what was asked, or what the flags target, or aie2. None for ordinary C and C++."""
    if asked is None:
        asked = next((found[1] for flag in flags if (found := _TARGET.match(flag))), None)
    if asked is None:
        folders = [home / folder for folder in re.findall(r"^-I\n?(.+)", "\n".join(flags), re.M)]
        return "aie2" if _is_for_aie(_with_includes(files, folders)) else None
    if str(asked).lower() not in _ARCHES:
        known = ", ".join(map(repr, (*ARCHES.values(), *_ARCHES)))
        raise BadInput(f"there is no architecture {asked!r}; arch is one of {known}")
    return asked.lower()


def _with_includes(files: Sequence[Path], folders: Sequence[Path]) -> str:
    """The code of some files, and of the headers that they include from beside them or from `folders`."""
    texts: dict[Path, str] = {}
    waiting = list(files)
    while waiting:
        file = waiting.pop().resolve()
        if file not in texts and file.is_file():
            texts[file] = _COMMENT.sub(" ", file.read_text(errors="replace"))
            names = _LOCAL_INCLUDE.findall(texts[file])
            waiting += [folder / name for name in names for folder in (file.parent, *folders)]
    return "\n".join(texts.values())


def _is_for_aie(code: str) -> bool:
    """Code that declares the vector types for itself is already written for the host."""
    return bool(_VENDOR_HEADER.search(code) or (_BUILT_IN.search(code) and not _OWN_TYPE.search(code)))


def _host_flags(flags: Sequence[str]) -> list[str]:
    """The flags of a real build, less those that only the AI Engine's compiler knows."""
    pairs = zip(("", *flags), flags, strict=False)
    return [flag for before, flag in pairs if not _TARGET.match(flag) and "-mllvm" not in (before, flag)]


@dataclass(frozen=True)
class AieDialect:
    arch: str
    folder: Path = INCLUDE.parent

    def copied_to(self, folder: Path) -> "AieDialect":
        return replace(self, folder=folder)

    def compile_flags(self, flags: Sequence[str]) -> list[str]:
        """Ours come first, to win over the vendor's headers. The API is C++20, and kernels pun pointers freely."""
        own = [flag for flag in flags if not re.fullmatch(r"-std=\w+\+\+(98|0.|1.)", flag)]
        # From aie_api/, "../aie_kernel_utils.h" is ours, for a kernel that was taken out of its tree.
        include = self.folder / INCLUDE.name
        folders = [f"-I{include}", f"-idirafter{include / 'aie_api'}"]
        macros = [f"-D__AIE_ARCH__={_ARCHES[self.arch]}", "-D__AIENGINE__", "-D__AIECC__"]
        # Hidden, each build has rounding modes of its own, and g++ may inline what is marked always_inline.
        language = ["-std=c++20", "-fno-strict-aliasing", "-fvisibility=hidden"]
        return [*folders, *macros, "-includesf_aie/builtins.h", *language, *own]

    def rewritten(self, file: Path, compiler: Compiler, flags: Sequence[str], home: Path) -> str:
        return host_source(file, compiler, flags, home)

    def headers(self) -> list[Path]:
        return sorted(INCLUDE.rglob("*.h*"))

    def explain(self, output: str) -> str:
        """A failed build's output, under the names that our headers may lack."""
        names = [name for groups in _UNKNOWN.findall(output) for name in groups if name]
        if not names:
            ours = "".join(file.read_text() for file in self.headers())
            forms = [name for name in _UNKNOWN_FORM.findall(output) if re.search(rf"[ (]{name}[(,)]", ours)]
            names = [f"this form of {name}" for name in forms]
        if not names:
            return output
        listed = ", ".join(list(dict.fromkeys(names))[:_MOST_NAMED])
        return (
            f"error: neither the source nor stridefuzz's host model of the AI Engine has {listed}\n"
            "(an intrinsic that the model lacks can go in a header of your own, named after -include in the flags)\n"
            f"{output}"
        )

    def caveats(self, library: Path) -> list[str]:
        if _ARITHMETIC_MARK not in library.read_bytes():
            return []
        return [
            "This source uses AI Engine arithmetic (accumulators, rounding, saturation or approximated functions) that "
            "is modelled from its documentation and was not checked against hardware, so confirm a wrong value on a "
            "device. Vector results round towards minus infinity until the kernel calls aie::set_rounding."
        ]
