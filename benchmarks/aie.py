"""The simulator's time against the bytes moved, and the `aie` backend's designs against the Hypothesis copy test."""

import statistics
import time

import numpy as np
from baseline import campaign_rate, hypothesis_copy_rate

from stridefuzz.backends.aie.compile import compile_design
from stridefuzz.backends.aie.reader.read import read_design
from stridefuzz.backends.aie.simulator.host import poison_of, simulate
from stridefuzz.sequence import Sequence
from stridefuzz.targets.aie import TARGET

DESIGNS, SEED = 3200, 1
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


def seconds_to_move(mebibytes: int) -> float:
    data = np.arange(mebibytes << 18, dtype=np.int32)
    compiled = compile_design(read_design(design(data.size), "benchmark"))
    started = time.process_time()
    result = simulate(compiled, [data.tobytes(), bytes(data.nbytes)], poison_of(0))
    seconds = time.process_time() - started
    expected = data.reshape(-1, 32, 64).swapaxes(1, 2) + 1
    assert not result.problems and result.memories.places[compiled.arguments[1]].content == expected.tobytes()
    return seconds


def main() -> None:
    times = {size: seconds_to_move(size) for size in (1, 4, 16, 64)}
    for size, seconds in times.items():
        print(f"{size:2} MiB: {seconds:5.2f} s, {seconds / size / times[1]:.2f} x the time for each byte of 1 MiB")

    cases = [shape.cases[0] for shape in Sequence(TARGET.generator, SEED).shapes(0, DESIGNS)]
    cores = statistics.median(case.op.rows * case.op.columns for case in cases)
    size = statistics.median(case.nbytes for case in cases)
    by_hand, ours = hypothesis_copy_rate(), campaign_rate("aie", "--cases", str(DESIGNS), "--seed", str(SEED))
    print(f"Hypothesis copy test: {by_hand:.0f} cases/s")
    print(f"aie: {ours:.0f} designs/s, {ours / by_hand:.2f} x; median: {cores:.0f} cores, {size:,.0f} host bytes")


if __name__ == "__main__":
    main()
