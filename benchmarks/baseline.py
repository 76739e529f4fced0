"""What stridefuzz is measured against: the tests that an engineer would write by hand, and a stopwatch."""

import ctypes
import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Container
from pathlib import Path

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

COPY_SOURCE = Path(__file__).with_name("copy_1d.c")
MOST_ELEMENTS = 4096
RED_ZONE = 64
STRIDEFUZZ = (sys.executable, "-m", "stridefuzz")


def cpu_seconds() -> float:
    """Of this process and of the children that it has waited for."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def rate(run: Callable[[], int]) -> float:
    """Cases for each second of CPU time. `run` returns how many it ran."""
    started = cpu_seconds()
    return run() / (cpu_seconds() - started)


def load(source: Path) -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "kernel.so")
        subprocess.run([os.environ.get("CC", "cc"), "-O2", "-shared", "-fPIC", source, "-o", library], check=True)
        return ctypes.CDLL(str(library))


def count_examples(strategies: dict[str, st.SearchStrategy], check: Callable[..., None], examples: int) -> int:
    """Runs `check` as a Hypothesis test, and returns the number of cases that it ran."""
    calls = 0

    @settings(max_examples=examples, database=None, deadline=None, suppress_health_check=list(HealthCheck))
    @given(st.fixed_dictionaries(strategies))
    def test(arguments: dict[str, object]) -> None:
        nonlocal calls
        calls += 1
        check(**arguments)

    test()
    return calls


def _copy_check() -> Callable[[int, int, int, int], None]:
    copy = load(COPY_SOURCE).copy_1d
    copy.argtypes = (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int)

    def check(n: int, src_offset: int, dst_offset: int, seed: int) -> None:
        generator = np.random.default_rng(seed)
        src, dst = generator.integers(0, 1 << 16, (2, n + 3 * RED_ZONE), np.uint16)
        src_before, expected = src.copy(), dst.copy()
        source, target = RED_ZONE + src_offset, RED_ZONE + dst_offset
        expected[target : target + n] = src[source : source + n]
        copy(src.ctypes.data + 2 * source, dst.ctypes.data + 2 * target, n)
        assert np.array_equal(dst, expected) and np.array_equal(src, src_before)

    return check


def hypothesis_copy_rate(examples: int = 2000) -> float:
    """A Hypothesis test, with red zones, of a 1-D copy of up to 4,096 bf16 elements. Compiling is not counted."""
    check, offsets = _copy_check(), st.integers(0, RED_ZONE - 1)
    strategies = {
        "n": st.integers(0, MOST_ELEMENTS),
        "src_offset": offsets,
        "dst_offset": offsets,
        "seed": st.integers(0, 2**32 - 1),
    }
    return rate(lambda: count_examples(strategies, check, examples))


def bare_loop_copy_rate(cases: int = 20_000) -> float:
    """The same check in a loop over `random`, with no shrinking and no isolation."""
    check, dice = _copy_check(), random.Random(0)

    def run() -> int:
        for _ in range(cases):
            check(
                dice.randint(0, MOST_ELEMENTS), dice.randrange(RED_ZONE), dice.randrange(RED_ZONE), dice.getrandbits(32)
            )
        return cases

    return rate(run)


def timed(*command: object, statuses: Container[int] = (0,), folder: Path | None = None) -> tuple[float, str]:
    """The CPU seconds of a whole command, and what it printed. Another exit status ends the benchmark."""
    started = cpu_seconds()
    done = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True)
    if done.returncode not in statuses:
        raise SystemExit(f"{command} ended with {done.returncode}:\n{done.stdout}{done.stderr}")
    return cpu_seconds() - started, done.stdout


def campaign(*arguments: str | Path) -> tuple[float, dict]:
    """The CPU seconds and the results of a whole `stridefuzz run -j 1`: start-up and compiling count too."""
    with tempfile.TemporaryDirectory() as out:
        seconds, printed = timed(*STRIDEFUZZ, "run", *arguments, "-j", 1, "--json", "--out", out)
    return seconds, json.loads(printed)


def campaign_rate(*arguments: str | Path, counting: str = "cases") -> float:
    seconds, results = campaign(*arguments)
    return results[counting] / seconds
