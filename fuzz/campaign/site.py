"""Where a campaign's workers run. This class stands for this machine, and a cluster has its own."""

import os

from stridefuzz.worker.client import Launch, Worker
from stridefuzz.worker.slot import Slot

_MOST_DEFAULT_JOBS = 8
# A backend may keep processes and files for as long as its worker lives.
_MOST_TURNS = 50


def default_jobs() -> int:
    return min(len(os.sched_getaffinity(0)), _MOST_DEFAULT_JOBS)


class Site:
    #: A worker reports this often, in seconds, which bounds the work that its death wastes.
    slice = 0.25

    def __init__(self) -> None:
        self._idle: list[Worker] = []
        self._turns = 0

    def slot(self, launch: Launch) -> Slot:
        if self._idle and self._idle[-1].launch.spec.file == launch.spec.file:
            (worker := self._idle.pop()).turn_to(launch)
            return Slot(worker)
        self.close()
        return Slot(Worker(launch))

    def keep(self, slot: Slot) -> None:
        """Takes a slot whose worker is sound, for the next kernel of the same file."""
        self._turns += 1
        if self._turns % _MOST_TURNS and slot.worker.launch.spec.file:
            self._idle.append(slot.worker)
        else:
            slot.close()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def size(self) -> int:
        """How many lanes to run, unless the user says."""
        return default_jobs()

    def boards(self) -> int:
        """How many workers may hold an exclusive backend at once."""
        return 1
