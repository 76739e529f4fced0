"""Where a campaign's workers run. These classes stand for this machine, and `cluster` derives its own."""

import importlib.util
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from stridefuzz.commands.shared.options import default_jobs
from stridefuzz.oracles.case.errors import BadInput, Untested
from stridefuzz.targets.extras import pip_command
from stridefuzz.worker.client import Launch, Worker


class Lost(Exception):
    """A seat has gone, with its workers, through no fault of the case that it was on."""


class Seat:
    """A lane's place: room for one busy worker."""

    def __init__(self, launch: Launch) -> None:
        self.worker = Worker(launch)

    def take(self, is_wanted: Callable[[], bool], *, exclusive: bool) -> bool:
        """Waits until the seat is ours, or gives False once it is not wanted any more."""
        return True

    def second_worker(self) -> Worker:
        """For confirming and shrinking, while the lane's own is idle."""
        return Worker(self.worker.launch)

    def close(self) -> None:
        self.worker.close()


class Site:
    #: A worker reports this often, in seconds, which bounds the work that its death wastes.
    slice = 0.25

    def seat(self, launch: Launch) -> Seat:
        return Seat(launch)

    def size(self) -> int:
        """How many lanes to run, unless the user says."""
        return default_jobs()

    def boards(self) -> int:
        """How many workers may hold an exclusive backend at once."""
        return 1


def open_site(cluster: str | None) -> AbstractContextManager[Site]:
    if cluster is None:
        return nullcontext(Site())
    if not cluster.strip():
        # Dask would start a cluster of its own, with open ports.
        raise BadInput("--cluster needs the address of a Dask scheduler, such as tcp://host:8786")
    if not importlib.util.find_spec("distributed"):
        raise Untested(f"--cluster needs Dask; run: {pip_command('dask')}")
    from stridefuzz.campaign.cluster.near import connect

    return connect(cluster)
