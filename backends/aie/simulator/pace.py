"""Lets the array run while the host waits."""

from collections.abc import Callable

from stridefuzz.backends.aie.hardware import SHIM
from stridefuzz.backends.aie.simulator.channels import ChannelAgent
from stridefuzz.backends.aie.simulator.scheduler import Scheduler
from stridefuzz.backends.aie.simulator.stalls import Waiter, blockers
from stridefuzz.oracles.case.errors import BadInput

# An array with free-running agents never comes to rest. It counts as resting after so many spells of turns in
# which no word passed a shim tile: briefly where nothing hangs on the answer, at length where a verdict does.
_SPELL = 1024
_BRIEFLY, _A_WHILE, _AT_LENGTH = 4, 64, 2048


class Pace:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler, self._design = scheduler, scheduler.array.design
        #: The channels that the host has given a task.
        self.driven: dict[ChannelAgent, None] = {}

    def wait(self, is_done: Callable[[], bool], awaited: ChannelAgent | None, line: int) -> bool:
        """Runs the array until `is_done`. False if it comes to rest first.

        A lagging channel catches up only if `awaited` depends on it, or if nothing else is left to do.
        """
        still = 0
        while not is_done():
            before, is_at_rest = self._traffic(), self.rest()
            if is_done():
                break
            if awaited and self._hurry(awaited):
                continue
            if (is_at_rest or still > _A_WHILE) and self._hurry_all():
                continue
            if is_at_rest:
                return False
            still = still + _BRIEFLY if self._traffic() == before else 0
            if still > _AT_LENGTH:
                raise BadInput(
                    f"{self._design.source}{f':{line}' if line else ''}: the host still waits after "
                    f"{_AT_LENGTH * _SPELL:,} steps in which no word passed a shim tile, which is the limit"
                )
        return True

    def can_reach(self, is_done: Callable[[], bool], agent: ChannelAgent) -> bool:
        """Like `wait`, but leaves alone the channels on which `agent` does not depend."""
        self.rest()
        while not is_done() and self._hurry(agent):
            self.rest()
        return is_done()

    def drain(self) -> bool:
        """Runs the host's transfers as far as they go. True if the array is then at rest."""
        for agent in self.driven:
            agent.lags = False
        self._hurry_all()
        self.wait(lambda: not any(map(self._has_work, self.driven)), None, 0)
        return self.rest()

    def rest(self) -> bool:
        """True if the array has come to rest, False if it goes on without the host."""
        traffic, still = -1, 0
        while not self._scheduler.step(_SPELL):
            before, traffic = traffic, self._traffic()
            still = still + 1 if traffic == before else 0
            if still >= _BRIEFLY:
                return False
        return True

    def _hurry(self, awaited: ChannelAgent) -> bool:
        """Follows the waits from `awaited` to the nearest channel that lags, if there is one, and lets it go on."""
        involved: list[Waiter] = [awaited]
        for agent in involved:
            if isinstance(agent, ChannelAgent) and agent.is_lagging:
                agent.catch_up()
                return True
            involved += [other for other in blockers(self._scheduler, agent) if other not in involved]
        return False

    def _hurry_all(self) -> bool:
        lagging = [agent for agent in self.driven if agent.is_lagging]
        for agent in lagging:
            agent.catch_up()
        return bool(lagging)

    def _has_work(self, agent: ChannelAgent) -> bool:
        task = agent.task or (agent.queue[0] if agent.queue else None)
        return bool(task and task.loop_to is None and self._design.device.rows[agent.channel.tile.row] is SHIM)

    def _traffic(self) -> int:
        return sum([agent.position + agent.moved for agent in self.driven if self._has_work(agent)])
