"""Sequences that write registers. The words are worked out by hand from the AIE-ML register map."""

import numpy as np
import pytest
from aie_designs import WAIT, design, line_of, memcpy, run, sequence

from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.exchange import Kind

DATA = np.arange(1, 25, dtype=np.int32)
VALID = 1 << 25
OWN_MEMORY = 0x80000 // 4


def write(row, address, value):
    return (
        f"aiex.npu.write32 {{address = {address} : ui32, column = 0 : i32, row = {row} : i32, value = {value} : ui32}}"
    )


def words(row, address, *values):
    return "\n".join(write(row, address + 4 * index, value) for index, value in enumerate(values))


def descriptor(row, number, **fields):
    fields = {"column": 0, "row": row, "bd_id": number, "valid_bd": 1, **fields}
    return f"aiex.npu.writebd {{{', '.join(f'{name} = {value} : i32' for name, value in fields.items())}}}"


def push(row, channel, number, repeats=0):
    attributes = f"bd_id = {number} : i32, issue_token = false, repeat_count = {repeats} : i32"
    return f"aiex.npu.push_queue(0, {row}, {channel}) {{{attributes}}}"


def through(tile, *steps, received=24):
    routes = f"""aie.flow(%shim, DMA : 0, {tile}, DMA : 0)
    aie.flow({tile}, DMA : 0, %shim, DMA : 0)
    aie.shim_dma_allocation @in(MM2S, 0, 0)
    aie.shim_dma_allocation @out(S2MM, 0, 0)"""
    type = f"{received}xi32"
    return design(routes + "\n" + sequence("24xi32", type, *steps, memcpy("out", type, "out", 9, received), WAIT))


SEND = memcpy("in", "24xi32", "in", 0, 24)
PATCH = "aiex.npu.address_patch {addr = 0x1d024 : ui32, arg_idx = 0 : i32, arg_plus = 16 : i32}"


def relay(length=24):
    """Through a core tile's memory, with lock 1 between the two channels."""
    filling = descriptor(2, 0, buffer_length=length, lock_rel_id=1, lock_rel_val=1)
    draining = descriptor(2, 1, buffer_length=length, lock_acq_enable=1, lock_acq_id=1, lock_acq_val=-1)
    return filling, draining, push(2, "S2MM:0", 0), push(2, "MM2S:0", 1)


def result_of(folder, text):
    report, result = run(folder, text, DATA)
    assert not report.problems, report.text()
    return result.tolist()


def test_a_shim_descriptor_has_wraps_steps_and_iterations(tmp_path):
    # 2 x 3 words with steps of 3 and 1, twice, 10 words apart.
    shim = words(0, 0x1D020, 6, 0, 0, 2 << 20 | 2, 0, 0, 1 << 20 | 9, VALID)
    text = through("%core", *relay(12), shim, PATCH, write(0, 0x1D214, 1 << 16 | 1), received=12)
    assert result_of(tmp_path, text) == [
        DATA[4 + 10 * run + y + 3 * x] for run in (0, 1) for y in range(3) for x in (0, 1)
    ]


def test_a_core_descriptor_transposes(tmp_path):
    draining = words(2, 0x1D020, 24, 0, 5, 4 << 13, 0, VALID | 1 << 12 | 127 << 5 | 1)
    filling, _, *pushes = relay()
    assert (
        result_of(tmp_path, through("%core", filling, draining, *pushes, SEND)) == DATA.reshape(4, 6).T.ravel().tolist()
    )


def test_a_memory_tile_descriptor_pads_three_dimensions(tmp_path):
    expected = np.pad(DATA.reshape(2, 3, 4), [(1, 2), (2, 1), (3, 4)]).ravel().tolist()
    filling = descriptor(1, 0, buffer_length=24, buffer_offset=OWN_MEMORY, lock_rel_id=65, lock_rel_val=1)
    pattern = 4 << 17, 2 << 27 | 3 << 17 | 3, 1 << 27 | 2 << 17 | 11, 2 << 28 | 1 << 23 | 4 << 17
    draining = words(1, 0xA0020, len(expected), 3 << 26 | OWN_MEMORY, *pattern, 0, 1 << 31 | 1 << 15 | 127 << 8 | 65)
    text = through("%mem", filling, draining, write(1, 0xA0604, 0), write(1, 0xA0634, 1), SEND, received=len(expected))
    assert result_of(tmp_path, text) == expected


def test_memory_and_locks_are_written_by_address(tmp_path):
    masked = "aiex.npu.maskwrite32 {address = 0x200004 : ui32, mask = 0xF0 : ui32, value = 0x555 : ui32}"
    _, draining, _, start = relay(2)
    text = through("%core", draining, start, words(2, 0, 7, 0xABC), masked, write(2, 0x1F010, 1), received=2)
    assert result_of(tmp_path, text) == [7, 0xA5C]


@pytest.mark.parametrize(
    ("steps", "kind", "part"),
    [
        ([descriptor(0, 1, buffer_length=24), PATCH, push(0, "MM2S:0", 1)], Kind.OVERREAD, "16 bytes past its end"),
        ([push(0, "MM2S:0", 1)], Kind.REFUSED, "which nothing has written"),
        ([descriptor(0, 1, valid_bd=0), PATCH, push(0, "MM2S:0", 1)], Kind.REFUSED, "not marked as valid"),
        ([descriptor(0, 1, d0_size=1024)], Kind.REFUSED, "10 bits"),
        (
            [descriptor(0, 1, buffer_length=12), PATCH, push(0, "MM2S:0", 1, 1), write(0, 0x1D020, 8)],
            Kind.CLOBBER,
            "descriptor 1 of tile(0, 0) is rewritten",
        ),
    ],
)
def test_a_wrong_descriptor_is_found(tmp_path, steps, kind, part):
    (problem,) = run(tmp_path, through("%core", *relay(), *steps))[0].problems
    assert problem.kind == kind and part in problem.text


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (write(2, 0x3F000, 1), "the register 0x3f000 of a core tile is not modelled"),
        (write(1, 0xA0600, 8), "the bits 0x8 of the control register"),
        (write(0, 0x1D004, 8), "changing a part of a descriptor"),
    ],
)
def test_a_register_that_is_not_modelled_is_named_with_its_line(tmp_path, step, message):
    text = through("%core", *relay(), SEND, step)
    with pytest.raises(BadInput, match=f"design.mlir:{line_of(text, step)}: .*{message}"):
        run(tmp_path, text)


def test_tracing_is_ignored_with_a_note(tmp_path):
    trace = write(2, 0x340D0, 1), descriptor(0, 15, buffer_length=8192), push(0, "S2MM:1", 15)
    route = "aie.packet_flow(1) {\naie.packet_source<%core, Trace : 0>\naie.packet_dest<%shim, DMA : 1>\n}\n"
    text = through("%core", *trace, *relay(), SEND).replace("aie.flow", route + "aie.flow", 1)
    report, result = run(tmp_path, text, DATA)
    assert not report.problems and result.tolist() == DATA.tolist()
    assert [note for note in report.notes if "tracing is ignored" in note]
