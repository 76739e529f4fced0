"""The array: its agents, and the order in which they step."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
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


class _Channels(dict[Channel, ChannelAgent]):
    """Makes a channel's agent when it is first asked for."""

    def __init__(self, array: "Array") -> None:
        self.array = array

    def __missing__(self, channel: Channel) -> ChannelAgent:
        agent = self[channel] = ChannelAgent(channel, self.array)
        return agent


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
        self.problems: dict[tuple[Kind, int, str], Problem] = {}
        #: Why a deadlock in this run would prove nothing.
        self.doubt = ""
        self.ready: list[Agent] = []
        self._dice = cycle([hash((order, turn)) >> 8 for turn in range(_DICE)] if order else [0])
        self._iterations: dict[Descriptor, int] = {}
        self.memories = Memories(design, arguments, poison, self.report)
        self.locks = {lock: LockState(lock.initial) for lock in design.locks}
        self.channels = _Channels(self)
        for flow in design.flows:
            outlets, receiver = self.channels[flow.source].outlets, self.channels[flow.target]
            if flow.packet not in outlets:
                outlets[flow.packet] = Stream(flow.source, self.ready)
            receiver.inlet = receiver.inlet or outlets[flow.packet].connect(flow.target)
        for task in design.tasks:
            self.channels[design.channel(task.channel, task.line)].push(task)
        # On the hardware every channel has asked for its first lock before any has moved a word.
        starting = self.ready[:]
        self.ready.clear()
        for agent in starting:
            next(agent.steps).append(agent)
        self.cores = [CoreAgent(core, self) for core in design.cores]
        self.ready += self.cores

    def report(self, problem: Problem) -> None:
        """Keeps the first problem of each kind on each line, and at each site of a kernel."""
        self.problems.setdefault((problem.kind, problem.line, problem.site or problem.where), problem)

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

    def acquire(self, agent: Agent, use: LockUse, line: int) -> Iterable[list[Agent]]:
        """Gives what the agent must yield at once."""
        lock = self.locks[use.lock]
        if use.exact:
            return self._acquire_exactly(agent, use, line)
        if lock.value >= use.value:
            lock.value -= use.value
            return ()
        agent.wanted, agent.line = use, line
        return (lock.waiters,)

    def _acquire_exactly(self, agent: Agent, use: LockUse, line: int) -> Iterator[list[Agent]]:
        lock = self.locks[use.lock]
        if lock.value != use.value:
            agent.wanted, agent.line = use, line
            yield lock.waiters
        if use.value:
            self._doubt("Acquire is taken to leave the lock's value as it is, which is not settled", line)

    def release(self, use: LockUse, line: int) -> None:
        """Serves the lock's waiters in turn, and at once.

        Many designs let several channels draw on one lock, and count on none being fast enough to take two turns.
        """
        lock = self.locks[use.lock]
        lock.value += use.value
        if lock.value > MOST_LOCK_VALUE:
            self._doubt(f"{use.lock.name} is taken to count on beyond {MOST_LOCK_VALUE}, which is not settled", line)
        if waiters := lock.waiters:
            lock.waiters = []
            for agent in waiters:
                wanted: LockUse = agent.wanted  # type: ignore[assignment]
                if lock.value == wanted.value if wanted.exact else lock.value >= wanted.value:
                    lock.value -= 0 if wanted.exact else wanted.value
                    agent.wanted = None
                    self.ready.append(agent)
                else:
                    lock.waiters.append(agent)

    def _doubt(self, text: str, line: int) -> None:
        if not self.doubt:
            self.doubt = text
            self.design.note(text, line)

    def dismantle(self) -> None:
        """Cuts the cycles among the agents, so that they are freed at once."""
        for agent in self.channels.values():
            agent.dismantle()
        for core in self.cores:
            del core.steps
        self.__dict__.clear()

    def next_iteration(self, descriptor: Descriptor) -> int:
        """How many elements further on this run of the descriptor starts."""
        assert descriptor.iteration
        size, stride, current = descriptor.iteration
        runs = self._iterations.get(descriptor, 0)
        self._iterations[descriptor] = runs + 1
        return (current + runs) % size * stride
