"""Cases per CPU-second of `sf.Triton` on each device, beside a plain Hypothesis test on the stock interpreter."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from baseline import STRIDEFUZZ, campaign_rate, count_examples, rate
from hypothesis import strategies as st

EXAMPLE = Path(__file__).parents[1] / "examples" / "triton_mask"
TARGET = f"{EXAMPLE / 'target.py'}::fixed"


def hypothesis_rate(examples: int) -> float:
    """It has one dtype, and compares the output alone."""
    os.environ["TRITON_INTERPRET"] = "1"
    sys.path.insert(0, str(EXAMPLE))
    import triton.language as tl
    from transposes import transpose_fixed

    from stridefuzz.backends.triton.launcher import TensorStandIn

    def check(rows: int, columns: int, block: int, seed: int) -> None:
        src = np.random.default_rng(seed).random((rows, columns), np.float32)
        dst = np.empty((columns, rows), np.float32)
        tensors = (TensorStandIn(SimpleNamespace(address=each.ctypes.data), tl.float32) for each in (src, dst))
        transpose_fixed[-(-rows // block), -(-columns // block)](*tensors, rows, columns, BLOCK=block)
        assert np.array_equal(dst, src.T)

    sizes = st.integers(1, 100)
    strategies = {"rows": sizes, "columns": sizes, "block": st.sampled_from([16, 32]), "seed": st.integers(0, 1 << 32)}
    return rate(lambda: count_examples(strategies, check, examples))


def first_run(device: str, cache: str) -> int:
    """How many cases run in 30 seconds, with an empty cache."""
    os.environ.update(STRIDEFUZZ_DEVICE=device, STRIDEFUZZ_CACHE=f"{cache}/{device}")
    command = [*STRIDEFUZZ, "run", TARGET, "--time", "30s", "-j", "1", "--seed", "0", "--json"]
    return json.loads(subprocess.run(command, cwd=cache, capture_output=True, check=True).stdout)["cases"]


def main() -> None:
    with tempfile.TemporaryDirectory() as cache:
        first = {"interpreter": first_run("interpreter", cache)}
        interpreted = campaign_rate(TARGET, "--cases", "2000", "--seed", "0")
        first["cpu"] = first_run("cpu", cache)
        # The first of these builds the rest of the variants.
        compiled = [campaign_rate(TARGET, "--cases", "150000", "--seed", "0") for _ in range(2)][-1]
    stock = hypothesis_rate(300)
    print(f"{'':40}{'cases per CPU-second':>22}{'cases in a first 30 s':>23}")
    print(f"{'Hypothesis on the stock interpreter':40}{stock:22,.0f}")
    print(f"{'sf.Triton on the interpreter':40}{interpreted:22,.0f}{first['interpreter']:23,}")
    print(f"{'sf.Triton on the PTX engine':40}{compiled:22,.0f}{first['cpu']:23,}")
    print(f"engine: {compiled / interpreted:.1f}x the interpreter (goal 15), {compiled / stock:.0f}x Hypothesis")


if __name__ == "__main__":
    main()
