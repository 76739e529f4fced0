"""The array: its agents, and the order in which they step."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import cycle
from typing import Any

from stridefuzz.backends.aie.design import Descriptor, Design, LockUse
from stridefuzz.backends.aie.hardware import MOST_LOCK_VALUE, Channel
from stridefuzz.backends.aie.problems import Problem
from stridefuzz.backends.aie.simulator.channels import ChannelAgent
from stridefuzz.backends.aie.simulator.cores import CoreAgent
from stridefuzz.backends.aie.simulator.memory import Memories
from stridefuzz.backends.aie.simulator.signals import Agent, LockState, Stream
from stridefuzz.oracles.case.exchange import Kind

#: Runs an external function for a core, on the values of its arguments, and gives its results.
Kernel = Callable[[CoreAgent, list[Any], int], Sequence[Any]]

# Prime, so that the dice do not fall into step with a design's own period.
_DICE = 31


class Array:
    def __init__(
        self,
        design: Design,
        arguments: Sequence[bytes],
        poison: Callable[[int], bytes],
        order: int,
        kernels: Mapping[str, Kernel],
    ) -> None:
        """`order` 0 steps agents in turn; any other number shuffles them in a way of its own."""
        self.design, self.kernels = design, kernels
        self.problems: dict[tuple[Kind, int], Problem] = {}
        #: Why a deadlock in this run would prove nothing.
        self.doubt = ""
        self.ready: list[Agent] = []
        self._dice = cycle([hash((order, turn)) >> 8 for turn in range(_DICE)] if order else [0])
        self._iterations: dict[Descriptor, int] = {}
        self.memories = Memories(design, arguments, poison, self.report)
        self.locks = {lock: LockState(lock) for lock in design.locks}
        self.channels: dict[Channel, ChannelAgent] = {}
        for flow in design.flows:
            outlets, receiver = self.channel(flow.source).outlets, self.channel(flow.target)
            if flow.packet not in outlets:
                outlets[flow.packet] = Stream(flow.source, self.ready)
            receiver.inlet = receiver.inlet or outlets[flow.packet].connect(flow.target)
        for task in design.tasks:
            self.channel(design.channel(task.channel, task.line)).push(task)
        # On the hardware every channel has asked for its first lock before any has moved a word.
        starting = self.ready[:]
        self.ready.clear()
        for agent in starting:
            next(agent.steps).append(agent)
        self.cores = [CoreAgent(core, self) for core in design.cores]
        self.ready += self.cores

    def channel(self, channel: Channel) -> ChannelAgent:
        agent = self.channels.get(channel)
        if agent is None:
            agent = self.channels[channel] = ChannelAgent(channel, self)
        return agent

    def report(self, problem: Problem) -> None:
        """Keeps the first problem of each kind on each line."""
        self.problems.setdefault((problem.kind, problem.line), problem)

    def step(self, steps: int) -> bool:
        """Gives at most `steps` turns. True if no agent can move any more."""
        ready, dice = self.ready, self._dice
        ended: list[Agent] = []
        for _ in range(steps):
            if not ready:
                break
            agent = ready.pop(next(dice) % len(ready))
            next(agent.steps, ended).append(agent)
        return not ready

    def acquire(self, agent: Agent, use: LockUse, line: int) -> Iterator[list[Agent]]:
        lock = self.locks[use.lock]
        if not lock.grants(use):
            agent.wanted, agent.line = use, line
            yield lock.waiters
        if use.exact and use.value:
            self._doubt("Acquire is taken to leave the lock's value as it is, which is not settled", line)

    def release(self, use: LockUse, line: int) -> None:
        lock = self.locks[use.lock]
        lock.value += use.value
        if lock.value > MOST_LOCK_VALUE:
            self._doubt(f"{use.lock.name} is taken to count on beyond {MOST_LOCK_VALUE}, which is not settled", line)
        if lock.waiters:
            lock.serve(self.ready)

    def _doubt(self, text: str, line: int) -> None:
        if not self.doubt:
            self.doubt = text
            self.design.note(text, line)

    def dismantle(self) -> None:
        """Cuts the cycles among the agents, so that they are freed at once."""
        for agent in (*self.channels.values(), *self.cores):
            if isinstance(agent, ChannelAgent) and agent.inlet:
                agent.inlet.stream.inlets.clear()
            agent.__dict__.clear()
        self.__dict__.clear()

    def next_iteration(self, descriptor: Descriptor) -> int:
        """How many elements further on this run of the descriptor starts."""
        assert descriptor.iteration
        size, stride, current = descriptor.iteration
        runs = self._iterations.get(descriptor, 0)
        self._iterations[descriptor] = runs + 1
        return (current + runs) % size * stride
