"""The far side of a cluster: one Dask task holds one slot, and keeps its workers for as long as it runs.

Calls and answers pass through two Dask queues. Each side hears from the other about once a second,
so either notices when the other has gone.
"""

# mypy: allow-untyped-calls

import pickle
import queue
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from importlib.metadata import version
from time import monotonic
from typing import Any

from distributed import Queue, get_client, get_worker

from stridefuzz.targets.names import TargetSpec
from stridefuzz.worker.client import Launch, Worker

#: After this many seconds without a word, the other side is taken for dead.
SILENCE = 30.0
_HEARTBEAT = 0.5


@dataclass
class Hello:
    release: str
    #: The Dask worker's address, and its `monotonic` clock.
    address: str
    clock: float


@dataclass
class MethodCall:
    """Of a method of the slot's first or second `Worker`."""

    worker: int
    method: str
    arguments: tuple = ()
    keywords: tuple[tuple[str, Any], ...] = ()


@dataclass
class Answer:
    value: Any = None
    #: An exception in parts, since pickle would call its constructor with other arguments.
    raised: tuple[type[BaseException], tuple, dict] | None = None

    def result(self) -> Any:
        if self.raised is None:
            return self.value
        kind, arguments, attributes = self.raised
        error = kind.__new__(kind, *arguments)
        vars(error).update(attributes)
        raise error


#: From the slot: the call is still running. To the slot: go on waiting for it, or leave.
BUSY, WAIT, LEAVE = "busy", "wait", "leave"


class SlotChannel:
    def __init__(self, client: Any, incoming: str, outgoing: str) -> None:
        self._incoming, self._outgoing = Queue(incoming, client), Queue(outgoing, client)
        self._received: queue.SimpleQueue[object] = queue.SimpleQueue()
        # A thread does the waiting, since the scheduler logs a traceback for each wait that times out.
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def send(self, message: object) -> None:
        self._outgoing.put(pickle.dumps(message))

    def receive(self, seconds: float) -> Any:
        """None if nothing has come."""
        try:
            message = self._received.get(timeout=seconds)
        except queue.Empty:
            return None
        if isinstance(message, BaseException):
            raise ConnectionError from message
        return message

    def stop_reading(self) -> None:
        if self._reader.is_alive():
            self._incoming.put(pickle.dumps(LEAVE))
            self._reader.join(_HEARTBEAT)

    def close(self) -> None:
        self.stop_reading()
        self._incoming.close()
        self._outgoing.close()

    def _read(self) -> None:
        message: object = None
        while message != LEAVE and not isinstance(message, BaseException):
            try:
                message = pickle.loads(self._incoming.get())
            except BaseException as error:
                message = error
            self._received.put(message)


def hold_slot(name: str, spec: TargetSpec, python: str | None, timeout: float | None) -> None:
    channel = SlotChannel(get_client(), f"{name}-calls", f"{name}-answers")
    launch = Launch(spec, python or sys.executable, timeout, threading.Event())
    with Worker(launch) as first, Worker(launch) as second, ThreadPoolExecutor(1) as pool:
        try:
            channel.send(Hello(version("stridefuzz"), get_worker().address, monotonic()))
            running: Future[Answer] = Future()
            while (message := channel.receive(SILENCE)) not in (None, LEAVE):
                if isinstance(message, MethodCall):
                    running = pool.submit(_answer, (first, second)[message.worker], message)
                channel.send(running.result() if wait([running], _HEARTBEAT).done else BUSY)
        finally:
            launch.interrupted.set()
    channel.close()


def _answer(worker: Worker, call: MethodCall) -> Answer:
    try:
        member = getattr(worker, call.method)
        return Answer(member(*call.arguments, **dict(call.keywords)) if callable(member) else member)
    except Exception as error:
        return Answer(raised=(type(error), error.args, vars(error)))
