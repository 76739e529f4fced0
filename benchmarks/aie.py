"""The `aie` backend's designs beside the Hypothesis copy test, and `stridefuzz simulate` on small and large designs."""

import statistics
import tempfile
from pathlib import Path

import numpy as np
from baseline import STRIDEFUZZ, campaign_rate, hypothesis_copy_rate, timed

from stridefuzz.draw.sequence import Sequence
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.meaning.dma.rules import broken_rule
from stridefuzz.targets.builtin.aie import TARGET

DESIGNS, SEED = 8000, 1
ADD_ONE = """
  aie.core(%core) {
    %one = arith.constant 1 : i32
    affine.for %round = 0 to 4294967295 {
      %x = aie.objectfifo.acquire @to_core(Consume, 1) : memref<2048xi32>
      %y = aie.objectfifo.acquire @out(Produce, 1) : memref<2048xi32>
      affine.for %i = 0 to 2048 {
        %a = affine.load %x[%i] : memref<2048xi32>
        %b = arith.addi %a, %one : i32
        affine.store %b, %y[%i] : memref<2048xi32>
      }
      aie.objectfifo.release @to_core(Consume, 1)
      aie.objectfifo.release @out(Produce, 1)
    }
    aie.end
  }"""


def design(words: int) -> str:
    """A memory tile transposes each 32 x 64 words, and a core adds one to them."""
    host, tile = f"memref<{words}xi32>", "!aie.objectfifo<memref<2048xi32>>"
    whole = f"[0, 0, 0, 0][1, 1, 1, {words}][0, 0, 0, 1]"
    transpose = "dimensionsToStream [<size = 64, stride = 1>, <size = 32, stride = 64>]"
    return f"""aie.device(npu2) {{
      %shim = aie.tile(0, 0)
      %mem = aie.tile(0, 1)
      %core = aie.tile(0, 2)
      aie.objectfifo @in(%shim, {{%mem}}, 2 : i32) : {tile}
      aie.objectfifo @to_core(%mem {transpose}, {{%core}}, 2 : i32) : {tile}
      aie.objectfifo.link [@in] -> [@to_core] ([] [])
      aie.objectfifo @out(%core, {{%shim}}, 2 : i32) : {tile}
      {ADD_ONE}
      aie.runtime_sequence(%in : {host}, %out : {host}) {{
        aiex.npu.dma_memcpy_nd(%in{whole}) {{id = 0 : i64, metadata = @in}} : {host}
        aiex.npu.dma_memcpy_nd(%out{whole}) {{id = 1 : i64, metadata = @out}} : {host}
        aiex.npu.dma_wait {{symbol = @out}}
      }}
    }}"""


def seconds_to_simulate(folder: Path, text: str, *options: str) -> float:
    """The whole command, start-up included."""
    (folder / "design.mlir").write_text(text)
    return timed(*STRIDEFUZZ, "simulate", "design.mlir", *options, folder=folder)[0]


def seconds_to_move(folder: Path, kibibytes: int) -> float:
    data = np.arange(kibibytes << 8, dtype=np.int32)
    np.save(folder / "in.npy", data)
    seconds = seconds_to_simulate(folder, design(data.size), "--input", "0=in.npy", "--output", "1=out.npy")
    assert np.array_equal(np.load(folder / "out.npy"), data.reshape(-1, 32, 64).swapaxes(1, 2).ravel() + 1)
    return seconds


def cores(case: Case) -> int:
    return case.op.rows * case.op.columns


def main() -> None:
    cases = [shape.cases[0] for shape in Sequence(TARGET.generator, SEED).shapes(0, DESIGNS)]
    by_hand, ours = hypothesis_copy_rate(), campaign_rate("aie", "--cases", str(DESIGNS), "--seed", str(SEED))
    distinct = len({(case.op, case.buffers) for case in cases}) / len(cases)
    print(f"Hypothesis copy test: {by_hand:.0f} cases per CPU-second")
    print(f"aie: {ours:.0f} cases per CPU-second, {ours / by_hand:.2f} x; {distinct:.1%} are distinct designs")
    size, large = statistics.median(case.nbytes for case in cases), statistics.mean(cores(case) >= 16 for case in cases)
    print(f"  a mean of {statistics.mean(map(cores, cases)):.1f} cores, and 16 or more in {large:.0%}")
    print(f"  a median of {size:,.0f} host bytes")

    with tempfile.TemporaryDirectory() as name:
        for kibibytes in (8, 1 << 10, 16 << 10, 64 << 10):
            print(f"simulate, {kibibytes:6,} KiB through one core: {seconds_to_move(Path(name), kibibytes):.2f} s")
        widest = max(
            (case for case in cases if cores(case) == 32 and not broken_rule(case)), key=lambda case: case.op.steps
        )
        files = TARGET.backend(None).reproducer(widest, TARGET.meaning.expect(widest))
        for text in (files["fifos.mlir"], files["design.mlir"]):
            lines = len(text.splitlines())
            print(f"simulate, 32 cores in {lines:,} lines: {seconds_to_simulate(Path(name), text):.2f} s")


if __name__ == "__main__":
    main()
