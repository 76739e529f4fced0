"""Runs a call, which launches kernels on the core, and says what it left."""

import ctypes
from array import array
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from stridefuzz.backends import watchdog
from stridefuzz.backends.guide import tracer
from stridefuzz.backends.memory.host import GuardedMemory
from stridefuzz.backends.memory.permissions import Permission
from stridefuzz.backends.memory.runtime import function_address
from stridefuzz.backends.ptx.errors import Unsupported
from stridefuzz.backends.ptx.events import HostPlace, events_of, place_of
from stridefuzz.backends.ptx.library import Option, Party, Record, Sort, Status, core
from stridefuzz.backends.ptx.module import PtxKernel
from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.exchange import Incident, Kind, Outcome, Refusal, Setup
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.probe import Probe

_REVERSED_WARPS, _OTHER_POISON = Option.REVERSED_WARPS.value, Option.OTHER_POISON.value
# The id of the latest call, and then what the core points into during it.
_begun: list[Any] = []
# In nanoseconds: a traced call, each byte of its buffers, and the instructions up to each one with a guard.
_CALL_COST, _BYTE_COST, _STEP_COST = 10_000, 5, 400


class Run(Struct):
    """How the engine is to run a case."""

    #: Decides the poison, and the order of the warps.
    seed: int
    options: int
    buffers: Sequence[Buffer]

    @classmethod
    def of(cls, case: Case, setup: Setup, options: int = 0) -> "Run":
        order = _REVERSED_WARPS * (case.seed.bit_count() % 2)
        return cls(case.seed, options | order | _OTHER_POISON * setup.poison, case.buffers)


class EngineCall(Struct):
    """The native `void entry(void *arguments)`, on the buffers of a case."""

    entry: int
    arguments: bytes
    memory: GuardedMemory
    permissions: Sequence[Permission]
    run: Run
    #: Puts in what the call starts with, besides the buffers' first contents.
    prepare: Callable[[], None] = lambda: None
    host: HostPlace | None = None


def launch_words(kernel: PtxKernel, grid: Sequence[int], block: Sequence[int], shared: int) -> tuple[int, bytes]:
    """The entry and arguments of a call that is one launch. Sizes have three axes."""
    return _native()[2], array("Q", [min(size, 1 << 63) for size in (kernel.address, *grid, *block, shared)]).tobytes()


@cache
def _native() -> tuple[Status, int, int]:
    return Status.in_dll(core(), "ptx_status"), watchdog.address_of(watchdog.BEAT), function_address(core(), "ptx_run")


def run(call: EngineCall) -> Outcome:
    """Raises `Unsupported`."""
    outcome, status = _attempt(call), _native()[0]
    outcome.find_unwritten_read, outcome.probe = partial(_unwritten_read, call), partial(_probe, call)
    if not (status.records or outcome.events):
        return outcome
    if status.is_in_kernel:
        outcome.events = [_interrupted(event, status) for event in outcome.events]  # type: ignore[arg-type]
    records = [Record.from_buffer_copy(each) for each in (Record * status.records).in_dll(core(), "ptx_records")]
    is_cut_short = status.is_cut_short
    last = records[-1].sort if records else None
    if last == Sort.UNSUPPORTED:
        raise Unsupported(records[-1].text.decode())
    if last == Sort.REFUSED:
        outcome.refusal = Refusal(records.pop().text.decode())
    has_ended = not (is_cut_short or outcome.events)
    if any(each.sort == Sort.SUSPECTED_RACE for each in records) and not (has_ended and _races_matter(call, outcome)):
        records = [each for each in records if each.sort != Sort.SUSPECTED_RACE]
    outcome.events = events_of(records, call.memory, call.host) + outcome.events
    # With no word on why the outputs are unfinished, the judge would call them unwritten.
    return Outcome([], outcome.events, probe=outcome.probe) if is_cut_short and not outcome.is_unfinished else outcome


def _attempt(call: EngineCall, options: int = 0, inverted_reads: int = 0) -> Outcome:
    """`options` are toggled."""
    words = [call.run.seed, call.run.options ^ options, inverted_reads, _native()[1], 0]
    _begun[:] = [id(call)]
    for room, permission, buffer in zip(call.memory.rooms, call.permissions, call.run.buffers, strict=True):
        mask, is_written = 0 if permission.mask is None else permission.mask.ctypes.data, 0
        if options and options & Option.TRACE_UNWRITTEN_READS and buffer.role in ("output", "scratch"):
            _begun.append(flags := np.zeros(permission.size, bool))
            is_written = flags.ctypes.data
        # Each piece of a sparse buffer is an area, so that the engine keeps track of no hole.
        for stored, low, length in room.pieces():
            first = max(stored, 0)
            start, size = low + first - stored, min(stored + length, permission.size) - first
            words += (start, size, permission.allowed, mask and mask + first, low, low + length, 0, 0, start)
            words += (is_written and is_written + first, 0, 0)
            words[4] += 1
    _begun.append(given := array("Q", words))
    core().ptx_begin(given.buffer_info()[0])
    call.prepare()
    return call.memory.call(call.entry, call.arguments)


def _probe(call: EngineCall) -> Probe:
    """Of the latest call."""
    hooks = [function_address(tracer.library(), name) for name in ("sf_trace_edge", "sf_trace_compare")]
    given, rooms = _begun[-1], call.memory.rooms
    head = array("Q", [*hooks, given.buffer_info()[0], call.entry]).tobytes()
    addresses, cost = [room.arena.address + room.start for room in rooms], sum(len(room.content) for room in rooms)
    entry, records = function_address(core(), "ptx_run_traced"), ctypes.addressof(_native()[0])
    return Probe(
        entry, head + call.arguments, addresses, records, 0, _CALL_COST + _BYTE_COST * cost, _STEP_COST, (call, given)
    )


def _again(call: EngineCall, options: int = 0, inverted_reads: int = 0) -> object:
    """The memory and the events of another attempt."""
    assert _begun[0] == id(call), "a later call has taken the memory of this one"
    watchdog.restart()
    call.memory.refill()
    outcome = _attempt(call, options, inverted_reads)
    return _result(outcome)


def _result(outcome: Outcome) -> object:
    return [region.after for region in outcome.regions], len(outcome.events)


def _races_matter(call: EngineCall, outcome: Outcome) -> bool:
    """Whether the order of the warps changes the result, and does so through a read that races.

    The order also changes how atomic sums are rounded, which is no fault.
    """
    result, reverse = _result(outcome), _again(call, Option.REVERSED_WARPS)
    if result == reverse:
        return False
    inverting = Option.INVERT_SUSPECTED_READS
    return _again(call, inverting) != result or _again(call, inverting | Option.REVERSED_WARPS) != reverse


def _unwritten_read(call: EngineCall) -> tuple[str, str]:
    """The place of the first read of bytes that nothing wrote on which the result depends."""
    tracing = Option.TRACE_UNWRITTEN_READS
    result, places = _again(call, tracing), dict[tuple[str, str], int]()
    for number, party in enumerate((Party * _native()[0].unwritten_reads).in_dll(core(), "ptx_unwritten_reads")):
        place = place_of(party)
        places[place] = places.get(place, 0) | 1 << number
    return next((place for place, reads in places.items() if _again(call, tracing, reads) != result), ("", ""))


def _interrupted(event: Incident, status: Status) -> Incident:
    if not (isinstance(event, Incident) and event.kind == Kind.HANG):
        raise RuntimeError(f"the PTX engine itself failed: {event}")
    where, site = place_of(status.loop)
    return replace(event, where=where, site=site)
