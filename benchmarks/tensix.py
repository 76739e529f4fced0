"""The `tensix` backend: cases per second beside a hand-written Hypothesis test, and time against a tensor's size."""

import statistics
import time

from baseline import MOST_ELEMENTS, RED_ZONE, campaign_rate, count_examples, hypothesis_copy_rate
from hypothesis import strategies as st

from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.exchange import Setup
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.reshard import Move, Reshard, Sharding, Storage
from stridefuzz.oracles.judge import judge
from stridefuzz.sequence import Sequence
from stridefuzz.targets.tensix import TARGET

CASES = 8000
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


def seconds_for(mebibytes: int) -> float:
    """One whole case: f32 rows in DRAM, to uneven width shards, to tiles, and back."""
    rows = mebibytes * 256
    sharded = Storage("dram", sharding=Sharding("width", (1, 7), (rows, 147)))
    reshard = Reshard((rows, WIDTH), Storage("dram"), (Move(sharded), Move(Storage("dram", "tile"))))
    case = Case(reshard, (Buffer("src", "f32", rows * WIDTH, "input"), Buffer("dst", "f32", rows * WIDTH, "output")))
    case.validate()
    backend, started = TARGET.backend(None), time.process_time()
    expectation = TARGET.oracle.expect(case)
    outcome = backend.run(case, Setup(expectation.initial))
    if verdict := judge(case, expectation, outcome, TARGET.oracle, backend.run):
        raise SystemExit(verdict.summary)
    return time.process_time() - started


def main() -> None:
    ours, theirs = campaign_rate("tensix", "--cases", str(CASES), "--seed", "0"), hypothesis_copy_rate()
    our_size, their_size = median_bytes()
    print(f"tensix campaign       {ours:6,.0f} cases per CPU-second, median {our_size:,.0f} bytes")
    print(f"Hypothesis copy test  {theirs:6,.0f} cases per CPU-second, median {their_size:,.0f} bytes")
    print(f"ratio                 {ours / theirs:6.2f}\n")
    seconds_for(1)
    first = None
    for mebibytes in (1, 4, 16, 64):
        seconds = seconds_for(mebibytes)
        first = first or seconds
        print(
            f"{mebibytes:3} MiB  {seconds:6.2f} s  {seconds / mebibytes / first:.2f} times the cost of a byte at 1 MiB"
        )


if __name__ == "__main__":
    main()
