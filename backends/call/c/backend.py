"""The backend of `sf.C`: each case runs on the access-checked build, and then on the user's own."""

from collections.abc import Callable, Sequence
from ctypes import addressof
from functools import partial
from typing import ClassVar

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from stridefuzz.backends import watchdog
from stridefuzz.backends.base import Backend, Files
from stridefuzz.backends.call.c.checks.library import area_words
from stridefuzz.backends.call.c.overtime import Overtime, PlaceCopy, PlainCall, is_hang
from stridefuzz.backends.call.c.passing import Passing
from stridefuzz.backends.call.c.reproducer import c_reproducer
from stridefuzz.backends.call.c.signature import SIGNED, CType
from stridefuzz.backends.call.c.sources import Sources
from stridefuzz.backends.call.c.traced import CALL_COST, STEP_COST
from stridefuzz.backends.call.c.variant import Variant
from stridefuzz.backends.call.c.variants import Variants
from stridefuzz.backends.memory import repeat
from stridefuzz.backends.memory.host import GuardedMemory, Room
from stridefuzz.backends.memory.incidents import as_refusal, is_deliberate
from stridefuzz.backends.memory.permissions import Permission, permissions_of
from stridefuzz.backends.memory.repeat import Loop, PassedCall
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.exchange import Access, Expectation, Incident, Outcome, Reason, Refusal, Region, Setup
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.probe import Point, Probe
from stridefuzz.oracles.case.rows import Repeated, Rows

_WORD = (1 << 64) - 1


class _Ready(Struct):
    """What the cases of one shape have in common."""

    call: Call
    variant: Variant
    passing: Passing
    #: Of the checks' areas: the buffers, and then the blocks.
    names: list[str]
    #: These two are as `Passing.words` gives them.
    values: list[int]
    pointers: list[tuple[int, int, int]]
    areas: list[int]
    #: Kept for the masks that `areas` point to.
    permissions: list[Permission]

    def values_at(self, addresses: Sequence[int], spare: int = 0) -> list[int]:
        values = self.passing.words(spare)[0] if spare else self.values.copy()
        for argument, slot, _ in self.pointers:
            values[argument] += addresses[slot]
        return values


class _Call(Struct):
    """Of one build."""

    entry: int
    arguments: bytes
    is_checked: bool
    regions: list[Region]
    #: The word that it returned. A pointer moves with the placement, and is not judged.
    result: int | None


class _Run(Struct):
    """What it takes to repeat a run. Only its outcome holds it, so that large buffers go with that."""

    ready: _Ready
    case: Case[Call]
    setup: Setup
    plain_call: PlainCall
    rooms: list[Room]
    calls: list[_Call]


class CCallBackend(Backend[Call, Variant]):
    #: The latest of any backend, if that passes only buffers and numbers that fit.
    _plainest: ClassVar[_Ready | None] = None

    def __init__(self, sources: Sources, samples: Callable[[], list[Case[Call]]]) -> None:
        self._sources = sources
        self._variants = Variants(sources, lambda: (case.op.defines for case in samples()), self)
        self._overtime = Overtime(sources.symbol) if sources.checks else None
        self._ready: _Ready | None = None
        repeat.load()

    def kernel_of(self, case: Case[Call]) -> Knobs:
        return case.op.defines

    def build(self, cases: Sequence[Case[Call]]) -> list[Variant | Refusal]:
        return [self._variants.of(case.op.defines) for case in cases]

    def run(self, built: Variant, case: Case[Call], setup: Setup) -> Outcome:
        ready = self._ready
        if ready is None or ready.call is not case.op or ready.variant is not built:
            ready = self._ready = self._make_ready(case, built)
        memory = GuardedMemory(case, setup)
        run = _Run(ready, case, setup, partial(_plain_call, ready, case, lambda: setup), memory.rooms, [])
        outcome = self._run_builds(run, memory)
        # The native loop does not move the addresses that buffers hold.
        outcome.repeat = None if any(room.links for room in memory.rooms) else partial(self._repeat, run)
        return as_refusal(case, outcome)

    def _repeat(self, run: _Run, rows: Rows, counter: int) -> Repeated[Outcome]:
        ready, case = run.ready, run.case
        calls = [_passed(run, call) for call in (run.calls[-1:] if rows.is_for_reference else run.calls)]
        loop = Loop(case, run.setup, calls, rows, counter)
        plain_call = partial(_plain_call, ready, case, lambda: loop.setup)
        if self._overtime:
            self._overtime.expect(plain_call, ready.variant.checks)
        repeated = loop.run()
        returned = _numbers(ready.variant.signature.returns, loop.results) if calls[0].result and rows.initial else ()
        last = None
        if repeated.count < len(rows.placements):
            last = repeated.outcome(repeated.count)
            last.events = list(map(ready.variant.located, last.events))
            last.returned = () if last.events else (ready.variant.returned(),)
            last = as_refusal(case, _with_strays(last, ready, self._overtime) if calls[1:] and self._overtime else last)

        def outcome(row: int) -> Outcome:
            if last and row == repeated.count:
                return last
            return replace(repeated.outcome(row), returned=tuple(each[row] for each in returned) or (None,))

        return Repeated(repeated.count, outcome, repeated.left, list(returned))

    def _run_builds(self, run: _Run, memory: GuardedMemory) -> Outcome:
        ready, variant, addresses = run.ready, run.ready.variant, memory.addresses
        values = ready.values_at(addresses)
        if not self._overtime:
            return self._call(run, memory, variant.plain(values), is_checked=False)
        ready.areas[: 4 * len(addresses) : 4] = addresses
        call = variant.checked(values, ready.areas)
        self._overtime.expect(run.plain_call, variant.checks)
        checked = _with_strays(self._call(run, memory, call, is_checked=True), ready, self._overtime)
        if checked.events and _must_not_run_unchecked(checked, variant):
            return checked
        watchdog.restart()
        memory.refill()
        plain = self._call(run, memory, variant.plain(values), is_checked=False)
        events = checked.events + (_new_events(plain, checked) if plain.events else [])
        return Outcome(plain.regions + checked.regions, events, plain.returned + checked.returned)

    def _call(self, run: _Run, memory: GuardedMemory, call: tuple[int, bytes], *, is_checked: bool) -> Outcome:
        """Runs one build, and keeps what it takes to repeat that."""
        variant, outcome = run.ready.variant, memory.call(*call)
        if outcome.events:
            outcome.events = list(map(variant.located, outcome.events))
        outcome.returned = (returned := variant.returned(),)
        run.calls.append(_Call(*call, is_checked, outcome.regions, None if returned is None else variant.result.value))
        return outcome

    def reach(self) -> list[tuple[Point, bool]]:
        return [change for variant in self._variants.loaded if variant.marks for change in variant.marks.changes()]

    def can_trace(self, built: Variant) -> bool:
        return built.traced is not None

    def traced(self, built: Variant, case: Case[Call], setup: Setup) -> Probe:
        assert built.traced
        ready, memory = self._make_ready(case, built), GuardedMemory(case, setup)
        ready.areas[: 4 * len(case.buffers) : 4] = addresses = memory.addresses
        built.traced.trace_the_c_library()
        call = built.checked(ready.values_at(addresses), ready.areas, built.traced)
        stored, base = [room.arena.address + room.start for room in memory.rooms], built.traced.loaded.start
        return Probe(*call, stored, built.checks.count_address, base, CALL_COST, STEP_COST, (ready, memory))

    def reproducer(self, case: Case[Call], expectation: Expectation) -> Files:
        variant = self._variants.attempt(case.op.defines)
        built = variant if isinstance(variant, Variant) else None
        return c_reproducer(self._sources, built, self.files, case, expectation)

    def versions(self) -> dict[str, str]:
        return self._sources.versions()

    def remarks(self, case: Case[Call]) -> list[str]:
        variant = self._variants.attempt(case.op.defines)
        if not isinstance(variant, Variant):
            return []
        misfits = Passing(case, variant.signature, lambda: variant.parameters).misfits()
        return [*variant.build.warnings, *misfits, *variant.build.remarks]

    def _make_ready(self, case: Case[Call], variant: Variant) -> _Ready:
        """A kernel and its reference mostly take the same types, so that all but the variant is the same for both."""
        latest = CCallBackend._plainest
        if latest and latest.call is case.op and _take_the_same(latest.variant, variant):
            return replace(latest, variant=variant, areas=latest.areas.copy())
        passing = Passing(case, variant.signature, lambda: variant.parameters)
        self.notice(*(misfits := list(passing.misfits())))
        names = [buffer.name for buffer in case.buffers] + [block.name for block in passing.blocks]
        permissions = [variant.placed(each) for each in permissions_of(case)] if variant.is_checked else []
        areas = [word for each in permissions for word in (0, *area_words(each))]
        ready = _Ready(case.op, variant, passing, names, *passing.words(), areas + passing.areas(), permissions)
        CCallBackend._plainest = ready if passing.is_plain and not misfits else None
        return ready


def _take_the_same(one: Variant, other: Variant) -> bool:
    is_alike = one.machine is other.machine and one.is_checked == other.is_checked
    return is_alike and one.signature.parameters == other.signature.parameters


def _passed(run: _Run, call: _Call) -> PassedCall:
    ready, variant, rooms = run.ready, run.ready.variant, run.rooms
    first_value = len(call.arguments) // 8 - len(ready.values) - 1
    pointers = [(variant.areas_word + 4 * slot, slot, 0) for slot in range(len(rooms) if call.is_checked else 0)]
    pointers += [(first_value + argument, slot, offset) for argument, slot, offset in ready.pointers]
    shifted = [(at, slot, offset + rooms[slot].arena.shift & _WORD) for at, slot, offset in pointers]
    zeros = [variant.checks.count_address] if call.is_checked else []
    result = None if call.result is None else (addressof(variant.result), call.result)
    return PassedCall(call.entry, call.arguments, shifted, rooms, call.regions, zeros, result)


def _plain_call(ready: _Ready, case: Case[Call], setup: Callable[[], Setup], copy: PlaceCopy) -> tuple[int, bytes]:
    """With the data and at the placements of the checked call that is running, which may be a repeat."""
    if any(buffer.holes or contract.links for buffer, contract in zip(case.buffers, case.op.contracts, strict=True)):
        return ready.variant.plain_meanwhile(ready.values_at(GuardedMemory.apart(case, setup()).addresses, spare=1))
    contents = [setup().initial[buffer.name] for buffer in case.buffers]
    addresses = list(map(copy, ready.variant.checks.running_addresses(), contents))
    return ready.variant.plain_meanwhile(ready.values_at(addresses, spare=1))


def _numbers(returns: CType, words: np.ndarray) -> np.ndarray:
    """What the words that calls have returned stand for."""
    one = returns.value(bytes(8))
    dtype = (
        one.dtype
        if isinstance(one, np.generic)
        else np.dtype(f"{'i' if returns.form == SIGNED else 'u'}{returns.size}")
    )
    return words.view(dtype)[:, :: 8 // dtype.itemsize]


def _with_strays(outcome: Outcome, ready: _Ready, overtime: Overtime) -> Outcome:
    """Adds what the checks saw. A call that was not let finish has no outputs to judge."""
    strays = ready.variant.strays(ready.names)
    events = [ready.passing.explained(each, ready.variant.checks.running_addresses) for each in strays] + outcome.events
    outcome.events = overtime.settle(events)
    if events and (ready.variant.checks.was_cut_short or any(map(is_hang, events))):
        return Outcome([], outcome.events)
    return outcome


def _must_not_run_unchecked(checked: Outcome, variant: Variant) -> bool:
    """After what could damage the worker, a crash, or a hang, which would cost its time again."""
    is_refusal = any(map(is_deliberate, checked.events))
    return (
        variant.checks.is_unsafe()
        or (checked.stopped and not is_refusal)
        or (not checked.regions and not checked.returned)
    )


def _new_events(plain: Outcome, checked: Outcome) -> list[Access | Incident]:
    """Of the user's own build, less the stop that both builds come to.

    An abort or a trap that only this build comes to is the doing of the C library or the optimiser, and no refusal.
    """
    if any(map(is_deliberate, checked.events)):
        return [event for event in plain.events if not is_deliberate(event)]
    return [replace(event, reason=Reason.OTHER) if is_deliberate(event) else event for event in plain.events]
