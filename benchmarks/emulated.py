"""What qemu costs: the copy of `calls.py`, on this machine and for each emulated processor."""

import ctypes
import os
from contextlib import suppress
from pathlib import Path

import copy_1d
from baseline import campaign_rate, cpu_seconds

CASES = 300_000
PR_SET_CHILD_SUBREAPER = 36


def whole_rate(name: str) -> float:
    """qemu dies with its worker, so its time counts only if this process adopts it and waits for it."""
    started = cpu_seconds()
    campaign_rate(f"{Path(copy_1d.__file__)}::{name}", "--cases", str(CASES))
    with suppress(ChildProcessError):
        while True:
            os.wait()
    return CASES / (cpu_seconds() - started)


if __name__ == "__main__":
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    rates = {name: whole_rate(name) for name in ("copy_1d", "on_aarch64", "on_riscv64")}
    print(f"{'':12}{'cases per CPU-second':>22}{'of the host':>13}")
    for name, rate in rates.items():
        print(f"{name:12}{rate:22,.0f}{rate / rates['copy_1d']:13.2f}")
