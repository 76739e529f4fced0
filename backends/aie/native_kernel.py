"""Runs a C kernel for a core, on that tile's memory.

Each buffer that is passed gets a guarded copy of the whole memory that it lies in. So an access beyond one
argument is caught even where it lands in another, and meets the bytes that it would meet on the tile.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from stridefuzz.backends import watchdog
from stridefuzz.backends.aie.cascade import CascadePorts
from stridefuzz.backends.aie.hardware import CORE
from stridefuzz.backends.aie.problems import KernelFailed, Problem, Unreadable
from stridefuzz.backends.aie.simulator.cores import CoreAgent
from stridefuzz.backends.aie.simulator.memory import Allocation
from stridefuzz.backends.aie.simulator.refs import Ref
from stridefuzz.backends.call.c.checks.library import area_words, checks
from stridefuzz.backends.call.c.overtime import Overtime, PlaceCopy
from stridefuzz.backends.call.c.signature import POINTER
from stridefuzz.backends.call.c.variant import Variant
from stridefuzz.backends.memory.host import GUARD, Arena
from stridefuzz.backends.memory.incidents import record_incident
from stridefuzz.backends.memory.permissions import READ, WRITE, Permission
from stridefuzz.backends.memory.runtime import Logged, records, runtime
from stridefuzz.oracles.case import data
from stridefuzz.oracles.case.call import Real, Scalar
from stridefuzz.oracles.case.dtypes import dtype
from stridefuzz.oracles.case.exchange import Access, Incident, Kind

#: On each side of a tile's memory. An overrun is measured up to here.
_MARGIN = CORE.memory
# Alignment can push a tile's last buffer beyond the size of its memory.
_ROOM = 2 * CORE.memory
# Follows a tile's last buffer, so that a write there shows even without access checks.
_BEYOND = data.poison(0, 0, 1024).tobytes()


@cache
def _arena(slot: int) -> Arena:
    return Arena(_MARGIN + _ROOM + _MARGIN)


class _Copy:
    """The memory that one buffer lies in, in an arena."""

    def __init__(self, slot: int, place: Allocation) -> None:
        self.place, self.arena = place, _arena(slot)
        self.address = self.arena.address + _MARGIN + place.start
        self.memory = np.frombuffer(self.arena.map, np.uint8, len(place.data) + len(_BEYOND), GUARD + _MARGIN)

    def fill(self) -> None:
        self.memory[:] = self.place.data + _BEYOND

    def bring_back(self, offsets: range) -> None:
        place = self.place
        span = slice(max(place.start + offsets.start, 0), max(min(place.start + offsets.stop, len(place.data)), 0))
        place.data[span] = self.memory[span].data


#: Gives a word for each argument, from the address of each buffer.
_Words = Callable[[list[int]], list[int]]


class _Run(NamedTuple):
    #: Each names its copy by number, and counts from the start of what was allowed.
    strays: list[Access]
    incidents: list[Incident]
    has_returned: bool


class NativeKernel:
    def __init__(self, name: str, variant: Variant) -> None:
        self._name, self._variant = name, variant
        self._overtime = Overtime(variant.signature.symbol) if variant.is_checked else None
        self._cascade = CascadePorts.of(name, variant)

    def __call__(self, core: CoreAgent, arguments: list[Any], line: int) -> Sequence[Any]:
        places = dict.fromkeys(argument.place for argument in arguments if isinstance(argument, Ref))
        if any(len(place.data) > _ROOM for place in places):
            raise Unreadable(f"@{self._name} is passed more memory than a core has", line)
        copies = [_Copy(slot, place) for slot, place in enumerate(places)]
        words_at = partial(self._words, arguments, list(places), line)
        whole = [range(copy.place.size) for copy in copies]
        if self._cascade:
            self._cascade.load(core)
        strays, incidents, has_returned = self._call(words_at, copies, whole)
        if self._cascade:
            self._cascade.require_data(core, line)
        returned = self._variant.returned()
        spans = [self._extent(core, stray, words_at, copies, line) for stray in strays]
        if strays and has_returned:
            self._call(words_at, copies, whole)
        for stray, span in zip(strays, spans, strict=True):
            self._report(core, stray, copies[int(stray.buffer)], span, line)
        for each in incidents:
            text = f"in @{self._name}, {each.text}"
            core.array.report(Problem(each.kind, text, line, each.buffer, each.where, each.site, each.reason))
        if not has_returned:
            raise KernelFailed
        if self._cascade:
            self._cascade.commit(core, line)
        for stray, span in zip(strays, spans, strict=True):
            if stray.is_write:
                copies[int(stray.buffer)].bring_back(span)
        for copy in copies:
            copy.bring_back(range(copy.place.size))
            core.memories.take_as_written(copy.place)
        return () if returned is None else (returned,)

    def _words(self, arguments: list[Any], places: list[Allocation], line: int, addresses: list[int]) -> list[int]:
        signature = self._variant.signature
        if [isinstance(argument, Ref) for argument in arguments] != [
            each.form == POINTER for each in signature.parameters
        ]:
            given = ", ".join("memref" if isinstance(argument, Ref) else "scalar" for argument in arguments)
            raise Unreadable(f"@{self._name} is called with ({given}), but the kernel is {signature}", line)
        words = []
        for argument, parameter in zip(arguments, signature.parameters, strict=True):
            if isinstance(argument, Ref):
                words.append(addresses[places.index(argument.place)] + int(argument.offset) * argument.cells.itemsize)
            elif argument.dtype.kind in "ib":
                words.append(parameter.word(Scalar(int(argument))))
            else:
                words.append(parameter.word(Real(repr(float(argument)), dtype(argument.dtype).name)))
        return words

    def _call(self, words_at: _Words, copies: list[_Copy], allowed: list[range]) -> _Run:
        """Runs on fresh copies."""
        variant, words = self._variant, words_at([copy.address for copy in copies])
        for copy in copies:
            copy.fill()
        if self._cascade:
            self._cascade.rewind()
        if self._overtime:
            areas = [
                word
                for copy, span in zip(copies, allowed, strict=True)
                for word in (copy.address + span.start, *area_words(Permission(len(span), READ | WRITE)))
            ]
            plain_call = partial(self._plain_call, words_at, copies)
            self._overtime.expect(plain_call)
            logged = self._logged(variant.checked(words, areas))
            events = self._overtime.settle(variant.strays([str(slot) for slot in range(len(copies))]) + logged)
            # The time that the checks take is not the design's. The simulator ends an endless one by its steps.
            watchdog.restart()
        else:
            logged = self._logged(variant.plain(words))
            events = [event for slot, copy in enumerate(copies) for event in _changes_around(slot, copy)] + logged
        strays = [event for event in events if isinstance(event, Access) and event.buffer]
        incidents = [event if isinstance(event, Incident) else _far(event) for event in events if event not in strays]
        is_cut_short = variant.is_checked and checks().was_cut_short
        has_ended_early = any(isinstance(event, Access) or event.kind != Kind.PROMISE for event in logged)
        return _Run(strays, incidents, not (is_cut_short or has_ended_early))

    def _logged(self, call: tuple[int, bytes]) -> list[Access | Incident]:
        count = runtime().sf_call(*call)
        return [
            Access("", 0, record.type == Logged.WRITE_FAULT)
            if record.type <= Logged.WRITE_FAULT and abs(record.first) >= _MARGIN
            else self._variant.located(record_incident(record))
            for record in (records(count) if count else ())
        ]

    def _plain_call(self, words_at: _Words, copies: list[_Copy], put: PlaceCopy) -> tuple[int, bytes]:
        starts = [put(copy.address - copy.place.start, bytes(copy.place.data)) + copy.place.start for copy in copies]
        return self._variant.plain(words_at(starts))

    def _extent(self, core: CoreAgent, stray: Access, words_at: _Words, copies: list[_Copy], line: int) -> range:
        """How far a site strays: the checks tell only of its first access, so the buffer is grown until it has none."""
        slot, size = int(stray.buffer), copies[int(stray.buffer)].place.size
        if not self._variant.is_checked or (_kind(stray), line, stray.site or stray.where) in core.array.problems:
            return range(max(stray.offset, size) if stray.offset >= 0 else stray.offset, stray.offset + stray.size)

        def is_enough(extra: int) -> bool:
            allowed = [range(-_MARGIN, copy.place.size + _MARGIN) for copy in copies]
            allowed[slot] = range(-extra, size + _MARGIN) if stray.offset < 0 else range(-_MARGIN, size + extra)
            return not any(
                (other.buffer, other.is_write, other.site) == (stray.buffer, stray.is_write, stray.site)
                for other in self._call(words_at, copies, allowed).strays
            )

        extra = bisect_left(range(_MARGIN), True, key=is_enough)
        return range(-extra, 0) if stray.offset < 0 else range(max(stray.offset, size), size + extra)

    def _report(self, core: CoreAgent, stray: Access, copy: _Copy, span: range, line: int) -> None:
        place, verb = copy.place, "writes" if stray.is_write else "reads"
        if span.start < 0:
            where = f"up to {-span.start} bytes before the start"
        else:
            where = f"{'up to ' * (span.start > place.size)}{span.stop - place.size} bytes past the end"
        text = f"@{self._name} {verb} {where} of {place.buffer.name} ({place.size} bytes long)"
        text += core.memories.landing(place, span)
        core.array.report(Problem(_kind(stray), text, line, place.buffer.name, stray.where, stray.site))


def _kind(access: Access) -> Kind:
    return Kind.OVERRUN if access.is_write else Kind.OVERREAD


def _far(access: Access) -> Incident:
    text = f"a {'write' if access.is_write else 'read'} is far from every buffer"
    return Incident(_kind(access), text, "", access.where, access.site)


def _changes_around(slot: int, copy: _Copy) -> list[Access]:
    """Without access checks, only memory shows a stray write."""
    place = copy.place
    changed = np.flatnonzero(copy.memory != np.frombuffer(place.data + _BEYOND, np.uint8)) - place.start
    sides = changed[changed < 0], changed[changed >= place.size]
    return [Access(str(slot), int(side[0]), True, int(side[-1] - side[0]) + 1) for side in sides if side.size]
