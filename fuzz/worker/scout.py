"""Runs the search of one stretch in a child process, and takes the cases that it finds as they come.

The search may crash, hang or change the kernel's state, and none of that reaches the worker.
"""

import contextlib
import os
import signal
import traceback
import warnings
import weakref
from collections.abc import Iterator, Sequence
from math import log
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from time import monotonic

from stridefuzz.backends import watchdog
from stridefuzz.backends.guide.tracer import News, library
from stridefuzz.draw.guide import Guide, Lead
from stridefuzz.draw.sequence import Shape
from stridefuzz.draw.stretches import Stretch
from stridefuzz.oracles.case.errors import StridefuzzError
from stridefuzz.oracles.case.model import Case
from stridefuzz.worker import messages
from stridefuzz.worker.checker import Checker
from stridefuzz.worker.messages import Drawn, Failed, Kept

# Of the room for guided cases, this share is held back for those that fail.
_FOR_FAILURES = 1 / 8
# In seconds, as they are reckoned.
_MOMENT = 0.0005
_MOST_KEPT = 512
# A search that is silent for this many times its most, and as long as a build may take, is taken to be blocked.
_SLOWEST = 8


class Scout:
    def __init__(
        self, checker: Checker, seed: int, stretch: Stretch, room: range, first: Shape, kept: list[Case] | None
    ) -> None:
        """`first` has the case that the room would start with. With `kept`, it starts from those and keeps some."""
        self.room, self._found, self._kept = room, list[Drawn](), list[Kept]()
        with watchdog.building():
            library()
        self._connection, theirs = Pipe(duplex=False)
        start = first.cases[room.start - first.start], [index for index, _ in first.choices(room.start)]
        with warnings.catch_warnings(action="ignore"):
            child = os.fork()
        if not child:
            self._connection.close()
            _be_child(checker, theirs, _search(checker, seed, stretch, room, start, kept))
        theirs.close()
        self._silence, self._heard = _SLOWEST * stretch.most + checker.target.build_timeout, monotonic()
        self.close = weakref.finalize(self, _end, child, self._connection)

    def wait_for(self, index: int, deadline: float) -> bool:
        """Whether it is known by the deadline what stands at that number."""
        while self.close.alive and len(self._found) <= index - self.room.start:
            if self._connection.poll(max(min(deadline - monotonic(), 1), 0)):
                self._receive()
            elif monotonic() > self._heard + self._silence:
                self.close()
            elif monotonic() >= deadline:
                return False
            watchdog.restart()
        return True

    def shape(self, index: int) -> Shape | None:
        """None if the search has ended with fewer cases."""
        for drawn in self._found[index - self.room.start :][:1]:
            own = drawn.choices[: len(drawn.choices) - len(drawn.case.placements)]
            return Shape(index, [drawn.case], [(choice, choice) for choice in own])
        return None

    def take_kept(self) -> list[Kept]:
        """Once, after it has ended."""
        kept, self._kept = self._kept, []
        return kept

    def _receive(self) -> None:
        try:
            message, self._heard = messages.receive(self._connection), monotonic()
        except (EOFError, OSError):
            message = None
        if isinstance(message, Drawn):
            self._found.append(message)
            return
        self.close()
        if isinstance(message, Failed):
            raise RuntimeError(f"the search for guided cases failed:\n{message.text}")
        self._kept += [message] if message else []


def _end(child: int, connection: Connection) -> None:
    connection.close()
    # The kernel may have waited for every child.
    with contextlib.suppress(ProcessLookupError, ChildProcessError):
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)


def _be_child(checker: Checker, connection: Connection, search: Iterator[messages.Message]) -> None:
    try:
        checker.detach()
        for message in search:
            messages.send(connection, message)
    except (StridefuzzError, OSError):
        # What stands in the way of a search does so for the campaign's own cases too, which tell of it.
        pass
    except Exception:
        messages.send(connection, Failed(traceback.format_exc(), None))
    finally:
        os._exit(0)


def _search(
    checker: Checker, seed: int, stretch: Stretch, room: range, first: tuple[Case, list[int]], kept: list[Case] | None
) -> Iterator[messages.Message]:
    """What is found early must not take all the room, so some of it waits for the end."""
    guide = Guide(checker.target.generator, seed, room.start, stretch, checker.traced)
    starts, waiting, reaching, sent = [first, *_admitted(checker, kept or [], first[0])], list[Lead](), list[Lead](), 0
    has_hung = False
    for lead, news in guide.search(starts):
        share = log(2 + guide.seconds / _MOMENT) / log(2 + stretch.most / _MOMENT)
        if news & (News.EDGE | News.EQUAL):
            reaching.append(lead)
        if news & (News.FAILURE | News.ENDLESS) or (
            news & (News.EDGE | News.EQUAL) and sent < (1 - _FOR_FAILURES) * share * len(room)
        ):
            yield _drawn(lead)
            sent += 1
        elif news & ~News.CLOSER:
            waiting.insert(len(waiting) if news & (News.EDGE | News.EQUAL) else 0, lead)
        if (has_hung := bool(news & News.ENDLESS)) or sent == len(room) - 1:
            break
    # With a place to spare, the worker always comes to the end.
    others = [lead for lead in reversed(waiting) if lead.is_changed or lead.is_steered]
    # A call that was cut short may still hold a lock.
    variations = () if has_hung else guide.variations(len(room) - 1 - sent - len(others))
    for lead in [*others, *variations][: len(room) - 1 - sent]:
        yield _drawn(lead)
    if kept is not None:
        yield Kept(guide.tracer.edges, [lead.written_out() for lead in reaching[-_MOST_KEPT:]])


def _drawn(lead: Lead) -> Drawn:
    return Drawn(lead.written_out(), lead.choices, frozenset())


def _admitted(checker: Checker, kept: Sequence[Case], first: Case) -> Iterator[tuple[Case, list[int]]]:
    for case in kept:
        with contextlib.suppress(StridefuzzError):
            if getattr(case.op, "defines", None) == first.op.defines:
                drawn = checker.admit(case)
                yield drawn.case, drawn.choices[: len(drawn.choices) - (case.data == "ordinary")]
