"""Tells what each file that `sf.C` is given is, by its name and its first bytes."""

import mmap
import re
from enum import Enum, auto
from pathlib import Path

from stridefuzz.backends.toolchain.arch import Arch
from stridefuzz.oracles.case.errors import BadInput

_ELF, _ARCHIVES = b"\x7fELF", (b"!<arch>\n", b"!<thin>\n")
_RELOCATABLE, _SHARED = 1, 3
_NAMES_PREBUILT = re.compile(r".*\.(o|a|so(\.\d+)*)")


class FileKind(Enum):
    SOURCE = auto()
    HEADER = auto()
    ASSEMBLY = auto()
    #: An object file, an archive or a script for the linker.
    OBJECTS = auto()
    SHARED = auto()
    DATABASE = auto()


_BY_SUFFIX = {
    **dict.fromkeys((".h", ".hh", ".hpp", ".hxx"), FileKind.HEADER),
    **dict.fromkeys((".S", ".s", ".sx"), FileKind.ASSEMBLY),
    ".json": FileKind.DATABASE,
}


def bytes_at(file: Path, wanted: bytes, size: int = 1) -> bytes:
    """So many from where `wanted` first comes in a file, which may be large. Empty if it does not."""
    if not file.stat().st_size:
        return b""
    with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content[at : at + size] if (at := content.find(wanted)) >= 0 else b""


def kind_of(file: Path, arch: Arch) -> FileKind:
    """A compiler takes minutes over a binary file, so none may reach it."""
    try:
        with file.open("rb") as stream:
            start = stream.read(1 << 16)
    except OSError as error:
        raise BadInput(f"cannot read {file}: {error.strerror}") from None
    if start.startswith((_ELF, *_ARCHIVES)):
        return _kind_of_binary(file, start, arch)
    if b"\0" in start:
        raise BadInput(f"{file} is no text in UTF-8, and no ELF object file, archive or shared library")
    if _NAMES_PREBUILT.fullmatch(file.name):
        if not re.search(rb"\b(GROUP|INPUT)\s*\(", start):
            raise BadInput(f"{file} is named like a binary, but is {'text' if start else 'empty'}")
        return FileKind.OBJECTS
    if file.suffix.lower() in (".asm", ".nasm"):
        raise BadInput(f"{file} is for NASM or MASM, which sf.C does not run; assemble it, and give the object file")
    return _BY_SUFFIX.get(file.suffix, FileKind.SOURCE)


def _kind_of_binary(file: Path, start: bytes, arch: Arch) -> FileKind:
    header = bytes_at(file, _ELF, 20)
    if header and (built_for := Arch.of_elf(header)) != arch:
        advice = f'; pass arch="{built_for.name}"' if built_for.name.isidentifier() else ""
        raise BadInput(f"{file} is built for {built_for.name}, not for {arch.name}{advice}")
    if file.suffix in (".c", ".cc", ".cpp", ".cxx", *_BY_SUFFIX):
        raise BadInput(f"{file} is named like a source, but is a binary; name it .o, .a or .so")
    if start.startswith(_ARCHIVES) or header[16:17] == bytes([_RELOCATABLE]):
        return FileKind.OBJECTS
    # A program that can be loaded anywhere differs from a library in its entry code.
    if header[16:17] != bytes([_SHARED]) or (b"\0__libc_start_main\0" in start and ".so" not in file.suffixes):
        raise BadInput(f"{file} is a program; give the library or the object files that it is made from")
    return FileKind.SHARED
