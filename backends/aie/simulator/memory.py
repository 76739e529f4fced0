"""The memories of the tiles and of the host, which know their buffers and the bytes that have been written."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
from msgspec import Struct

from stridefuzz.backends.aie.design import AieBuffer, Design
from stridefuzz.backends.aie.hardware import MEMORY, WORD, Tile
from stridefuzz.backends.aie.layout import lay_out
from stridefuzz.backends.aie.patterns import PADDED, WordWalk
from stridefuzz.backends.aie.problems import Problem
from stridefuzz.backends.aie.simulator.signals import Bytes
from stridefuzz.oracles.case.exchange import Kind

# A bytearray takes a slice from its own kind alone without copying it first.
_WRITTEN, _WRITTEN_WORD = bytearray([1]), 0x01010101
#: For each tile, its memory and the marks of what is written, between the devices that a sequence loads.
Kept = dict[Tile, tuple[bytearray, bytearray]]


class Allocation(Struct, eq=False, gc=False):
    """Where a buffer lies in `data`. `written` has a 1 for each byte that something wrote."""

    buffer: AieBuffer
    data: bytearray
    written: bytearray
    start: int
    size: int
    #: What `data` held before the run.
    initial: bytes | memoryview = b""

    @property
    def before(self) -> bytes | memoryview:
        return self.initial[self.start : self.start + self.size]

    @property
    def view(self) -> memoryview:
        return memoryview(self.data)[self.start : self.start + self.size]

    @property
    def content(self) -> bytes:
        return bytes(self.view)


class Accessor(Struct):
    """Who touches memory, for messages."""

    name: object
    line: int


class Memories:
    """Lays each tile's buffers out one after another, largest first, as mlir-aie's sequential allocator does.

    Only the stretch that holds buffers is kept. An access beyond a buffer is reported, and then goes on into
    that buffer's neighbours as it would on the hardware.
    """

    def __init__(
        self,
        design: Design,
        arguments: Sequence[bytes],
        poison: Callable[[int], bytes],
        report: Callable[[Problem], None],
    ) -> None:
        self._report = report
        self.places: dict[AieBuffer, Allocation] = {}
        self.by_tile: dict[Tile | None, list[AieBuffer]] = defaultdict(list)
        for buffer in design.buffers:
            self.by_tile[buffer.tile].append(buffer)
        for buffer in self.by_tile.pop(None, ()):
            self._add_host_buffer(buffer, poison(buffer.type.nbytes))
        for buffer, content in zip(design.arguments, arguments, strict=True):
            self._add_host_buffer(buffer, content)
        # Without fixed addresses only the distances matter, and the stack need not be kept.
        fixed = {buffer.tile for buffer in design.buffers if buffer.address is not None}
        stacks: dict[Tile | None, int] = {core.tile: core.stack for core in design.cores if core.tile in fixed}
        layouts = [
            lay_out(buffers, stacks.get(tile, 0), design.device.alignment) for tile, buffers in self.by_tile.items()
        ]
        # Each tile starts one byte further on in the same poison.
        garbage = memoryview(poison(max([extent for _, extent in layouts], default=0) + len(layouts)))
        for number, (spans, extent) in enumerate(layouts):
            initial = garbage[number : number + extent]
            data, written = bytearray(initial), bytearray(extent)
            for buffer, start, size in spans:
                place = self.places[buffer] = Allocation(buffer, data, written, start, size, initial)
                if buffer.initial is not None:
                    self.write(place, 0, buffer.initial, Accessor("", buffer.line))

    def _add_host_buffer(self, buffer: AieBuffer, content: bytes) -> None:
        self.places[buffer] = Allocation(buffer, bytearray(content), _WRITTEN * len(content), 0, len(content), content)

    def save(self, kept: Kept) -> None:
        """Loading another device leaves the tiles' memories as they are. All their buffers must have addresses."""
        for buffer, place in self.places.items():
            if buffer.tile:
                span = slice(place.start, place.start + place.size)
                data, written = kept.setdefault(buffer.tile, (bytearray(MEMORY.memory), bytearray(MEMORY.memory)))
                data[span], written[span] = place.data[span], place.written[span]

    def restore(self, kept: Kept) -> None:
        for buffer, place in self.places.items():
            if buffer.tile in kept and buffer.initial is None:
                span, (data, written) = slice(place.start, place.start + place.size), kept[buffer.tile]
                place.data[span], place.written[span] = data[span], written[span]

    def at(self, tile: Tile, address: int) -> Allocation | None:
        """The buffer that holds an address of a tile whose buffers have addresses."""
        places = map(self.places.__getitem__, self.by_tile.get(tile, ()))
        return next((place for place in places if place.start <= address < place.start + place.size), None)

    def read(self, place: Allocation, offset: int, size: int, by: Accessor) -> bytes | bytearray:
        start = place.start + offset
        if offset < 0 or offset + size > place.size:
            self.stray(place, offset, offset + size, Kind.OVERREAD, by)
            inside = place.data[max(start, 0) : max(start + size, 0)]
            return (bytes(min(max(-start, 0), size)) + inside).ljust(size, b"\0")
        if (gap := place.written.find(0, start, start + size)) >= 0:
            self._unwritten(place, gap, place.written.count(0, start, start + size), by)
        return place.data[start : start + size]

    def write(self, place: Allocation, offset: int, content: Bytes, by: Accessor) -> None:
        start, size = place.start + offset, len(content)
        if offset < 0 or offset + size > place.size:
            self.stray(place, offset, offset + size, Kind.OVERRUN, by)
            content = content[max(-start, 0) : max(len(place.data) - start, 0)]
            start, size = max(start, 0), len(content)
        span = slice(start, start + size)
        place.data[span], place.written[span] = content, _WRITTEN * size

    def gather(self, place: Allocation, offset: int, walk: WordWalk, fill: int, by: Accessor) -> bytes:
        start = place.start + offset
        is_inside = offset + walk.reach <= place.size
        if is_inside and walk.is_whole and place.written.find(0, start, start + walk.reach) < 0:
            if not walk.frame:
                return walk.view(place.data, start).tobytes()
            words = np.empty(walk.frame, np.uint32)
            words.fill(fill)
            words[walk.window] = walk.view(place.data, start)
            return words.tobytes()
        chosen, at = self._reachable(place, start, walk)
        if not is_inside and not walk.carries:
            self.stray(place, offset, offset + walk.reach, Kind.OVERREAD, by)
        elif not walk.carries:
            touched = (np.unique(at)[:, None] * WORD + np.arange(WORD)).ravel()
            gaps = touched[np.frombuffer(place.written, np.uint8)[touched] == 0]
            if gaps.size:
                self._unwritten(place, int(gaps[0]), gaps.size, by)
        words = np.full(walk.words, fill, np.uint32)
        words[chosen] = _words(place.data)[at]
        return words.tobytes()

    def scatter(self, place: Allocation, offset: int, walk: WordWalk, content: Bytes, by: Accessor) -> None:
        """Writes as much of the walk as there is content for."""
        start = place.start + offset
        is_inside = offset + walk.reach <= place.size
        if is_inside and walk.is_whole and len(content) == walk.words * WORD and not walk.may_overlap:
            walk.view(place.data, start)[...] = np.ndarray(walk.sizes, np.uint32, content)
            if place.written.find(0, start, start + walk.reach) >= 0:
                walk.view(place.written, start).fill(_WRITTEN_WORD)
        else:
            if not is_inside and not walk.carries:
                self.stray(place, offset, offset + walk.reach, Kind.OVERRUN, by)
            chosen, at = self._reachable(place, start, walk)
            at = at[chosen < len(content) // WORD]
            # numpy assigns in the order of the indices, so a later write wins, as on the hardware.
            _words(place.data)[at] = np.frombuffer(content, np.uint32)[chosen[: at.size]]
            _words(place.written)[at] = _WRITTEN_WORD
        if walk.carries:
            self.take_as_written(place)

    @staticmethod
    def take_as_written(place: Allocation) -> None:
        """For a buffer whose writer we cannot follow byte by byte."""
        place.written[place.start : place.start + place.size] = _WRITTEN * place.size

    @staticmethod
    def _reachable(place: Allocation, start: int, walk: WordWalk) -> tuple[np.ndarray, np.ndarray]:
        """Which words of the walk touch memory that is kept, and which words of that memory they are."""
        stop = place.start + place.size if walk.carries else len(place.data)
        chosen = np.flatnonzero((walk.offsets != PADDED) & (walk.offsets < (stop - start) // WORD))
        return chosen, walk.offsets[chosen] + start // WORD

    def stray(self, place: Allocation, start: int, stop: int, kind: Kind, by: Accessor) -> None:
        """Reports an access to the bytes from `start` to `stop` of a buffer, not all of which are its own."""
        buffer, width = place.buffer, place.buffer.type.width
        verb = "writes" if kind == Kind.OVERRUN else "reads"
        if start < 0:
            text = f"{verb} element {start // width} of {buffer.name}, {-start} bytes before its start"
            outside = range(start, min(stop, 0))
        else:
            text = f"{verb} up to element {(stop - 1) // width} of {buffer.name}, which has {buffer.type.length}"
            text += f": {stop - place.size} bytes past its end"
            outside = range(max(start, place.size), stop)
        self._report(Problem(kind, f"{by.name} {text}{self.landing(place, outside)}", by.line, buffer.name))

    def landing(self, place: Allocation, offsets: range) -> str:
        """Names what lies at some offsets from a buffer."""
        if place.buffer.tile is None:
            return ""
        start, stop = place.start + offsets.start, place.start + offsets.stop
        others = sorted(map(self.places.__getitem__, self.by_tile[place.buffer.tile]), key=lambda other: other.start)
        hit = [other.buffer.name for other in others if other.start < stop and start < other.start + other.size]
        return f", in {' and '.join(hit)}" if hit else f", where {place.buffer.tile} has no buffer"

    def _unwritten(self, place: Allocation, first: int, count: int, by: Accessor) -> None:
        buffer = place.buffer
        element = (first - place.start) * 8 // buffer.type.dtype.bits
        text = f"{by.name} reads {count} bytes of {buffer.name} that nothing wrote, from element {element}"
        self._report(Problem(Kind.UNINITIALISED, text, by.line, buffer.name))


def _words(memory: bytearray) -> np.ndarray:
    return np.frombuffer(memory, np.uint32, len(memory) // WORD)
