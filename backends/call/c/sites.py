"""Says where in a user's source something happened: on which line, and in which loop or run of statements."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from stridefuzz.backends.call.c.disassembly import Disassembly, Inlined, Line, function_at, lines_at
from stridefuzz.backends.source_lines import is_users, line_texts, source_line


class Place(NamedTuple):
    """As in an `Access`."""

    where: str
    site: str
    nest: str = ""


class _Part(NamedTuple):
    """A loop or a basic block."""

    line: Line
    #: How many others start on the same line before it.
    rank: int

    def __str__(self) -> str:
        """Has no line number, so that it stays the same when other lines are added."""
        *earlier, text = line_texts(self.line.file)[: self.line.number] or [""]
        repeats = earlier.count(text)
        ordinal = f" (#{repeats + 1}.{self.rank + 1})" if self.rank else f" (#{repeats + 1})" if repeats else ""
        return f"{Path(self.line.file).name}: {text}{ordinal}"


def _users(lines: Iterable[Line]) -> Inlined:
    return tuple(line for line in lines if is_users(line.file))


@lru_cache(maxsize=1024)
def users_line(library: Path, offsets: tuple[int, ...]) -> str:
    """The innermost line among some frames that is in the user's own code."""
    lines = _users(line for inlined in lines_at(library, offsets) for line in inlined)
    return source_line(*lines[0]) if lines else ""


@lru_cache(maxsize=4096)
def place_of(library: Path, offsets: tuple[int, ...]) -> Place:
    """The site of some frames, innermost first, is the innermost loop of each one that is in a loop.

    With no loop, it is the basic block of the kernel's own frame, and of each other one that a branch can skip. So a
    helper that only stores belongs to the site of its caller.
    """
    found = [(function, function.position(at)) for at in offsets if (function := function_at(library, at))]
    frames = [(function, at) for function, at in found if _users(function.lines[at])]
    if not frames:
        return Place("", "")
    parts = [loop for frame in frames if (loop := _loop(*frame))]
    if not parts:
        parts = [_block(*frame) for frame in frames if frame is frames[-1] or frame[0].may_be_skipped(frame[1])]
    lines = _users(line for function, at in frames for line in function.lines[at])
    # The line in a header's helper says less than the line that calls it.
    where = next((line for line in lines if line.file == parts[0].line.file), lines[0])
    nests = [loop for frame in frames if (loop := _loop(*frame, max))]
    site = " > ".join(dict.fromkeys(map(str, reversed(parts))))
    return Place(source_line(*where), site, str(nests[-1]) if nests else "")


def _loop(function: Disassembly, at: int, choose: Callable[..., Any] = min) -> _Part | None:
    """The innermost of the user's own, or with `max` the outermost."""
    loops = dict(_users_loops(function))
    around = choose((loop for loop in loops if at in loop), key=len, default=None)
    if around is None:
        return None
    return _Part(loops[around][0], [loop for loop in loops if loops[loop] == loops[around]].index(around))


def _users_loops(function: Disassembly) -> Iterator[tuple[range, Inlined]]:
    """Each with its first line. The jump back says in which function, among those that were inlined, it is written."""
    for loop in function.loops:
        last = function.lines[loop[-1]]
        if last and is_users(last[0].file):
            own = (function.lines[at][-len(last) :] for at in (loop[0], loop[-1]))
            yield loop, min(lines for lines in own if lines and (lines[0].file, lines[1:]) == (last[0].file, last[1:]))


def _block(function: Disassembly, at: int) -> _Part:
    def first_line(start: int) -> Line:
        return next(lines[-1] for lines in map(_users, function.lines[start : at + 1]) if lines)

    firsts = [first_line(start) for start in function.block_starts if start <= at]
    return _Part(firsts[-1], firsts.count(firsts[-1]) - 1)
