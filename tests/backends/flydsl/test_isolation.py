"""The forked process that takes the compiler's crashes."""

import os
import time

from stridefuzz.backends.flydsl.isolation import Gap, Isolated
from stridefuzz.oracles.case.exchange import Kind


def compiler(kernel):
    if kernel == "abort":
        os.write(2, b"python: /src/a.cpp:7: void f(): Assertion `rank == 1' failed.\n")
        os.abort()
    while kernel == "hang":
        pass
    if kernel == "wait":
        time.sleep(0.3)
        return "waited"
    return os.getpid() if kernel == "pid" else 1 // kernel


def test_a_crash_is_charged_to_its_own_kernel():
    before, crash, after = Isolated(lambda: compiler, 60).map([1, "abort", -1])
    assert (before, after, crash.kind) == (1, -1, Kind.CRASH)
    assert crash.text.startswith("the compiler died of SIGABRT: Assertion `rank == 1' failed.\n")
    assert crash.text.splitlines()[1] == "during the call of compiler"


def test_a_hang_is_ended_and_waiting_for_the_cpu_is_none():
    hang, waited = Isolated(lambda: compiler, 0.2).map(["hang", "wait"])
    assert (hang.kind, waited) == (Kind.HANG, "waited")


def test_an_exception_is_a_gap_and_no_crash():
    gap, after = Isolated(lambda: compiler, 60).map([0, 1])
    assert isinstance(gap, Gap)
    assert "ZeroDivisionError" in gap.details
    assert after == 1


def test_the_process_is_kept_for_a_while_and_then_replaced():
    isolated = Isolated(lambda: compiler, 60)
    first, second, _, last = (set(isolated.map(["pid"] * count)) for count in (1, 1, 2000, 1))
    assert first == second != last
