"""The host, whose sequence drives a run. It waits only where the sequence says so."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from msgspec import Struct

from stridefuzz.backends.aie.design import Design, Step
from stridefuzz.backends.aie.hardware import ALL_BITS, WORD
from stridefuzz.backends.aie.problems import KernelFailed, Problem, Unreadable
from stridefuzz.backends.aie.simulator.array import Array
from stridefuzz.backends.aie.simulator.cores import Kernel
from stridefuzz.backends.aie.simulator.memory import Accessor, Kept, Memories
from stridefuzz.backends.aie.simulator.ordering import Ordering, is_plainly_ordered
from stridefuzz.backends.aie.simulator.pace import Pace
from stridefuzz.backends.aie.simulator.scheduler import Scheduler
from stridefuzz.backends.aie.simulator.stalls import deadlock, short_transfers
from stridefuzz.backends.aie.steps import (
    Await,
    Configure,
    ControlCore,
    ResetChannel,
    Rewrite,
    SetLock,
    Start,
    WriteWord,
)
from stridefuzz.oracles.case import data
from stridefuzz.oracles.case.errors import BadInput, Untested
from stridefuzz.oracles.case.exchange import Kind


class Simulation(Struct):
    problems: list[Problem]
    memories: Memories
    #: False if a kernel cut the run short.
    has_ended: bool


def poison_of(seed: int, variant: int = 0) -> Callable[[int], bytes]:
    # The slot is beyond those of a case's own buffers.
    return lambda size: data.poison(seed, 64, size, variant).tobytes()


def simulate(
    design: Design,
    arguments: Sequence[bytes],
    poison: Callable[[int], bytes],
    order: int = 0,
    kernels: Mapping[str, Kernel] | None = None,
) -> Simulation:
    """Runs a lowered design that keeps the rules. `poison` gives that many bytes for memory that nothing wrote."""
    for name, line in design.called.items():
        if name not in (kernels or {}):
            advice = "give it one with --kernel or sf.AIE(..., kernels=...), or pass --stub"
            raise BadInput(f"{design.source}:{line}: @{name} has no body; {advice}")
    kept: Kept = {}
    result = _run(design, arguments, poison, order, kernels or {}, kept)
    for phase in design.later:
        if not result.has_ended or any(problem.kind == Kind.HANG for problem in result.problems):
            break
        result.memories.save(kept)
        earlier, arguments = result, [result.memories.places[buffer].content for buffer in design.arguments]
        result = _run(phase, arguments, poison, order, kernels or {}, kept)
        result.problems = list(dict.fromkeys(earlier.problems + result.problems))
    unwritten = [problem for problem in result.problems if problem.kind == Kind.UNINITIALISED]
    if unwritten and any(isinstance(step, ControlCore) for step in design.sequence or ()):
        for problem in unwritten:
            design.note(f"{problem.text}; a design that restarts a core may count on what was there", problem.line)
            result.problems.remove(problem)
    return result


def _run(
    design: Design,
    arguments: Sequence[bytes],
    poison: Callable[[int], bytes],
    order: int,
    kernels: Mapping[str, Kernel],
    kept: Kept,
) -> Simulation:
    # A core's arithmetic wraps and overflows in silence.
    with np.errstate(all="ignore"):
        try:
            array = Array(design, arguments, poison)
            if kept:
                array.memories.restore(kept)
            scheduler = Scheduler(array, order, kernels)
            stalls = _Host(scheduler).run()
        except KernelFailed:
            stalls = None
        except Unreadable as error:
            raise error.at(design.source) from None
    if stalls and array.assumption and array.problems:
        stalls = []
    elif stalls and array.assumption:
        raise Untested(f"{design.source}: no verdict, since {array.assumption}. If that is right: {stalls[0].text}")
    for agent in scheduler.channels.values():
        if agent.stream and agent.inlet and agent.descriptor and agent.moved:
            agent.land_partial()
    result = Simulation([*array.problems.values(), *(stalls or ())], array.memories, stalls is not None)
    scheduler.dismantle()
    return result


class _Host:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler, self._array, self._design = scheduler, scheduler.array, scheduler.array.design
        self._pace = Pace(scheduler)
        self._ordering = None if is_plainly_ordered(self._design) else Ordering(scheduler, self._pace)

    def run(self) -> list[Problem]:
        """The deadlock or the short transfers that the sequence ends in."""
        design, pace, ordering = self._design, self._pace, self._ordering
        for step in design.sequence or ():
            if isinstance(step, Configure):
                if ordering:
                    ordering.configure(step.task)
            elif isinstance(step, Start):
                agent = self._scheduler.channels[design.channel(step.task.channel, step.line)]
                pace.driven[agent] = None
                if not ordering or ordering.admits(agent, step):
                    agent.push(step.task)
            elif isinstance(step, Await):
                agent = self._scheduler.channels[design.channel(step.channel, step.line)]
                if not agent.tokens and not pace.wait(lambda: agent.tokens > 0, agent, step.line):  # noqa: B023
                    return [deadlock(self._scheduler, agent, step.line)]
                agent.tokens -= 1
            elif isinstance(step, Rewrite) and ordering:
                ordering.rewrite(step)
            else:
                self._reach_in(step)
        if ordering:
            ordering.end()
        return list(short_transfers(self._scheduler)) if pace.drain() else []

    def _reach_in(self, step: Step) -> None:
        """Cores start long before the sequence, so a step that depends on their state finds them at rest."""
        if isinstance(step, WriteWord):
            self._write(step)
        elif isinstance(step, SetLock):
            self._pace.rest()
            self._array.set_lock(step.lock, step.value, step.line)
        elif isinstance(step, ResetChannel):
            self._pace.rest()
            self._scheduler.channels[step.channel].reset(step.line)
        elif isinstance(step, ControlCore):
            self._pace.rest()
            for core in self._scheduler.cores:
                if core.tile == step.tile:
                    core.control(step)

    def _write(self, step: WriteWord) -> None:
        memories, value = self._array.memories, step.value & step.mask
        place, offset = memories.places[step.buffer], step.index * WORD
        if step.mask != ALL_BITS:
            self._pace.rest()
            start = place.start + offset
            value |= int.from_bytes(place.data[start : start + WORD], "little") & ~step.mask
        memories.write(place, offset, value.to_bytes(WORD, "little"), Accessor("the host", step.line))
