"""What a case costs whose input spans 8 GiB, beside a dense one with the same live bytes."""

import os
from math import inf
from time import process_time

import triton
import triton.language as tl

import stridefuzz as sf
from stridefuzz.worker.checker import Checker
from stridefuzz.worker.fuzzer import Fuzzer
from stridefuzz.worker.messages import Fuzz

SPAN = (8 << 30) // 4
COLUMNS = 1024


@triton.jit
def copy_rows(src, dst, rows, columns, pitch, BLOCK: tl.constexpr):
    row, at = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK)
    tl.store(dst + row * columns + at, tl.load(src + row * pitch + at, mask=at < columns), mask=at < columns)


def copy(src, dst, *_):
    dst[:] = src


def matrices(most_rows: int, *, is_sparse: bool):
    def draw(d: sf.Draw):
        rows, columns = d.size(3, most_rows), d.size(1, COLUMNS)
        pitch = -(-SPAN // (16 * (rows - 1))) * 16 + columns if is_sparse else columns
        d.define(BLOCK=COLUMNS)
        return d.input("f32", (rows, columns), (pitch, 1)), d.output("f32", (rows, columns)), rows, columns, pitch

    return draw


#: With the number of cases to run at the fewest rows.
RUNNERS = {
    "C": (sf.C("sparse.c", "copy_rows"), 20_000),
    "Python": (sf.Python(copy), 4000),
    "Triton": (sf.Triton(copy_rows, lambda rows: rows, device="cpu"), 2000),
}
ROWS = (8, 64)
table = sf.kernels(
    {
        f"{name}_{rows}_{way}": (runner, copy, matrices(rows, is_sparse=way == "sparse"))
        for name, (runner, _) in RUNNERS.items()
        for rows in ROWS
        for way in ("dense", "sparse")
    }
)


def seconds_for(name: str, cases: int) -> float:
    """Of a worker's own time, once it has built every variant. Start-up and guided search would hide the difference."""
    fuzzer, seconds = Fuzzer(Checker(table[name], None)), []
    for _ in range(3):
        started, done = process_time(), 0
        while done < cases:
            progress = fuzzer.fuzz(Fuzz(0, done, cases, inf, inf))
            assert not progress.failed
            done = progress.stop
        seconds.append(process_time() - started)
    return min(seconds)


if __name__ == "__main__":
    os.environ["STRIDEFUZZ_GUIDANCE"] = "off"
    print(f"{'cases per CPU-second':28}{'dense':>10}{'sparse':>10}  cost (goal: under 3)")
    for name, (_, most) in RUNNERS.items():
        for rows in ROWS:
            cases = most * ROWS[0] // rows
            dense, sparse = (cases / seconds_for(f"{name}_{rows}_{way}", cases) for way in ("dense", "sparse"))
            print(f"{f'sf.{name}, 3 to {rows} rows':28}{dense:10,.0f}{sparse:10,.0f}{dense / sparse:6.1f}x", flush=True)
