"""Each backend and each command, on a tiny case and on one with 64 MiB in and 64 MiB out, start-up included.

The yardstick is a script that imports numpy, makes such an array, copies it and compares the two.
The pages of `aie` and `tensix` have their large cases.
"""

import os
import sys
import tempfile
from pathlib import Path

from baseline import STRIDEFUZZ, timed

from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.copy import Copy
from stridefuzz.oracles.case.file import FORMAT, CaseFile, encode, to_seed
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.layout import Layout, View
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.program.graph import Graph, Input, Program
from stridefuzz.oracles.case.program.steps import Transpose
from stridefuzz.targets import registry

#: The sides of square matrices of i32.
TINY, LARGE = 4, 4096
KERNELS = Path(__file__).with_name("copy_1d.py")
YARDSTICK = (
    "import numpy as np; a = np.random.default_rng(0).integers(0, 99, {}**2, 'i4'); assert (a.copy() == a).all()"
)


def copy(side: int, **knobs: object) -> Case:
    layout = Layout((4, side * side // 4), (1, 4)) if "atom_bits" in knobs else Layout((side, side), (1, side))
    return Case(Copy(View("src", layout), View("dst", layout)), buffers(side, "src", "dst"), Knobs(knobs))


def transpose(side: int) -> Case:
    graph = Graph((Input("i32", (side, side)),), (Transpose((0,), (1, 0)),), (1,))
    return Case(Program(graph), buffers(side, "in0", "out0"))


def buffers(side: int, source: str, result: str) -> tuple[Buffer, Buffer]:
    return Buffer(source, "i32", side * side, "input", 64), Buffer(result, "i32", side * side, "output", 64)


CASES = {
    "c": copy,
    "flydsl": lambda side: copy(side, method="slices", atom_bits=128),
    "triton": lambda side: copy(side, style="tiled", rows=128, columns=128),
    "iree": transpose,
    "tvm": transpose,
}


def stridefuzz(*arguments: object, status: int = 0) -> float:
    return timed(*STRIDEFUZZ, *arguments, statuses=[status])[0]


def saved(file: CaseFile) -> Path:
    path = Path(f"{file.target}-{file.fault}-{file.case.nbytes}.json")
    path.write_bytes(encode(file))
    return path


def main() -> None:
    yardsticks = [
        min(timed(sys.executable, "-c", YARDSTICK.format(side))[0] for _ in range(3)) for side in (TINY, LARGE)
    ]

    def show(label: str, *times: float) -> None:
        cells = (f"{time:8.2f} s {time / yardstick:6.1f} x" for time, yardstick in zip(times, yardsticks, strict=False))
        print(f"{label:36}{''.join(cells)}", flush=True)

    print(f"{'CPU time, and times the yardstick':36}{'tiny':>19}{'64 MiB':>19}")
    show("the yardstick", *yardsticks)
    one = ("--cases", 1, "--seed", 0, "-j", 1)
    stridefuzz("run", f"{KERNELS}::copy_1d", *one)
    for runner, names in (("sf.C", ("copy_1d", "of_64_mib")), ("sf.Python", ("in_python", "of_64_mib_in_python"))):
        show(f"run, one case of {runner}", *(stridefuzz("run", f"{KERNELS}::{name}", *one) for name in names))
    for name in ("aie", "tensix"):
        show(f"run, one case of {name}", stridefuzz("run", name, *one))
    for name, make in CASES.items():
        if registry.is_installed(registry.load_backend(name)):
            files = (saved(CaseFile(format=FORMAT, target=name, case=make(side))) for side in (TINY, LARGE))
            show(f"replay on {name}", *(stridefuzz("replay", file) for file in files))

    failing = [CaseFile(format=FORMAT, target="c", fault="clobber", case=copy(side)) for side in (TINY, LARGE)]
    show("replay of a failure", *(stridefuzz("replay", saved(file), status=1) for file in failing))
    show("repro of a failure", *(stridefuzz("repro", "c", to_seed(file), status=1) for file in failing))
    show("corpus add", *(stridefuzz("corpus", "add", saved(file)) for file in failing))
    show("show", *(stridefuzz("show", saved(file)) for file in failing))
    fails = ("run", "tensix", "--fault", "uneven-shard", "--cases", 64, "--seed", 1, "-j", 1, "--out", "night")
    show("run, to a shrunk finding", stridefuzz(*fails, status=1))
    show("shrink", stridefuzz("shrink", next(Path("night").glob("tensix-*")), status=1))
    show("report", stridefuzz("report", "night"))
    show("merge", stridefuzz("merge", "night", "--out", "merged", status=1))
    show("targets", stridefuzz("targets"))
    show("--help", stridefuzz("--help"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
