"""libFuzzer with AddressSanitizer, on the same kernels and contracts. It needs clang and its runtime libraries."""

import inspect
import os
import subprocess
from collections.abc import Callable, Sequence
from math import inf
from pathlib import Path
from typing import NamedTuple

from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.targets.target import Target

#: The contracts whose one size can be the length of the input.
OF_ONE_SIZE = ("line", "two_operands")
_FLAGS = ("-O2", "-g", "-w", "-fsanitize=fuzzer,address", "-rdynamic")


class Run(NamedTuple):
    runs: int
    #: Of CPU time, from its first input on.
    seconds: float
    has_found: bool

    @property
    def seconds_to_bug(self) -> float:
        return self.seconds if self.has_found else inf


def contract_of(draw: Callable) -> str:
    return draw.__qualname__.partition(".")[0]


class LibFuzzer:
    def __init__(self, sources: Sequence[Path], folder: Path) -> None:
        self._program = folder / "fuzzer"
        harness = Path(__file__).with_name("libfuzzer_harness.cc")
        # Only the kernels are instrumented.
        subprocess.run(
            ["clang++", "-O2", "-std=c++17", "-c", "-D__SANITIZE_ADDRESS__", harness, "-o", folder / "harness.o"],
            check=True,
        )
        subprocess.run(["clang++", *_FLAGS, folder / "harness.o", "-x", "c", *sources, "-o", self._program], check=True)

    def run(
        self,
        kernel: str,
        reference: str,
        target: Target,
        draw: Callable,
        seed: int,
        limit: float,
        *,
        by_length: bool = False,
    ) -> Run:
        """`draw` names the contract, and the target's cases give the widths of its elements."""
        sample, given = target.generator.samples[0], inspect.getclosurevars(draw).nonlocals
        widths = [DTYPES[buffer.dtype].bits // 8 for buffer in sample.buffers]
        returns = target.meaning.expect(sample).returned is not None
        numbers = (
            (*widths, 0, 0)[:3],
            (given.get("least", 0), given.get("most", 0), int(returns), int(by_length), limit),
        )
        environment = {
            "KERNEL": kernel,
            "REFERENCE": reference,
            "CONTRACT": f"contract_{contract_of(draw)}",
            "NUMBERS": " ".join(str(number) for part in numbers for number in part),
            "ASAN_OPTIONS": "detect_leaks=0:symbolize=0",
        }
        options = f"-seed={seed + 1}", "-handle_abrt=0", "-print_funcs=0", "-verbosity=0", "-detect_leaks=0"
        done = subprocess.run([self._program, *options], env=os.environ | environment, capture_output=True, text=True)
        if not done.stdout:
            raise SystemExit(f"libFuzzer failed on {kernel}:\n{done.stderr}")
        how, runs, seconds = done.stdout.split()
        return Run(int(runs), float(seconds), how == "found")
