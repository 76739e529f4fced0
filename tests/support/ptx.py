"""Runs PTX text on the engine, inside the test's process."""

from pathlib import Path

import numpy as np

from stridefuzz.backends.memory.host import GuardedMemory
from stridefuzz.backends.memory.permissions import READ, WRITE, Permission
from stridefuzz.backends.ptx import engine
from stridefuzz.backends.ptx.module import PtxModule
from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.exchange import Setup
from stridefuzz.oracles.case.model import Case

HEAD = ".version 8.7\n.target sm_90a\n.address_size 64\n"


def kernel_text(body, before=""):
    """It has the addresses of two buffers in `x` and `y`, and its thread and block in `t` and `b`. Its body starts
    on line 5."""
    return (
        f"{HEAD}{before} .entry k(.param .u64 px, .param .u64 py) {{ .reg .b64 x, y, %d<9>; .reg .b32 t, b, %r<9>;"
        " .reg .pred %p<9>; ld.param.u64 x, [px]; ld.param.u64 y, [py]; mov.u32 t, %tid.x; mov.u32 b, %ctaid.x;\n"
        f"{body}\n}}"
    )


def load(text):
    return PtxModule(text, Path("k.ptx")).kernel("k")


def launch(kernel, x, y, grid=1, block=32, shared=0, seed=0, options=0):
    """The outcome, and what `y` holds afterwards. `x` is an input."""
    arrays = {"x": np.asarray(x), "y": np.asarray(y)}
    buffers = tuple(Buffer(name, "u8", each.nbytes, "inout", 256) for name, each in arrays.items())
    case, setup = Case(Call((), ()), buffers, seed=seed), Setup({name: each.tobytes() for name, each in arrays.items()})
    memory = GuardedMemory(case, setup)
    kernel.give([address.to_bytes(8, "little") for address in memory.addresses])
    permissions = [Permission(buffers[0].nbytes, READ), Permission(buffers[1].nbytes, READ | WRITE)]
    grid, block = ((*np.atleast_1d(each).tolist(), 1, 1)[:3] for each in (grid, block))
    words = engine.launch_words(kernel, grid, block, shared)
    outcome = engine.run(engine.EngineCall(*words, memory, permissions, engine.Run.of(case, setup, options)))
    return outcome, memory.array(1).view(arrays["y"].dtype).reshape(arrays["y"].shape).copy()


def elementwise(instructions):
    """Each instruction, with `d` for its result and `a`, `e`, `c` for its inputs, as a function of arrays.

    They are loaded as one kernel, so that one run of the C compiler serves them all.
    """
    targets = ", ".join(f"L{number}" for number in range(len(instructions)))
    kernel = load(
        kernel_text(
            ".reg .b64 a, e, c, d; mad.lo.u32 t, b, 256, t; mad.wide.u32 x, t, 32, x; mad.wide.u32 y, t, 8, y;\n"
            "ld.global.v2.b64 {a, e}, [x]; ld.global.v2.b64 {c, d}, [x+16];\n"
            f"table: .branchtargets {targets}; brx.idx d, table;\n"
            + "".join(f"L{number}: {text}; bra end;\n" for number, text in enumerate(instructions))
            + "end: st.global.b64 [y], d;"
        )
    )

    def run(instruction, result, *inputs):
        count = len(inputs[0])
        rows = np.zeros((-(-count // 256) * 256, 4), np.uint64)
        rows[:, 3] = instructions.index(instruction)
        for column, values in enumerate(inputs):
            rows[:count, column] = values.view(f"u{values.itemsize}")
        outcome, words = launch(kernel, rows, np.zeros(len(rows), np.uint64), len(rows) // 256, 256)
        assert not outcome.events
        return words[:count].astype(f"u{np.dtype(result).itemsize}").view(result)

    return run
