"""The `tensix` backend: cases per second beside a hand-written Hypothesis test, and time against a tensor's size."""

import statistics
import tempfile
from pathlib import Path

from baseline import (
    MOST_ELEMENTS,
    RED_ZONE,
    STRIDEFUZZ,
    campaign_rate,
    count_examples,
    hypothesis_copy_rate,
    timed,
)
from hypothesis import strategies as st

from stridefuzz.draw.sequence import Sequence
from stridefuzz.oracles.case import file
from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.reshard import Move, Reshard, Sharding, Storage
from stridefuzz.targets.builtin.tensix import TARGET

CASES = 20_000
# 16 bytes short of 4 KiB, so that pages have padding and most pieces pass through scratch.
WIDTH = 1020


def median_bytes() -> tuple[float, float]:
    """Of the campaign's tensors, and of the Hypothesis test's copies."""
    shapes = Sequence(TARGET.generator, 0).shapes(0, CASES)
    lengths: list[int] = []
    offsets = st.integers(0, RED_ZONE - 1)
    strategies = {"n": st.integers(0, MOST_ELEMENTS), "src": offsets, "dst": offsets, "seed": st.integers(0, 2**32 - 1)}
    count_examples(strategies, lambda n, **_: lengths.append(n), 2000)
    return statistics.median(shape.cases[0].buffers[0].nbytes for shape in shapes), 2 * statistics.median(lengths)


def seconds_for(kibibytes: int) -> float:
    """A whole `stridefuzz replay` of one case: f32 rows in DRAM, to uneven width shards, to tiles, and back."""
    rows = kibibytes // 4
    sharded = Storage("dram", sharding=Sharding("width", (1, 7), (rows, 147)))
    reshard = Reshard((rows, WIDTH), Storage("dram"), (Move(sharded), Move(Storage("dram", "tile"))))
    case = Case(reshard, (Buffer("src", "f32", rows * WIDTH, "input"), Buffer("dst", "f32", rows * WIDTH, "output")))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "case.json").write_bytes(file.encode(file.CaseFile(format=1, target="tensix", case=case)))
        return timed(*STRIDEFUZZ, "replay", Path(folder, "case.json"))[0]


def main() -> None:
    ours, theirs = campaign_rate("tensix", "--cases", str(CASES), "--seed", "0"), hypothesis_copy_rate()
    our_size, their_size = median_bytes()
    print(f"tensix campaign       {ours:6,.0f} cases per CPU-second, median {our_size:,.0f} bytes")
    print(f"Hypothesis copy test  {theirs:6,.0f} cases per CPU-second, median {their_size:,.0f} bytes")
    print(f"ratio                 {ours / theirs:6.2f}\n")
    for kibibytes in (4, 1 << 10, 16 << 10, 64 << 10):
        print(f"replay of {kibibytes:6,} KiB  {seconds_for(kibibytes):5.2f} s")


if __name__ == "__main__":
    main()
