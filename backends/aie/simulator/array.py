"""What the channels and the cores of a run share: memory, locks, and the problems that they meet."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from stridefuzz.backends.aie.design import Descriptor, Design, Lock, LockUse
from stridefuzz.backends.aie.hardware import MOST_LOCK_VALUE
from stridefuzz.backends.aie.problems import Problem
from stridefuzz.backends.aie.simulator.memory import Memories
from stridefuzz.backends.aie.simulator.signals import Agent, Cascade, LockState
from stridefuzz.oracles.case.exchange import Kind


class Array:
    def __init__(self, design: Design, arguments: Sequence[bytes], poison: Callable[[int], bytes]) -> None:
        self.design = design
        self.problems: dict[tuple[Kind, int, str], Problem] = {}
        #: An unsettled rule that this run has relied on, so that a deadlock in it would prove nothing.
        self.assumption = ""
        self.ready: list[Agent] = []
        #: What each core has yet to take from its cascade.
        self.cascades = {target: Cascade() for target in design.cascades.values()}
        self._iterations: dict[Descriptor, int] = {}
        self.memories = Memories(design, arguments, poison, self.report)
        self.locks = {lock: LockState(lock.initial, []) for lock in design.locks}

    def report(self, problem: Problem) -> None:
        """Keeps the first problem of each kind on each line, and at each site of a kernel."""
        self.problems.setdefault((problem.kind, problem.line, problem.site or problem.where), problem)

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
            self._assume("Acquire is taken to leave the lock's value as it is, which is not settled", line)

    def release(self, use: LockUse, line: int) -> None:
        """Serves the lock's waiters in turn, and at once.

        Many designs let several channels draw on one lock, and count on none being fast enough to take two turns.
        """
        lock = self.locks[use.lock]
        lock.value += use.value
        if lock.value > MOST_LOCK_VALUE:
            self._assume(f"{use.lock.name} is taken to count on beyond {MOST_LOCK_VALUE}, which is not settled", line)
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

    def set_lock(self, lock: Lock, value: int, line: int) -> None:
        self.release(LockUse(lock, value - self.locks[lock].value), line)

    def forget(self, agent: Agent) -> None:
        """For an agent that is reset."""
        if agent.wanted:
            self.locks[agent.wanted.lock].waiters.remove(agent)
        elif agent in self.ready:
            self.ready.remove(agent)
        agent.wanted = None

    def _assume(self, text: str, line: int) -> None:
        if not self.assumption:
            self.assumption = text
            self.design.note(text, line)

    def next_iteration(self, descriptor: Descriptor) -> int:
        """How many elements further on this run of the descriptor starts."""
        assert descriptor.iteration
        size, stride, current = descriptor.iteration
        runs = self._iterations.get(descriptor, 0)
        self._iterations[descriptor] = runs + 1
        return (current + runs) % size * stride
