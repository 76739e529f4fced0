"""Runs a C kernel for a core, on that tile's memory.

Each buffer that is passed gets a guarded copy of the whole memory that it lies in. So an access beyond one
argument is caught even where it lands in another, and meets the bytes that it would meet on the tile.
"""

from bisect import bisect_left
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from stridefuzz.backends.aie.hardware import CORE
from stridefuzz.backends.aie.problems import KernelFailed, Problem, Unreadable
from stridefuzz.backends.aie.simulator.cores import CoreAgent
from stridefuzz.backends.aie.simulator.memory import Place
from stridefuzz.backends.aie.simulator.refs import Ref
from stridefuzz.backends.call.c.checks import area_words, checks
from stridefuzz.backends.call.c.signature import POINTER
from stridefuzz.backends.call.c.variant import Variant
from stridefuzz.backends.memory.host import GUARD, Arena
from stridefuzz.backends.memory.incidents import record_incident
from stridefuzz.backends.memory.permissions import READ, WRITE, Permission
from stridefuzz.backends.memory.runtime import Logged, records, runtime
from stridefuzz.oracles.case import data
from stridefuzz.oracles.case.call import Constant, Real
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
    return Arena(slot, _MARGIN + _ROOM + _MARGIN)


class _Copy:
    """The memory that one buffer lies in, in an arena."""

    def __init__(self, slot: int, place: Place) -> None:
        self.place, self.arena = place, _arena(slot)
        self.address = self.arena.address + _MARGIN + place.start
        self.memory = np.frombuffer(self.arena.map, np.uint8, len(place.data) + len(_BEYOND), GUARD + _MARGIN)

    def fill(self) -> None:
        self.memory[:] = self.place.data + _BEYOND

    def bring_back(self, offsets: range) -> None:
        place = self.place
        span = slice(max(place.start + offsets.start, 0), max(min(place.start + offsets.stop, len(place.data)), 0))
        place.data[span] = self.memory[span].data


class NativeKernel:
    def __init__(self, name: str, variant: Variant) -> None:
        self._name, self._variant = name, variant

    def __call__(self, core: CoreAgent, arguments: list[Any], line: int) -> Sequence[Any]:
        places = dict.fromkeys(argument.place for argument in arguments if isinstance(argument, Ref))
        if any(len(place.data) > _ROOM for place in places):
            raise Unreadable(f"@{self._name} is passed more memory than a core has", line)
        copies = [_Copy(slot, place) for slot, place in enumerate(places)]
        words = self._words(arguments, {copy.place: copy.address for copy in copies}, line)
        strays, incidents = self._call(words, copies, [range(copy.place.size) for copy in copies])
        returned = self._variant.returned()
        spans = [self._extent(core, stray, words, copies, line) for stray in strays]
        if strays:
            self._call(words, copies, [range(copy.place.size) for copy in copies])
        for stray, span in zip(strays, spans, strict=True):
            self._report(core, stray, copies[int(stray.buffer)], span, line)
        for incident in incidents:
            core.array.report(Problem(incident.kind, f"in @{self._name}, {incident.text}", line, where=incident.where))
        if any(incident.kind != Kind.PROMISE for incident in incidents):
            raise KernelFailed
        for stray, span in zip(strays, spans, strict=True):
            if stray.is_write:
                copies[int(stray.buffer)].bring_back(span)
        for copy in copies:
            copy.bring_back(range(copy.place.size))
            core.memories.take_as_written(copy.place)
        return () if returned is None else (returned,)

    def _words(self, arguments: list[Any], addresses: dict[Place, int], line: int) -> list[int]:
        signature = self._variant.signature
        if [isinstance(argument, Ref) for argument in arguments] != [
            each.form == POINTER for each in signature.parameters
        ]:
            given = ", ".join("memref" if isinstance(argument, Ref) else "scalar" for argument in arguments)
            raise Unreadable(f"@{self._name} is called with ({given}), but the kernel is {signature}", line)
        words = []
        for argument, parameter in zip(arguments, signature.parameters, strict=True):
            if isinstance(argument, Ref):
                words.append(addresses[argument.place] + int(argument.offset) * argument.cells.itemsize)
            elif argument.dtype.kind in "ib":
                words.append(parameter.word(Constant(int(argument))))
            else:
                words.append(parameter.word(Real(repr(float(argument)), dtype(argument.dtype).name)))
        return words

    def _call(self, words: list[int], copies: list[_Copy], allowed: list[range]) -> tuple[list[Access], list[Incident]]:
        """Runs on fresh copies. A stray access names its copy by number, and counts from what is `allowed`."""
        variant = self._variant
        for copy in copies:
            copy.fill()
        if variant.image:
            areas = [
                word
                for copy, span in zip(copies, allowed, strict=True)
                for word in (copy.address + span.start, *area_words(Permission(len(span), READ | WRITE)))
            ]
            logged = runtime().sf_call(*variant.checked(words, areas))
            events = checks().events([str(slot) for slot in range(len(copies))], variant.image)
        else:
            logged = runtime().sf_call(*variant.plain(words))
            events = [event for slot, copy in enumerate(copies) for event in _changes_around(slot, copy)]
        strays = [event for event in events if isinstance(event, Access) and event.buffer]
        incidents = [event if isinstance(event, Incident) else _far(event) for event in events if event not in strays]
        for record in records(logged) if logged else ():
            is_fault = record.type <= Logged.WRITE_FAULT and abs(record.first) >= _MARGIN
            incidents.append(
                _far(Access("", 0, record.type == Logged.WRITE_FAULT)) if is_fault else record_incident(record)
            )
        return strays, incidents

    def _extent(self, core: CoreAgent, stray: Access, words: list[int], copies: list[_Copy], line: int) -> range:
        """How far an access strays: the checks tell only of the first, so the buffer is grown until they are silent."""
        slot, size = int(stray.buffer), copies[int(stray.buffer)].place.size
        if not self._variant.image or (_kind(stray), line) in core.array.problems:
            return range(max(stray.offset, size) if stray.offset >= 0 else stray.offset, stray.offset + stray.size)

        def is_enough(extra: int) -> bool:
            allowed = [range(-_MARGIN, copy.place.size + _MARGIN) for copy in copies]
            allowed[slot] = range(-extra, size + _MARGIN) if stray.offset < 0 else range(-_MARGIN, size + extra)
            strays, _ = self._call(words, copies, allowed)
            return not any((other.buffer, other.is_write) == (stray.buffer, stray.is_write) for other in strays)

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
        core.array.report(Problem(_kind(stray), text, line, place.buffer.name, stray.where))


def _kind(access: Access) -> Kind:
    return Kind.OVERRUN if access.is_write else Kind.OVERREAD


def _far(access: Access) -> Incident:
    return Incident(
        _kind(access), f"a {'write' if access.is_write else 'read'} is far from every buffer", "", access.where
    )


def _changes_around(slot: int, copy: _Copy) -> list[Access]:
    """Without access checks, only memory shows a stray write."""
    place = copy.place
    changed = np.flatnonzero(copy.memory != np.frombuffer(place.data + _BEYOND, np.uint8)) - place.start
    sides = changed[changed < 0], changed[changed >= place.size]
    return [Access(str(slot), int(side[0]), True, int(side[-1] - side[0]) + 1) for side in sides if side.size]
