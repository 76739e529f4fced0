"""Small designs for tests, and a way to run their text."""

import numpy as np

from stridefuzz.commands.shared.simulation import Choices, simulate_file


def design(body, device="npu1"):
    tiles = "%shim = aie.tile(0, 0)\n%mem = aie.tile(0, 1)\n%core = aie.tile(0, 2)\n%north = aie.tile(0, 3)"
    return f"module {{ aie.device({device}) {{\n{tiles}\n{body}\n}} }}\n"


def memcpy(argument, type, fifo, number, sizes, strides="0, 0, 0, 1", offset=0, extra=""):
    sizes = f"1, 1, 1, {sizes}" if isinstance(sizes, int) else sizes
    operands = f"%{argument}[0, 0, 0, {offset}][{sizes}][{strides}]"
    return f"aiex.npu.dma_memcpy_nd({operands}) {{id = {number} : i64, metadata = @{fifo}{extra}}} : memref<{type}>"


def sequence(source, target, *steps):
    return "\n".join([f"aiex.runtime_sequence(%in : memref<{source}>, %out : memref<{target}>) {{", *steps, "}"])


WAIT = "aiex.npu.dma_wait {symbol = @out}"


def round_trip(source, target, sent=None, received=None):
    sent, received = sent or int(source.split("x")[0]), received or int(target.split("x")[0])
    return sequence(
        source, target, memcpy("in", source, "in", 0, sent), memcpy("out", target, "out", 1, received), WAIT
    )


def through_memory_tile(type, host, to_stream="", attributes=""):
    return design(f"""
aie.objectfifo @in(%shim, {{%mem}}, 2 : i32) : !aie.objectfifo<memref<{type}>>
aie.objectfifo @out(%mem {to_stream}, {{%shim}}, 2 : i32) {attributes} : !aie.objectfifo<memref<{type}>>
aie.objectfifo.link [@in] -> [@out] ([] [])
{host}""")


def through_core(source, target, body, declarations="", host=None):
    """`body` turns the object %x into the object %y, for ever."""
    return design(f"""
aie.objectfifo @in(%shim, {{%core}}, 2 : i32) : !aie.objectfifo<memref<{source}>>
aie.objectfifo @out(%core, {{%shim}}, 2 : i32) : !aie.objectfifo<memref<{target}>>
{declarations}
aie.core(%core) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  %ever = arith.constant 9223372036854775807 : index
  scf.for %round = %c0 to %ever step %c1 {{
    %x = aie.objectfifo.acquire @in(Consume, 1) : memref<{source}>
    %y = aie.objectfifo.acquire @out(Produce, 1) : memref<{target}>
    {body}
    aie.objectfifo.release @in(Consume, 1)
    aie.objectfifo.release @out(Produce, 1)
  }}
  aie.end
}}
{host or round_trip(source, target)}""")


def line_of(text, part):
    return next(number for number, line in enumerate(text.splitlines(), 1) if part in line)


def run(folder, text, data=None, seed=0, era=None, **choices):
    """The report, and argument 1 afterwards."""
    (folder / "design.mlir").write_text(text)
    inputs = []
    if data is not None:
        np.save(folder / "in.npy", data)
        inputs = [(0, folder / "in.npy")]
    outputs = [(1, folder / "out.npy")] if "runtime_sequence" in text else []
    report = simulate_file(folder / "design.mlir", inputs, outputs, seed, era, Choices(**choices))
    return report, np.load(folder / "out.npy") if report.ran else None
