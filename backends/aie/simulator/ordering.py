"""Finds the steps of the host that count on a transfer having ended, although nothing has waited for it.

The host's transfers lag: each descriptor stops before its last word until something that the host waits for depends
on it. So what is unfinished at a step is what no token, lock or stream orders before that step, and each report has a
schedule that the hardware is free to take. After a report the run goes on as if the missing wait were there.
"""

import numpy as np

from stridefuzz.backends.aie.design import Descriptor, Design, Task
from stridefuzz.backends.aie.hardware import QUEUE_DEPTH, SHIM, WORD, Channel, Tile
from stridefuzz.backends.aie.patterns import walk
from stridefuzz.backends.aie.problems import Problem
from stridefuzz.backends.aie.simulator.channels import ChannelAgent
from stridefuzz.backends.aie.simulator.pace import Pace
from stridefuzz.backends.aie.simulator.scheduler import Scheduler
from stridefuzz.backends.aie.simulator.signals import STREAM_BYTES
from stridefuzz.backends.aie.steps import Await, Configure, Free, Rewrite, Start
from stridefuzz.oracles.case.exchange import Kind

# mlir-aie's hardware tests push many transfers of this size without a wait, where no kernel holds them up.
_QUICK_BYTES = 1024


def is_plainly_ordered(design: Design) -> bool:
    """No channel or descriptor is used twice, each output is awaited, and no argument is both read and written."""
    used: set[object] = set()
    unawaited: set[Channel] = set()
    directions: dict[object, str] = {}
    for step in design.sequence or ():
        if isinstance(step, Await):
            unawaited.discard(design.channel(step.channel, step.line))
        elif isinstance(step, Start):
            channel = design.channel(step.task.channel, step.line)
            if channel in used or design.device.rows[channel.tile.row] is not SHIM:
                return False
            used.add(channel)
            if channel.direction == "S2MM":
                unawaited.add(channel)
        elif isinstance(step, Configure):
            tile, direction, _ = design.channel(step.task.channel, step.task.line)
            for descriptor in step.task.descriptors:
                if (tile, descriptor.id) in used or directions.setdefault(descriptor.buffer, direction) != direction:
                    return False
                used.add((tile, descriptor.id))
        elif not isinstance(step, Free):
            return False
    return not unawaited


class Ordering:
    def __init__(self, scheduler: Scheduler, pace: Pace) -> None:
        self._channels, self._array, self._pace = scheduler.channels, scheduler.array, pace
        self._overflowed: set[ChannelAgent] = set()

    def configure(self, task: Task) -> None:
        tile = self._array.design.channel(task.channel, task.line).tile
        for descriptor in task.descriptors:
            if descriptor.id is not None:
                self._overwrite(tile, descriptor.id, descriptor.line, task)

    def rewrite(self, step: Rewrite) -> None:
        self._overwrite(step.tile, step.id, step.line, None)

    def _overwrite(self, tile: Tile, number: int, line: int, task: Task | None) -> None:
        for agent in [agent for agent in self._channels.values() if agent.channel.tile == tile]:
            users = _users(agent, number)
            if user := next((user for user in users if not (task and _are_alike(user, task))), None):
                text = (
                    f"descriptor {number} of {tile} is rewritten while {agent} may still need it for line "
                    f"{user.line}; nothing has waited for that transfer"
                )
                # What the stream itself has room for is gone before the host's next write.
                is_instant = agent.channel.direction == "MM2S" and sum(map(_bytes, _unfinished(agent))) <= STREAM_BYTES
                if not (self._pace.can_reach(lambda: not _users(agent, number), agent) and is_instant):  # noqa: B023
                    self._report(Kind.CLOBBER, text, line)

    def admits(self, agent: ChannelAgent, start: Start) -> bool:
        """False for a task that no wait could make room for."""
        agent.lags = True
        if agent.channel.direction == "MM2S":
            self._check_source(agent, start)
        # A channel has one task in hand beside those in its queue.
        if len(_unfinished(agent)) <= QUEUE_DEPTH:
            return True
        waiting = _unfinished(agent)
        if not self._pace.wait(lambda: len(_unfinished(agent)) <= QUEUE_DEPTH, agent, start.line):
            text = f"the transfer is dropped, since {agent} still has {QUEUE_DEPTH} in its queue"
            self._array.report(Problem(Kind.UNWRITTEN, text, start.line))
            return False
        if agent not in self._overflowed:
            self._overflowed.add(agent)
            text = (
                f"the queue of {agent} overflows, and this transfer may be dropped: it holds {QUEUE_DEPTH} tasks, and "
                f"nothing has waited for that of line {waiting[0].line}. This hits mlir-aie before its PR 3734 "
                "(September 2026); later versions insert the wait"
            )
            if self._array.design.calls or max(map(_bytes, waiting)) > _QUICK_BYTES:
                self._report(Kind.UNWRITTEN, text, start.line)
            else:
                self._array.design.note(f"unless transfers this short outrun the host, {text}", start.line)
        return True

    def _check_source(self, reader: ChannelAgent, start: Start) -> None:
        """A transfer that can end before `start` does not depend on it, as the output of an update in place would."""
        if any(descriptor.acquire or descriptor.buffer.tile for descriptor in start.task.descriptors):
            return
        for writer, task in self._outputs():
            is_next = _overlap(task, start.task) and self._pace.can_reach(lambda: not _unfinished(reader), reader)
            if is_next and task in _unfinished(writer) and self._can_finish(writer, task):
                name = start.task.descriptors[0].buffer.name
                text = f"{reader} may read {name} before line {task.line} has written it; nothing has waited for that"
                self._report(Kind.RACE, text, start.line, name)

    def _can_finish(self, agent: ChannelAgent, task: Task) -> bool:
        return self._pace.can_reach(lambda: task not in _unfinished(agent), agent)

    def end(self) -> None:
        outputs = self._outputs()
        self._pace.drain()
        for agent, task in outputs:
            if task not in _unfinished(agent):
                name = task.descriptors[0].buffer.name
                text = f"the host may take {name} before {agent} has written it: nothing waits for this transfer"
                self._report(Kind.RACE, text, task.line, name)

    def _outputs(self) -> list[tuple[ChannelAgent, Task]]:
        """The unfinished transfers to the host's memory."""
        receivers = [agent for agent in self._pace.driven if agent.channel.direction == "S2MM"]
        tasks = [(agent, task) for agent in receivers for task in _unfinished(agent)]
        return [(agent, task) for agent, task in tasks if task.loop_to is None and not task.descriptors[0].buffer.tile]

    def _report(self, kind: Kind, text: str, line: int, buffer: str = "") -> None:
        self._array.report(Problem(kind, text, line, buffer, is_about_order=True))


def _unfinished(agent: ChannelAgent) -> list[Task]:
    return [agent.task, *agent.queue] if agent.task else agent.queue[:]


def _bytes(task: Task) -> int:
    return task.runs * sum(descriptor.length * descriptor.width for descriptor in task.descriptors)


def _users(agent: ChannelAgent, number: int) -> list[Task]:
    """The tasks of a channel that have yet to load the descriptor of that id.

    A channel works on its own copy, and takes the first as soon as it is free: mlir-aie's hardware test
    dmabd_task_queue counts on both.
    """
    users = []
    for position, task in enumerate(_unfinished(agent)):
        begun = 0 if position else agent.begun if agent.task else 1
        loaded = max(begun - (task.runs - 1) * len(task.descriptors), 0) if task.loop_to is None else 0
        if any(descriptor.id == number for descriptor in task.descriptors[loaded:]):
            users.append(task)
    return users


def _are_alike(one: Task, other: Task) -> bool:
    """Writing what a descriptor already holds does no harm, unless it counts iterations."""

    def contents(task: Task) -> list[object]:
        return [
            (each.id, each.buffer, each.offset, each.length, each.dims, each.padding, each.packet, each.acquire)
            for each in task.descriptors
        ] + [task.loop_to, *(each.release for each in task.descriptors)]

    counts = any(each.iteration and each.iteration.size > 1 and each.iteration.stride for each in one.descriptors)
    return not counts and contents(one) == contents(other)


def _overlap(one: Task, other: Task) -> bool:
    pairs = [(a, b) for a in one.descriptors for b in other.descriptors if a.buffer is b.buffer]
    return any(np.isin(_words(a, one.runs), _words(b, other.runs), kind="table").any() for a, b in pairs)


def _words(descriptor: Descriptor, runs: int) -> np.ndarray:
    """Those of its buffer that a descriptor of a shim tile touches."""
    width = descriptor.width
    pattern = walk(descriptor.dims, (), descriptor.length, width, SHIM.dims)
    offsets = pattern.offsets if pattern else np.arange(descriptor.length * width // WORD)
    size, stride, current = descriptor.iteration or (1, 0, 0)
    starts = np.unique(descriptor.offset + (current + np.arange(runs)) % size * stride) * width // WORD
    words = (starts[:, None] + offsets).ravel()
    return words[words < descriptor.buffer.type.nbytes // WORD]
