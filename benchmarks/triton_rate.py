"""Cases per CPU second of `sf.Triton`, beside a plain Hypothesis test of the same kernel and sizes.

With torch and a GPU both run there. Otherwise both run on Triton's interpreter.
"""

import importlib.util
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from baseline import campaign_rate, count_examples, rate
from hypothesis import strategies as st

EXAMPLE = Path(__file__).parents[1] / "examples" / "triton_mask"


def has_gpu() -> bool:
    return bool(importlib.util.find_spec("torch")) and importlib.import_module("torch").cuda.is_available()


def on_gpu(launch, src: np.ndarray) -> np.ndarray:
    import torch

    dst = torch.empty(src.shape[::-1], dtype=torch.float32, device="cuda")
    launch(torch.from_numpy(src).cuda(), dst)
    return dst.cpu().numpy()


def on_interpreter(launch, src: np.ndarray) -> np.ndarray:
    import triton.language as tl

    from stridefuzz.backends.triton.launcher import TensorStandIn

    dst = np.empty(src.shape[::-1], np.float32)
    launch(*(TensorStandIn(SimpleNamespace(address=array.ctypes.data, start=0), tl.float32) for array in (src, dst)))
    return dst


def hypothesis_rate(run, examples: int) -> float:
    """It has one dtype, and compares the output alone."""
    sys.path.insert(0, str(EXAMPLE))
    from transposes import transpose_fixed

    def check(rows: int, columns: int, block: int, seed: int) -> None:
        src = np.random.default_rng(seed).random((rows, columns), np.float32)
        kernel = transpose_fixed[-(-rows // block), -(-columns // block)]
        assert np.array_equal(run(lambda *tensors: kernel(*tensors, rows, columns, BLOCK=block), src), src.T)

    sizes = st.integers(1, 100)
    strategies = {"rows": sizes, "columns": sizes, "block": st.sampled_from([16, 32]), "seed": st.integers(0, 1 << 32)}
    return rate(lambda: count_examples(strategies, check, examples))


def main() -> None:
    device, run, cases = ("gpu", on_gpu, 20_000) if has_gpu() else ("interpreter", on_interpreter, 1500)
    os.environ["STRIDEFUZZ_DEVICE"] = device
    ours = campaign_rate(f"{EXAMPLE / 'target.py'}::fixed", "--cases", str(cases), "--seed", "0")
    if device == "interpreter":
        os.environ["TRITON_INTERPRET"] = "1"
    plain = hypothesis_rate(run, cases // 5)
    print(f"on the {device}: stridefuzz {ours:,.0f} cases/s, Hypothesis {plain:,.0f} cases/s, {ours / plain:.1f} times")


if __name__ == "__main__":
    main()
