"""The machine code of a built kernel, with its loops, its basic blocks and its source lines."""

import re
import subprocess
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from stridefuzz.oracles.case.errors import Untested

# Of x86 and of AArch64.
_JUMP = re.compile(r"(?:j\w+|b|b\.\w+|[ct]bn?z)\s+(?:\S+, )*([0-9a-f]+) <")
_COMPUTED_JUMP = re.compile(r"(?:notrack )?jmpq?\s+\*|br\s")
_ENDS_FLOW = re.compile(r"(?:notrack )?(?:jmpq?|b|br|retq?|ud2)\b(?!\.)")


class Line(NamedTuple):
    file: str
    number: int


#: A line, and then those at which its function was inlined, from the inside out.
Inlined = tuple[Line, ...]


def _binutils(*command: str | Path, given: str = "") -> str:
    try:
        return subprocess.run(command, input=given, capture_output=True, errors="surrogateescape").stdout
    except OSError:
        raise Untested(f"{command[0]} was not found; install binutils") from None


def lines_at(library: Path, offsets: Sequence[int]) -> list[Inlined]:
    said = _binutils("addr2line", "--addresses", "--inlines", "-e", library, given="\n".join(map(hex, offsets)))
    return [
        tuple(Line(file, int(number)) for file, number in re.findall(r"^(.*):([1-9]\d*)(?: \(.*\))?$", part, re.M))
        for part in re.split(r"^0x\w+\n", said, flags=re.M)[1:]
    ]


class Disassembly:
    """Instructions go by their position in it."""

    def __init__(self, library: Path, start: int, stop: int) -> None:
        bounds = f"--start-address={start}", f"--stop-address={stop}"
        listing = _binutils("objdump", "-d", "--no-show-raw-insn", *bounds, library)
        found = re.findall(r"^ *([0-9a-f]+):\t(.*)", listing, re.M)
        self._offsets, self._texts = [int(offset, 16) for offset, _ in found], [text for _, text in found]
        self.lines = lines_at(library, self._offsets)
        targets = ((at, int(jump[1], 16)) for at, text in enumerate(self._texts) if (jump := _JUMP.match(text)))
        self._jumps = {at: self.position(target) for at, target in targets if start <= target < stop}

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
        """The jumps, less those by which clang skips the check of a lane that is masked off."""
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
    found = re.findall(r"^(\w+) (\w+) [tTwW] ", _binutils("nm", "--print-size", "--defined-only", library), re.M)
    return [(int(start, 16), int(start, 16) + int(size, 16)) for start, size in found]


def function_at(library: Path, offset: int) -> Disassembly | None:
    bounds = next(((start, stop) for start, stop in _function_bounds(library) if start <= offset < stop), None)
    return bounds and _function(library, *bounds)
