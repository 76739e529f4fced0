"""What a case costs whose input spans 8 GiB, beside a dense one with the same live bytes."""

import triton
import triton.language as tl
from baseline import campaign_rate

import stridefuzz as sf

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


#: With the number of cases to run.
RUNNERS = {
    "C": (sf.C("sparse.c", "copy_rows"), 60_000),
    "Python": (sf.Python(copy), 6000),
    "Triton": (sf.Triton(copy_rows, lambda rows: rows, device="cpu"), 4000),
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

if __name__ == "__main__":
    print(f"{'cases per CPU-second':28}{'dense':>10}{'sparse':>10}  cost (goal: under 3)")
    for name, (_, cases) in RUNNERS.items():
        for rows in ROWS:
            dense, sparse = (
                # The first run builds the variants.
                [
                    campaign_rate(f"{__file__}::{name}_{rows}_{way}", "--cases", str(count), "--seed", "0")
                    for count in (500, cases)
                ][-1]
                for way in ("dense", "sparse")
            )
            print(f"{f'sf.{name}, 3 to {rows} rows':28}{dense:10,.0f}{sparse:10,.0f}{dense / sparse:6.1f}x", flush=True)
