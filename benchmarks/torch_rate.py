"""Cases per CPU-second of `sf.Torch`, beside a Hypothesis test of the same wrapper on Triton's stock interpreter."""

import os
import tempfile
from pathlib import Path

from baseline import campaign_rate, count_examples, rate
from hypothesis import strategies as st

TARGET = Path(__file__).with_name("torch_wrapper.py")


def hypothesis_rate(examples: int) -> float:
    """It compares the result alone. Importing torch is not counted."""
    os.environ["TRITON_INTERPRET"] = "1"
    import torch
    from torch_wrapper import BLOCKS, MOST, transposed

    def check(rows: int, columns: int, block: int, seed: int) -> None:
        x = torch.rand(rows, columns, generator=torch.Generator().manual_seed(seed))
        assert torch.equal(transposed(x, block), x.T)

    sizes = st.integers(1, MOST)
    strategies = {"rows": sizes, "columns": sizes, "block": st.sampled_from(BLOCKS), "seed": st.integers(0, 1 << 32)}
    return rate(lambda: count_examples(strategies, check, examples))


def main() -> None:
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(STRIDEFUZZ_DEVICE="cpu", STRIDEFUZZ_CACHE=cache, OMP_NUM_THREADS="1")
        cold, warm = (campaign_rate(TARGET, "--cases", "50000", "--seed", "0") for _ in range(2))
    stock = hypothesis_rate(500)
    print(f"{'':40}{'cases per CPU-second':>22}")
    print(f"{'Hypothesis on the stock interpreter':40}{stock:22,.0f}")
    print(f"{'sf.Torch, with an empty cache':40}{cold:22,.0f}")
    print(f"{'sf.Torch, with a warm cache':40}{warm:22,.0f}")
    print(f"warm: {warm / stock:.1f}x Hypothesis (goal 10)")


if __name__ == "__main__":
    main()
