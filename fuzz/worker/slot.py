"""A place to run one worker at a time. This class is for this machine, and a cluster has its own."""

from collections.abc import Callable

from stridefuzz.worker.client import Worker


class Lost(Exception):
    """A slot has gone, with its workers, through no fault of the case that it was on."""


class Slot:
    def __init__(self, worker: Worker) -> None:
        self.worker = worker

    def take(self, is_wanted: Callable[[], bool], *, exclusive: bool) -> bool:
        """Waits until the slot is ours, or gives False once it is not wanted any more."""
        return True

    def second_worker(self) -> Worker:
        """For confirming and shrinking, while the first is idle."""
        return Worker(self.worker.launch)

    def close(self) -> None:
        self.worker.close()
