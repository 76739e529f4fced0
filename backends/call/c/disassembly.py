"""The machine code of a built kernel, with its loops, its basic blocks and its source lines."""

import re
import subprocess
import tempfile
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from stridefuzz.backends.toolchain.arch import Arch
from stridefuzz.oracles.case.errors import Untested

# Of x86, AArch64 and RISC-V.
_JUMP = re.compile(r"(?:j(?!al)\w*|b|b\.\w+|[ct]bn?z|b(?:eq|ne|[lg][te])[uz]?)\s+(?:[^\s,]+, ?)*([0-9a-f]+) <")
_COMPUTED_JUMP = re.compile(r"(?:notrack )?jmpq?\s+\*|[bj]r\s")
_ENDS_FLOW = re.compile(r"(?:notrack )?(?:jmpq?|[bj]r?|retq?|ud2)\b(?!\.)")
# What marks.py adds is left out, so that it makes no block of its own. It turns a branch into one over a jump.
_MARK = re.compile(r"^ *[0-9a-f]+:\tmovb +\$0x1,0x[0-9a-f]+\(%rip\).*\n", re.M)
_MARKED_BRANCH = re.compile(rf"(:\tj(?!mp)\w+ +).*\n{_MARK.pattern}.*:\tjmpq? +(.*\n)(?={_MARK.pattern})", re.M)
_MACHINES = {"x86_64": "i386:x86-64", "aarch64": "aarch64", "riscv64": "riscv:rv64"}


class Line(NamedTuple):
    file: str
    number: int


#: A line, and then those at which its function was inlined, from the inside out.
Inlined = tuple[Line, ...]


def _run(program: str, *arguments: str | Path, given: str = "") -> str:
    try:
        return subprocess.run([program, *arguments], input=given, capture_output=True, errors="surrogateescape").stdout
    except OSError:
        raise Untested(f"{program} was not found; install binutils") from None


def _binutils(program: str, library: Path, *flags: str, given: str = "") -> str:
    """The one for the library's processor. The library comes after the flags."""
    with library.open("rb") as file:
        return _run(Arch.of_elf(file.read(20)).prefix + program, *flags, library, given=given)


def instruction_in(code: bytes, arch: Arch) -> str:
    """The first, as far as the disassembler knows it."""
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(code)
        listing = _run(f"{arch.prefix}objdump", "-D", "-bbinary", f"-m{_MACHINES[arch.name]}", file.name)
    found = re.search(r"^ *0:\t.*?\t([a-z{].*)", listing, re.M)
    return " ".join(found[1].split()) if found else f"the one that starts with the bytes {code[:6].hex(' ')}"


def lines_at(library: Path, offsets: Sequence[int]) -> list[Inlined]:
    said = _binutils("addr2line", library, "--addresses", "--inlines", "-e", given="\n".join(map(hex, offsets)))
    return [
        tuple(Line(file, int(number)) for file, number in re.findall(r"^(.*):([1-9]\d*)(?: \(.*\))?$", part, re.M))
        for part in re.split(r"^0x\w+\n", said, flags=re.M)[1:]
    ]


class Disassembly:
    """Instructions go by their position in it."""

    def __init__(self, library: Path, start: int, stop: int) -> None:
        bounds = f"--start-address={start}", f"--stop-address={stop}"
        listing = _binutils("objdump", library, "-d", "--no-show-raw-insn", *bounds)
        found = re.findall(r"^ *([0-9a-f]+):\t(.*)", _MARK.sub("", _MARKED_BRANCH.sub(r"\1\2", listing)), re.M)
        self._offsets, self._texts = [int(offset, 16) for offset, _ in found], [text for _, text in found]
        self.lines = lines_at(library, self._offsets)
        targets = ((at, int(jump[1], 16)) for at, text in enumerate(self._texts) if (jump := _JUMP.match(text)))
        self._jumps = {at: bisect_left(self._offsets, target) for at, target in targets if start <= target < stop}

    def position(self, offset: int) -> int:
        return bisect_right(self._offsets, offset) - 1

    @cached_property
    def loops(self) -> list[range]:
        """Unoptimised, a loop lies in one piece, and ends with the last jump back to its start."""
        ends = {target: at for at, target in self._jumps.items() if target <= at and self._leads_to(target, at)}
        return [range(start, end + 1) for start, end in sorted(ends.items())]

    @cached_property
    def block_starts(self) -> list[int]:
        return sorted({0, *self._branches.values(), *(at + 1 for at in self._branches)} - {len(self._texts)})

    def may_be_skipped(self, position: int) -> bool:
        return any(at < position < target for at, target in self._branches.items())

    @cached_property
    def _branches(self) -> dict[int, int]:
        """The jumps, less those that skip a check: clang's for a lane that is masked off, and call_checks.py's."""
        lanes = {at for at, target in self._jumps.items() if "<__asan_" in self._texts[target - 1]}
        lanes |= {at - 1 for at in lanes if self._jumps.get(at - 1) == at + 1}
        return {at: target for at, target in self._jumps.items() if at not in lanes}

    def _leads_to(self, start: int, end: int) -> bool:
        """Other than by way of an outer loop. The code for a `try` jumps back too, but makes no loop."""
        seen, waiting = {start}, [start]
        while waiting:
            at = waiting.pop()
            if at == end or _COMPUTED_JUMP.match(self._texts[at]):
                return True
            new = {each for each in self._successors(at) if each >= start} - seen
            seen |= new
            waiting += new
        return False

    def _successors(self, at: int) -> Iterator[int]:
        if at in self._jumps:
            yield self._jumps[at]
        if at + 1 < len(self._texts) and not _ENDS_FLOW.match(self._texts[at]):
            yield at + 1


_function = lru_cache(maxsize=256)(Disassembly)


@lru_cache(maxsize=16)
def _function_bounds(library: Path) -> list[tuple[int, int]]:
    found = re.findall(r"^(\w+) (\w+) [tTwW] ", _binutils("nm", library, "--print-size", "--defined-only"), re.M)
    return [(int(start, 16), int(start, 16) + int(size, 16)) for start, size in found]


def function_at(library: Path, offset: int) -> Disassembly | None:
    bounds = next(((start, stop) for start, stop in _function_bounds(library) if start <= offset < stop), None)
    return bounds and _function(library, *bounds)
