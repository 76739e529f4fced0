"""What the host may count on: only what a token, a lock or a stream has ordered."""

import numpy as np
import pytest
from aie_designs import WAIT, design, line_of, memcpy, run, sequence, through_memory_tile

from stridefuzz.oracles.case.exchange import Kind

CHUNK, TYPE = 512, "4096xi32"
WAIT_IN = "aiex.npu.dma_wait {symbol = @in}"


def send(chunk, number=None, argument="in", **options):
    return memcpy(argument, TYPE, "in", chunk if number is None else number, CHUNK, offset=chunk * CHUNK, **options)


def receive(chunks, first=0, number=15, argument="out"):
    return memcpy(argument, TYPE, "out", number, chunks * CHUNK, offset=first * CHUNK)


def problems(folder, *steps, seed=0):
    """The kind of each, and the step that it names. The memory tile has room for every chunk, so none has to wait."""
    text = through_memory_tile(f"{CHUNK}xi32", sequence(TYPE, TYPE, *steps)).replace("2 : i32", "8 : i32")
    first = line_of(text, "runtime_sequence") + 1
    return [(problem.kind, problem.line - first) for problem in run(folder, text, seed=seed)[0].problems]


@pytest.mark.parametrize("seed", [0, 1])
def test_a_sixth_transfer_without_a_wait_overflows_the_queue(tmp_path, seed):
    assert problems(tmp_path, receive(5), *map(send, range(5)), WAIT, seed=seed) == []
    assert problems(tmp_path, receive(8), *map(send, range(8)), WAIT, seed=seed) == [(Kind.UNWRITTEN, 6)]


def test_an_overflow_names_the_toolchains_and_leaves_the_data_right(tmp_path):
    text = through_memory_tile("16xi32", sequence(TYPE, TYPE, receive(8), *map(send, range(8)), WAIT))
    report, result = run(tmp_path, text, np.arange(4096, dtype=np.int32))
    assert "before its PR 3734" in report.problems[0].text
    assert result.tolist() == list(range(4096))


def test_an_overflow_of_short_transfers_is_a_note(tmp_path):
    sends = [memcpy("in", TYPE, "in", number, 64, offset=64 * number) for number in range(8)]
    report, _ = run(tmp_path, through_memory_tile("16xi32", sequence(TYPE, TYPE, receive(1), *sends, WAIT)))
    assert not report.problems and "overflows" in report.notes[0]


@pytest.mark.parametrize(("chunks", "expected"), [(3, []), (2, [(Kind.UNWRITTEN, 10)])])
def test_an_output_orders_just_the_inputs_that_it_needs(tmp_path, chunks, expected):
    steps = [receive(chunks), *map(send, range(4)), WAIT, receive(8 - chunks, chunks), *map(send, range(4, 8)), WAIT]
    assert problems(tmp_path, *steps) == expected


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([send(0, 0), send(1, 0), send(2, 1)], []),
        ([send(0, 0), send(1, 1), send(2, 1)], [(Kind.CLOBBER, 3)]),
        ([send(0, 0), send(1, 1), send(1, 1)], []),
        ([send(0, 0, extra=", issue_token = true"), send(1, 1), WAIT_IN, send(2, 1)], []),
    ],
)
def test_a_descriptor_may_change_only_once_its_channel_must_have_loaded_it(tmp_path, steps, expected):
    assert problems(tmp_path, receive(3), *steps, WAIT) == expected


def test_a_repeated_descriptor_is_loaded_again(tmp_path):
    twice = memcpy("in", TYPE, "in", 0, f"2, 1, 1, {CHUNK}")
    assert problems(tmp_path, receive(3), twice, send(1, 0), WAIT) == [(Kind.CLOBBER, 2)]


def test_an_output_that_nothing_waits_for_is_a_race(tmp_path):
    assert problems(tmp_path, send(0, extra=", issue_token = true"), receive(1), WAIT_IN) == [(Kind.RACE, 1)]
    assert problems(tmp_path, send(0), send(1), receive(1), receive(1, 1, 14), WAIT) == [(Kind.RACE, 3)]
    assert problems(tmp_path, send(0), send(1), receive(1), receive(1, 1, 14), WAIT, WAIT) == []


def test_reading_an_earlier_output_needs_a_wait(tmp_path):
    first, second = [send(0), receive(1)], [send(0, 1, "out"), receive(1, 1, 14)]
    assert problems(tmp_path, *first, *second, WAIT, WAIT) == [(Kind.RACE, 2)]
    assert problems(tmp_path, *first, WAIT, *second, WAIT) == []
    assert problems(tmp_path, *first, send(2, 1, "out"), second[1], WAIT, WAIT) == []


def test_an_update_in_place_is_no_race(tmp_path):
    assert problems(tmp_path, receive(2, argument="in"), send(0), send(1), WAIT) == []


def test_a_wait_in_one_column_orders_nothing_in_another(tmp_path):
    fifos = "\n".join(
        f"""aie.objectfifo @in{name}({shim}, {{{mem}}}, 2 : i32) : !aie.objectfifo<memref<16xi32>>
        aie.objectfifo @out{name}({mem}, {{{shim}}}, 2 : i32) : !aie.objectfifo<memref<16xi32>>
        aie.objectfifo.link [@in{name}] -> [@out{name}] ([] [])"""
        for name, shim, mem in [("", "%shim", "%mem"), ("1", "%shim1", "%mem1")]
    )
    other = [memcpy("in", TYPE, "in1", 0, 16), memcpy("out", TYPE, "out1", 1, 16, offset=CHUNK)]
    host = sequence(TYPE, TYPE, *other, send(0), receive(1), WAIT)
    text = design(f"%shim1 = aie.tile(1, 0)\n%mem1 = aie.tile(1, 1)\n{fifos}\n{host}")
    assert [(each.kind, each.line) for each in run(tmp_path, text)[0].problems] == [
        (Kind.RACE, line_of(text, "= @out1"))
    ]
