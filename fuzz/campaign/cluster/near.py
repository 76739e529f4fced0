"""Runs a campaign's workers on a Dask cluster. The lanes, the triage and all files stay on this machine."""

# mypy: allow-untyped-calls

import asyncio
import contextlib
import logging
import secrets
import sys
from collections.abc import Callable, Iterator
from importlib.metadata import version
from math import inf
from time import monotonic
from typing import Any

from distributed import Client, Security, comm
from msgspec.structs import replace

from stridefuzz.campaign.cluster.far import (
    BUSY,
    LEAVE,
    SILENCE,
    WAIT,
    Answer,
    Hello,
    MethodCall,
    SlotChannel,
    hold_slot,
)
from stridefuzz.campaign.site import Site
from stridefuzz.oracles.case.errors import BadInput, Untested
from stridefuzz.worker import messages
from stridefuzz.worker.client import PATIENCE, Launch, Worker
from stridefuzz.worker.process import Stopped
from stridefuzz.worker.slot import Lost, Slot

#: The Dask resource of which a slot takes one, if its target is exclusive.
BOARD = "board"
_CONNECT_SECONDS, _POLL = 10, 1.0
# A cluster may be without workers for this long, while they start or restart.
_EMPTY_SECONDS = 60.0


@contextlib.contextmanager
def connect(address: str) -> Iterator["Cluster"]:
    with contextlib.ExitStack() as stack:
        # Dask logs tracebacks of what comes back as an error of ours anyway.
        logging.disable()
        stack.callback(logging.disable, logging.NOTSET)
        try:
            asyncio.run(_knock(address))
            client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except ValueError as error:
            raise BadInput(f"--cluster {address}: {error}") from None
        except (OSError, RuntimeError, TypeError) as error:
            raise Untested(f"cannot reach the Dask cluster at {address}: {error}") from None
        try:
            yield Cluster(client, address)
        finally:
            with contextlib.suppress(OSError):
                client.close(timeout=2)


async def _knock(address: str) -> None:
    """A `Client` that fails to connect can hold up the end of the process, and print a traceback there."""
    connection = await comm.connect(address, _CONNECT_SECONDS, **Security().get_connection_args("client"))
    await connection.close()


class Cluster(Site):
    # Each report crosses the network twice.
    slice = 1.0

    def __init__(self, client: Any, address: str) -> None:
        super().__init__()
        self.client, self.address = client, address

    def slot(self, launch: Launch) -> Slot:
        return _RemoteSlot(launch, self)

    def keep(self, slot: Slot) -> None:
        slot.close()

    def size(self) -> int:
        with self.reaching():
            with contextlib.suppress(TimeoutError):
                self.client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
            return max(sum(self.client.nthreads().values()), 1)

    def boards(self) -> int:
        with self.reaching():
            workers = self.client.scheduler_info(n_workers=-1)["workers"].values()
        if boards := sum(worker["resources"].get(BOARD, 0) >= 1 for worker in workers):
            return boards
        raise Untested(f"the target needs a device to itself; start a Dask worker for each with --resources {BOARD}=1")

    @contextlib.contextmanager
    def reaching(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if isinstance(error, OSError) or self.client.status != "running":
                raise Untested(f"the Dask cluster at {self.address} has gone; go on with --resume") from None
            raise


class _RemoteSlot(Slot):
    def __init__(self, launch: Launch, cluster: Cluster) -> None:
        self._launch, self._cluster = launch, cluster
        self.worker = _RemoteWorker(launch, self, 0)
        self._task: Any = None
        self._hello: Hello | None = None
        self._is_exclusive = False
        #: What to add to our clock to have the slot's.
        self.clock_offset = 0.0

    def take(self, is_wanted: Callable[[], bool], *, exclusive: bool) -> bool:
        if self._hello and self._is_exclusive == exclusive:
            return True
        self.close()
        if not is_wanted():
            return False
        name, launch, client = f"stridefuzz-{secrets.token_hex(8)}", self._launch, self._cluster.client
        python = None if launch.python == sys.executable else launch.python
        with self._cluster.reaching():
            self._channel = SlotChannel(client, f"{name}-answers", f"{name}-calls")
            resources = {BOARD: 1} if exclusive else None
            self._task = client.submit(hold_slot, name, launch.spec, python, launch.timeout, resources=resources)
            staffed = monotonic()
            while (hello := self._channel.receive(_POLL)) is None:
                if self._task.done():
                    why = self._task.exception() if self._task.status == "error" else "the task was cancelled"
                    raise Untested(f"the cluster cannot run stridefuzz, which each of its machines needs: {why}")
                staffed = monotonic() if client.nthreads() else staffed
                if monotonic() - staffed > _EMPTY_SECONDS:
                    raise Untested(f"the Dask cluster at {self._cluster.address} has no workers")
                if not is_wanted():
                    return False
        self._hello, self._is_exclusive, self.clock_offset = hello, exclusive, hello.clock - monotonic()
        if hello.release != version("stridefuzz"):
            raise Untested(f"{hello.address} has stridefuzz {hello.release}; install {version('stridefuzz')} there")
        return True

    def second_worker(self) -> Worker:
        return _RemoteWorker(self._launch, self, 1)

    def close(self) -> None:
        task, hello, self._task, self._hello = self._task, self._hello, None, None
        if task is None or self._cluster.client.status != "running":
            return
        with contextlib.suppress(Exception):
            # A task that starts only now finds this waiting, so its queues are left open.
            self._channel.send(LEAVE)
            # The scheduler may still hold a wait of a task that died, which swallows one message.
            self._channel.send(LEAVE)
            self._channel.stop_reading()
            if hello:
                task.result(timeout=2 * _POLL)
                self._channel.close()
        with contextlib.suppress(Exception):
            task.cancel()

    @property
    def is_held(self) -> bool:
        return self._hello is not None

    def call(self, call: MethodCall, deadline: float = inf) -> Any:
        if self._hello is None:
            raise Lost
        try:
            with self._cluster.reaching():
                answer = self._exchange(call, self._hello.address, deadline)
        except BaseException:
            self._hello = None
            self.close()
            raise
        return answer.result()

    def _exchange(self, call: MethodCall, address: str, deadline: float) -> Answer:
        self._channel.send(call)
        heard = monotonic()
        while not isinstance(reply := self._channel.receive(_POLL), Answer):
            if self._launch.interrupted.is_set() or monotonic() > deadline + _POLL:
                raise Stopped
            if reply == BUSY:
                self._channel.send(WAIT)
                heard = monotonic()
            # A second greeting is from a task that Dask has started anew, after its worker died.
            elif reply or monotonic() - heard > SILENCE or address not in self._cluster.client.nthreads():
                raise Lost
        return reply


class _RemoteWorker(Worker):
    def __init__(self, launch: Launch, slot: _RemoteSlot, number: int) -> None:
        super().__init__(launch)
        self._slot, self._number = slot, number

    @property
    def opened(self) -> messages.Opened:
        self._opened = self._opened or self._slot.call(MethodCall(self._number, "opened"))
        return self._opened

    def close(self) -> None:
        if self._slot.is_held:
            self._slot.call(MethodCall(self._number, "close"))

    def ask(self, request: messages.Message, *, patience: float = 1, deadline: float = inf) -> Any:
        if isinstance(request, messages.Fuzz):
            request = replace(request, deadline=request.deadline + self._slot.clock_offset)
        return self._forward("ask", request, patience, deadline)

    def check(self, request: messages.Check, *, patience: float = PATIENCE, deadline: float = inf) -> messages.Checked:
        return self._forward("check", request, patience, deadline)

    def _forward(self, method: str, argument: object, patience: float, deadline: float) -> Any:
        keywords = (("patience", patience), ("deadline", deadline + self._slot.clock_offset))
        return self._slot.call(MethodCall(self._number, method, (argument,), keywords), deadline)
