"""Has x86-64 code mark each block that it enters and each way that it takes out of a branch, and reads the marks.

A mark is one store, so every case counts. Each object file carries its marks, followed by what they stand for.
"""

import ctypes
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Struct

from stridefuzz.backends.reach import Marks
from stridefuzz.backends.source_lines import is_users
from stridefuzz.oracles.case.probe import Point

_FILE = re.compile(r'\.file\s+(\d+)\s+"([^"]*)"(?:\s+"([^"]*)")?')
_LABEL = re.compile(r"([\w.$]+):")
_JUMP_TARGET = re.compile(r"\.L(?:BB\d+_)?\d+")
# A branch on parity follows a comparison of floats, and is for NaNs.
_BRANCH = re.compile(r"j(n?)([abgl]e?|[ecsoz])\s+(\.L\w+)")
_SYMBOL = re.compile(r"(?<![\w.%])(?:\.L|[A-Za-z_])[\w.$]*")
_REFERS = re.compile(r"call|jmp|\.quad|\.set|.*\(%rip\)")
_USERS_OWN = re.compile(r"#\s*(APP|Start of file scope)|#\s*(NO_APP|End of file scope)")
# Of the branches that a compiler makes at one column.
_MOST_AT_A_COLUMN = 64
_TRAILER = """
	.section sf_marks,"aw"
	.quad {count}, {length}
.Lsf_marks:
	.zero {count}
	.byte {legend}
	.section .data.sf_marks_range,"awG",%progbits,sf_marks_range,comdat
	.balign 8
	.weak sf_marks_range
	.hidden __start_sf_marks, __stop_sf_marks
sf_marks_range:
	.quad __start_sf_marks, __stop_sf_marks
"""


class _Symbol(Struct, array_like=True):
    """A function or a variable."""

    refers_to: set[str] = set()
    #: (file, line, way, mark).
    points: set[tuple[int, int, int, int]] = set()


class _Legend(Struct, array_like=True):
    files: dict[int, str]
    symbols: dict[str, _Symbol]


def add_marks(assembly: str) -> str:
    legend, lines, symbol = _Legend({}, {}), [], _Symbol()
    file = line = column = count = 0
    starts_block = is_users_own = False
    latest_label = ""
    branches: defaultdict[tuple[int, int, int], int] = defaultdict(int)
    for text in assembly.split("\n"):
        statement = text.strip()
        if switch := _USERS_OWN.match(statement):
            is_users_own = bool(switch[1])
        if statement.startswith((".loc\t", ".loc ")):
            file, line, column = map(int, statement.split()[1:4])
        elif named := _FILE.match(statement):
            legend.files[int(named[1])] = str(Path(named[2], named[3] or ""))
        elif is_users_own and not (switch and line):
            pass
        elif label := _LABEL.match(text):
            latest_label = label[1]
            if not label[1].startswith(".L"):
                symbol, line = legend.symbols.setdefault(label[1], _Symbol()), 0
                branches.clear()
            starts_block |= not label[1].startswith(".L") or bool(_JUMP_TARGET.fullmatch(label[1]))
        elif line and (statement[:1].isalpha() or is_users_own):
            if starts_block:
                lines.append(_mark(count))
                count, starts_block = count + 1, False
            symbol.points.add((file, line, 0, count - 1))
            if branch := _BRANCH.match(statement):
                way = 2 * (column * _MOST_AT_A_COLUMN + branches[file, line, column]) + 1
                branches[file, line, column] += 1
                symbol.points |= {(file, line, way, count), (file, line, way + 1, count + 1)}
                opposite, onward = f"j{'' if branch[1] else 'n'}{branch[2]}", f".Lsf_onward{count}"
                text = f"\t{opposite} {onward}\n{_mark(count)}\n\tjmp {branch[3]}\n{onward}:\n{_mark(count + 1)}"
                count += 2
            elif statement.startswith("j"):
                starts_block = True
        if _REFERS.match(statement) and not is_users_own:
            names = _SYMBOL.findall(statement.partition("#")[0])
            # Debugging data and the checks list every variable, under labels that no code of the user's refers to.
            owner = latest_label if statement.startswith(".quad") else ""
            owner = names.pop(0) if statement.startswith(".set") and names else owner
            (legend.symbols.setdefault(owner, _Symbol()) if owner else symbol).refers_to.update(names)
        lines.append(text)
    packed = zlib.compress(msgspec.msgpack.encode(legend))
    return "\n".join(lines) + _TRAILER.format(count=count, length=len(packed), legend=",".join(map(str, packed)))


def _mark(number: int) -> str:
    return f"\tmovb $1, .Lsf_marks+{number}(%rip)"


def read_marks(range_address: int, home: Path, owner: object) -> Marks:
    """Of the code that the kernel can reach, in a loaded library. Relative paths start at `home`."""
    start, stop = (ctypes.c_size_t * 2).from_address(range_address)
    memory = np.ctypeslib.as_array((ctypes.c_uint8 * (stop - start)).from_address(start))
    objects = list(_objects(memory))
    points, offsets = [], []
    for (offset, legend), symbol in _reachable(objects):
        files = {number: str(home / name) for number, name in legend.files.items()}
        for file, line, way, mark in symbol.points:
            if file in files and is_users(files[file]):
                points.append(Point(files[file], line, way))
                offsets.append(offset + mark)
    return Marks(points, memory, np.array(offsets, np.intp), 1, owner)


def _objects(memory: np.ndarray) -> Iterator[tuple[int, _Legend]]:
    """Where the marks of each object file start, and what they stand for."""
    at = 0
    while at < memory.size:
        count, length = memory[at : at + 16].view(np.uint64).tolist()
        marks, at = at + 16, at + 16 + count + length
        yield marks, msgspec.msgpack.decode(zlib.decompress(memory[marks + count : at].tobytes()), type=_Legend)


def _reachable(objects: list[tuple[int, _Legend]]) -> Iterator[tuple[tuple[int, _Legend], _Symbol]]:
    homes = defaultdict(list)
    for number, (_, legend) in enumerate(objects):
        for name in legend.symbols:
            homes[name].append(number)
    waiting = [(number, "sf_kernel") for number in homes["sf_kernel"]]
    seen = set(waiting)
    for number, name in waiting:
        symbol = objects[number][1].symbols[name]
        yield objects[number], symbol
        for other in symbol.refers_to:
            # A static function stays in its file. Of an inline one, the linker may have taken any file's copy.
            is_own = other.startswith(".L") or (number in homes[other] and not other.startswith("_Z"))
            new = {(home, other) for home in homes[other] if home == number or not is_own} - seen
            seen |= new
            waiting += new
