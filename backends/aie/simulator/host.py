"""The host, whose sequence drives a run.

It goes on only when the array has come to rest. That state does not depend on the order in which agents step,
and whatever is unfinished in it would be unfinished on the hardware too, however slow the host were.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from msgspec import Struct

from stridefuzz.backends.aie.design import Await, Configure, Design, LockUse, SetLock, Start, Task, WriteWord
from stridefuzz.backends.aie.hardware import QUEUE_DEPTH, SHIM, WORD
from stridefuzz.backends.aie.problems import KernelFailed, Problem, Unreadable
from stridefuzz.backends.aie.simulator.array import Array
from stridefuzz.backends.aie.simulator.channels import ChannelAgent
from stridefuzz.backends.aie.simulator.cores import Kernel
from stridefuzz.backends.aie.simulator.memory import Accessor, Memories
from stridefuzz.backends.aie.simulator.scheduler import Scheduler
from stridefuzz.backends.aie.simulator.stalls import deadlock, short_transfers
from stridefuzz.oracles.case import data
from stridefuzz.oracles.case.errors import BadInput, Untested
from stridefuzz.oracles.case.exchange import Kind

# An array with free-running agents never comes to rest. It counts as resting after so many spells of turns in
# which no word passed a shim tile: briefly where nothing hangs on the answer, at length where a verdict does.
_SPELL = 1024
_BRIEFLY, _AT_LENGTH = 4, 2048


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
    for name, line in design.calls.items():
        if name not in (kernels or {}):
            raise BadInput(f"{design.source}:{line}: @{name} has no body; give it one with sf.AIE(..., kernels=...)")
    # A core's arithmetic wraps and overflows in silence.
    with np.errstate(all="ignore"):
        try:
            array = Array(design, arguments, poison)
            scheduler = Scheduler(array, order, kernels or {})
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
        if agent.inlet and agent.moved:
            agent.land_partial()
    result = Simulation([*array.problems.values(), *(stalls or ())], array.memories, stalls is not None)
    scheduler.dismantle()
    return result


class _Host:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler, self._array, self._design = scheduler, scheduler.array, scheduler.array.design
        self._driven: dict[ChannelAgent, None] = {}

    def run(self) -> list[Problem]:
        """The deadlock or the short transfers that the sequence ends in."""
        array, design = self._array, self._design
        for step in design.sequence or ():
            if isinstance(step, Configure):
                self._configure(step.task)
            elif isinstance(step, Start):
                self._start(step)
            elif isinstance(step, Await):
                agent = self._scheduler.channels[design.channel(step.channel, step.line)]
                if not self._wait(lambda: agent.tokens > 0, step.line):  # noqa: B023
                    return [deadlock(self._scheduler, agent, step.line)]
                agent.tokens -= 1
            elif isinstance(step, SetLock):
                self._rest(_BRIEFLY)
                array.release(LockUse(step.lock, step.value - array.locks[step.lock].value), step.line)
            elif isinstance(step, WriteWord):
                word = (step.value % (1 << 32)).to_bytes(WORD, "little")
                place = array.memories.places[step.buffer]
                array.memories.write(place, step.index * WORD, word, Accessor("the host", step.line))
        self._wait(lambda: not any(map(self._has_work, self._driven)), 0)
        return list(short_transfers(self._scheduler)) if self._rest(_BRIEFLY) else []

    def _configure(self, task: Task) -> None:
        tile = self._design.channel(task.channel, task.line).tile
        for descriptor in task.descriptors:
            if descriptor.id is None:
                continue
            for agent in self._driven:
                if agent.channel.tile == tile and not self._wait(lambda: not _user(agent, descriptor.id), task.line):  # noqa: B023
                    user = _user(agent, descriptor.id)
                    assert user
                    text = f"descriptor {descriptor.id} of {tile} is rewritten while line {user.line} still needs it"
                    self._array.report(Problem(Kind.CLOBBER, text, descriptor.line))

    def _start(self, start: Start) -> None:
        agent = self._scheduler.channels[self._design.channel(start.task.channel, start.line)]
        self._driven[agent] = None
        if self._wait(lambda: len(agent.queue) < QUEUE_DEPTH, start.line):
            agent.push(start.task)
        else:
            text = f"the transfer is dropped, since {agent} still has {QUEUE_DEPTH} in its queue"
            self._array.report(Problem(Kind.UNWRITTEN, text, start.line))

    def _has_work(self, agent: ChannelAgent) -> bool:
        task = agent.task or (agent.queue[0] if agent.queue else None)
        return bool(task and task.loop_to is None and self._design.device.rows[agent.channel.tile.row] is SHIM)

    def _wait(self, is_done: Callable[[], bool], line: int) -> bool:
        """Runs the array until `is_done`. False if it comes to rest first."""
        still = 0
        while not is_done():
            before = self._traffic()
            if self._rest(_BRIEFLY):
                return is_done()
            still = still + _BRIEFLY if self._traffic() == before else 0
            if still > _AT_LENGTH:
                raise BadInput(
                    f"{self._design.source}{f':{line}' if line else ''}: the host still waits after "
                    f"{_AT_LENGTH * _SPELL:,} steps in which no word passed a shim tile, which is the limit"
                )
        return True

    def _rest(self, patience: int) -> bool:
        """True if the array has come to rest, False if it goes on without the host."""
        traffic, still = -1, 0
        while not self._scheduler.step(_SPELL):
            before, traffic = traffic, self._traffic()
            still = still + 1 if traffic == before else 0
            if still >= patience:
                return False
        return True

    def _traffic(self) -> int:
        return sum([agent.position + agent.moved for agent in self._driven if self._has_work(agent)])


def _user(agent: ChannelAgent, number: int | None) -> Task | None:
    """A task of the channel that has yet to load the descriptor with that id."""
    for task in agent.queue:
        if any(descriptor.id == number for descriptor in task.descriptors):
            return task
    if running := agent.task:
        is_last_run = running.loop_to is None and agent.begun > (running.runs - 1) * len(running.descriptors)
        to_load = running.descriptors[(agent.begun - 1) % len(running.descriptors) + 1 if is_last_run else 0 :]
        if any(descriptor.id == number for descriptor in to_load):
            return running
    return None
