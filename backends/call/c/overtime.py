"""Tells a kernel that hangs from one that is only slow with access checks.

When a checked call runs out of time, it waits in the signal handler while the user's own build makes the same call on
copies of the buffers. If that returns in time, the checked call goes on. It is never started again, since threads of
its own may still be running.
"""

import ctypes
import time
import weakref
from collections.abc import Callable

from stridefuzz.backends import watchdog
from stridefuzz.backends.call.c.checks.library import Checks, checks
from stridefuzz.backends.memory.host import GUARD, Arena
from stridefuzz.backends.memory.incidents import record_incident
from stridefuzz.backends.memory.runtime import records, runtime
from stridefuzz.oracles.case.buffer import PAGE
from stridefuzz.oracles.case.errors import Untested
from stridefuzz.oracles.case.exchange import Access, Incident, Kind

#: Puts some bytes in guarded memory, aligned as the given address is, and returns their address there.
PlaceCopy = Callable[[int, bytes], int]
#: Gives the entry and the argument that call the user's own build on copies of the buffers.
PlainCall = Callable[[PlaceCopy], tuple[int, bytes]]

# Checks slow a vectorised loop by some hundreds of times, and layers of C++ templates by more.
_MOST_SLOWDOWN = 10_000
# Once a kernel has hung, the user's own build is asked this early, so that each hang takes one time limit and not two.
_MICROSECONDS_AFTER_A_HANG = 50_000
# A call that has used the processor for less than this share of its overtime is not slow, but blocked.
_BUSY = 0.02

_Callback = ctypes.CFUNCTYPE(ctypes.c_int)


def is_hang(event: Access | Incident) -> bool:
    return isinstance(event, Incident) and event.kind == Kind.HANG


class Overtime:
    def __init__(self, symbol: str) -> None:
        self._symbol = symbol
        self._callback = _Callback(self._answer)
        self._error: Exception | None = None
        self._address = ctypes.cast(self._callback, ctypes.c_void_p).value
        self._call_number = ctypes.c_int64.in_dll(runtime(), "sf_calls")
        self._has_hung = False
        #: The number of the latest call that got overtime, and the clock and processor times at which it did.
        self._granted = 0, 0.0, 0.0

    def expect(self, plain_call: PlainCall, its_checks: Checks | None = None) -> None:
        """Comes just before a checked call. It holds for repeats of that call too, while the caller keeps it."""
        self._checks = its_checks or checks()
        self._plain_call, self._checks.grant_overtime.value = weakref.proxy(plain_call), self._address
        if self._has_hung:
            runtime().sf_alarm(_MICROSECONDS_AFTER_A_HANG)

    def settle(self, events: list[Access | Incident]) -> list[Access | Incident]:
        """The events of the latest call, with a hang only if it is one."""
        if error := self._error:
            self._error = None
            raise error
        if self._has_hung:
            runtime().sf_alarm(0)
        if not any(map(is_hang, events)):
            return events
        call, clock, processor = self._granted
        seconds = time.monotonic() - clock
        busy = self._checks.machine.processor_seconds() - processor
        is_slow = call == self._call_number.value and busy > _BUSY * seconds
        if not (is_slow or self._checks.is_unsafe()):
            self._has_hung = True
            return events
        if others := [event for event in events if not is_hang(event)]:
            return others
        raise Untested(
            f"{self._symbol} returns in time when built with your flags, but not in {seconds:.1f} s more when built "
            "unoptimised with access checks. An optimiser may have dropped an endless loop; if not, raise --timeout"
        )

    def _answer(self) -> bool:
        """An exception cannot pass through the native code that asks."""
        try:
            return self._is_granted()
        except Exception as error:
            self._error = error
            return False

    def _is_granted(self) -> bool:
        call = self._call_number.value
        if self._granted[0] == call or self._checks.is_unsafe():
            return False
        arenas: list[Arena] = []

        def copy(address: int, content: bytes) -> int:
            start = address % PAGE
            arenas.append(arena := Arena((start + len(content)) // PAGE * PAGE + PAGE))
            arena.map[GUARD + start : GUARD + start + len(content)] = content
            return arena.address + start

        entry, argument = self._plain_call(copy)
        watchdog.restart()
        started = time.monotonic()
        logged = runtime().sf_call(entry, argument)
        if any(is_hang(record_incident(record)) for record in records(logged)):
            return False
        watchdog.restart(_MOST_SLOWDOWN * (time.monotonic() - started))
        self._granted = call, time.monotonic(), self._checks.machine.processor_seconds()
        return True
