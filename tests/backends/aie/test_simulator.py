"""Descriptors, locks, streams and the host. Expected values are those of mlir-aie's tests on an NPU, or numpy's."""

import numpy as np
import pytest
from aie_designs import WAIT, design, line_of, memcpy, round_trip, run, sequence, through_core, through_memory_tile

from stridefuzz.oracles.case.errors import Untested
from stridefuzz.oracles.case.exchange import Kind

PADDING = "[<const_pad_before = 2, const_pad_after = 0>, <const_pad_before = 3, const_pad_after = 0>]"
DIMS = "[<size = 5, stride = 5>, <size = 5, stride = 5>]"
PADDED = np.pad(1 + 5 * np.add.outer(np.arange(5), np.arange(5)), [(2, 0), (3, 0)]).ravel()


def lowered(size, received, sent, host, attributes="", acquire="AcquireGreaterEqual"):
    return design(f"""
%buffer = aie.buffer(%mem) {{sym_name = "buffer"}} : memref<{size}xi32>
%next = aie.buffer(%mem) {{sym_name = "next"}} : memref<8xi32>
%free = aie.lock(%mem, 0) {{init = 1 : i32}}
%full = aie.lock(%mem, 1) {{init = 0 : i32}}
aie.flow(%shim, DMA : 0, %mem, DMA : 0)
aie.flow(%mem, DMA : 0, %shim, DMA : 0)
aie.shim_dma_allocation @in(MM2S, 0, 0)
aie.shim_dma_allocation @out(S2MM, 0, 0)
aie.memtile_dma(%mem) {{
  aie.dma(S2MM, 0) [{{
    aie.use_lock(%free, {acquire}, 1)
    aie.dma_bd(%buffer : memref<{size}xi32>{received}
    aie.use_lock(%full, Release, 1)
  }}]
  aie.dma(MM2S, 0) {attributes} [{{
    aie.use_lock(%full, AcquireGreaterEqual, 1)
    aie.dma_bd(%buffer : memref<{size}xi32>{sent}
    aie.use_lock(%free, Release, 1)
  }}]
  aie.end
}}
{host}""")


def only_problem(folder, text, kind, **options):
    (problem,) = run(folder, text, **options)[0].problems
    assert problem.kind == kind
    return problem


def test_padding_example_gives_seven_rows_of_eight(tmp_path):
    text = lowered(41, ")", f", 0, 56, {DIMS}, {PADDING})", round_trip("41xi32", "56xi32"))
    report, out = run(tmp_path, text, np.arange(1, 42, dtype=np.int32))
    assert not report.problems
    assert out.tolist() == PADDED.tolist()


def test_padding_example_reads_beyond_25_elements(tmp_path):
    text = lowered(25, ")", f", 0, 56, {DIMS}, {PADDING})", round_trip("25xi32", "56xi32"))
    problem = only_problem(tmp_path, text, Kind.OVERREAD)
    assert "up to element 40 of buffer, which has 25" in problem.text
    assert problem.line == line_of(text, DIMS)


def test_a_padded_link_keeps_its_input_size_only_from_2026(tmp_path):
    padding = f"{{padDimensions = #aie<bd_pad_layout_array{PADDING}>}}"
    text = through_memory_tile("56xi32", round_trip("56xi32", "56xi32"), f"dimensionsToStream {DIMS}", padding)
    text = text.replace("<memref<56xi32>>", "<memref<25xi32>>", 1)
    assert run(tmp_path, text, np.arange(1, 57, dtype=np.int32))[1].tolist() == PADDED.tolist()
    assert "element 40" in only_problem(tmp_path, text, Kind.OVERREAD, era=2026).text


def test_padding_takes_the_value_of_its_channel(tmp_path):
    sent = " len = 16 sizes = [13] strides = [1] pad [<const_pad_before = 2, const_pad_after = 1>])"
    text = lowered(16, " offset = 0 len = 13)", sent, round_trip("13xi32", "16xi32"), "{pad_value = 42 : i32}")
    assert "no pad value" in only_problem(tmp_path, text, Kind.REFUSED).text
    text = text.replace("npu1", "npu2")
    assert run(tmp_path, text, np.arange(13, dtype=np.int32))[1].tolist() == [42, 42, *range(13), 42]


def test_a_descriptor_iterates_from_its_current_step(tmp_path):
    iterating = " len = 4) {iteration = #aie.bd_iteration<size = 4, stride = 4, current = 2>}"
    text = lowered(16, iterating, ")", round_trip("16xi32", "16xi32"))
    text = text.replace("init = 1", "init = 4").replace(
        "%full, AcquireGreaterEqual, 1", "%full, AcquireGreaterEqual, 4"
    )
    assert run(tmp_path, text, np.arange(16, dtype=np.int32))[1].tolist() == [*range(8, 16), *range(8)]


def test_a_length_cuts_its_pattern_and_a_later_write_wins(tmp_path):
    received = ", 0, 7, [<size = 2, stride = 2>, <size = 4, stride = 1>])"
    text = lowered(8, received, ", 0, 5)", round_trip("7xi32", "5xi32"))
    assert run(tmp_path, text, np.arange(7, dtype=np.int32))[1].tolist() == [0, 1, 4, 5, 6]


@pytest.mark.parametrize(
    ("type", "sizes", "strides", "reference"),
    [
        ("133xi32", "1, 1, 19, 7", "0, 0, 1, 19", lambda data: data.reshape(7, 19).T),
        ("2048xi16", "3, 1, 1, 2048", "0, 0, 0, 1", lambda data: np.tile(data, 3)),
        ("8xi16", "1, 2, 2, 2", "0, 2, 4, 1", lambda data: data[[0, 1, 4, 5, 2, 3, 6, 7]]),
    ],
)
def test_host_patterns(tmp_path, type, sizes, strides, reference):
    length, dtype = type.split("x")
    data = np.arange(int(length), dtype=dtype.replace("i", "int"))
    expected = reference(data).ravel()
    target = f"{expected.size}x{dtype}"
    steps = memcpy("in", type, "in", 0, sizes, strides), memcpy("out", target, "out", 1, expected.size), WAIT
    report, out = run(tmp_path, through_memory_tile(type, sequence(type, target, *steps)), data)
    assert not report.problems
    assert out.tolist() == expected.tolist()


def test_a_repeat_sends_each_object_several_times_running(tmp_path):
    text = through_memory_tile("2xi32", round_trip("4xi32", "8xi32"), attributes="{repeat_count = 2 : i32}")
    assert run(tmp_path, text, np.arange(4, dtype=np.int32))[1].tolist() == [0, 1, 0, 1, 2, 3, 2, 3]


def test_an_overrun_names_its_line_and_the_buffer_that_it_lands_in(tmp_path):
    text = lowered(16, ", 0, 20)", ")", round_trip("20xi32", "16xi32"))
    problem = only_problem(tmp_path, text, Kind.OVERRUN)
    assert "16 bytes past its end, in next" in problem.text
    assert problem.line == line_of(text, ", 0, 20)")


def test_an_overrun_is_reported_without_a_host_sequence_too(tmp_path):
    assert "up to element 19" in only_problem(tmp_path, lowered(16, ", 4, 16)", ")", ""), Kind.OVERRUN).text


def test_the_host_cannot_read_beyond_its_argument(tmp_path):
    text = through_memory_tile("16xi32", round_trip("12xi32", "16xi32", sent=16))
    assert "up to element 15 of %in, which has 12" in only_problem(tmp_path, text, Kind.OVERREAD).text


@pytest.mark.parametrize("sent", [")", ", 0, 16, [<size = 4, stride = 1>, <size = 4, stride = 4>])"])
def test_bytes_that_nothing_wrote_are_reported(tmp_path, sent):
    text = lowered(16, ", 0, 12)", sent, round_trip("12xi32", "16xi32"))
    assert (
        "reads 16 bytes of buffer that nothing wrote, from element 12"
        in only_problem(tmp_path, text, "uninitialised").text
    )


def test_a_deadlock_says_who_waits_for_what(tmp_path):
    text = through_memory_tile("16xi32", round_trip("24xi32", "32xi32"))
    report, out = run(tmp_path, text, np.arange(24, dtype=np.int32))
    (problem,) = report.problems
    assert (problem.kind, problem.line) == (Kind.HANG, line_of(text, "dma_wait"))
    assert "received 16 of 32 words for %out" in problem.text
    assert "S2MM 0 of tile(0, 1) waits for data from MM2S 0 of tile(0, 0); it has received 8 of 16" in problem.text
    assert "waits for the lock in_cons_cons_lock_0, which is 0" in problem.text
    assert problem.text.endswith("MM2S 0 of tile(0, 0) has no transfer left")
    assert out[:16].tolist() == list(range(16))


def test_a_transfer_that_nobody_awaits_can_end_short(tmp_path):
    text = through_memory_tile("16xi32", round_trip("16xi32", "32xi32")).replace(WAIT, "")
    assert "received 16 of 32 words" in only_problem(tmp_path, text, Kind.UNWRITTEN).text


@pytest.mark.parametrize(("words", "deadlocks"), [(32, False), (128, True)])
def test_back_pressure_stops_a_host_that_waits_before_it_reads(tmp_path, words, deadlocks):
    type = f"{words}xi32"
    send = memcpy("in", type, "in", 0, words, extra=", issue_token = true")
    steps = send, "aiex.npu.dma_wait {symbol = @in}", memcpy("out", type, "out", 1, words), WAIT
    report, _ = run(tmp_path, through_memory_tile("16xi32", sequence(type, type, *steps)))
    assert [problem.kind for problem in report.problems] == [Kind.HANG] * deadlocks


def test_a_broadcast_waits_for_its_slowest_receiver(tmp_path):
    text = through_memory_tile("16xi32", round_trip("256xi32", "256xi32")).replace("{%mem}", "{%mem, %core}")
    assert "waits for S2MM 0 of tile(0, 2) to take more" in only_problem(tmp_path, text, Kind.HANG).text


@pytest.mark.parametrize("seed", range(4))
def test_channels_that_share_a_lock_take_turns(tmp_path, seed):
    text = lowered(16, ")", ", 0, 8)", round_trip("32xi32", "16xi32"))
    second = """aie.dma(MM2S, 1) [{ aie.use_lock(%full, AcquireGreaterEqual, 1)
        aie.dma_bd(%buffer : memref<16xi32>, 8, 4) aie.use_lock(%free, Release, 1) }] aie.end"""
    text = text.replace("init = 1", "init = 2").replace("aie.end", second)
    text = text.replace("%free, AcquireGreaterEqual, 1", "%free, AcquireGreaterEqual, 2")
    text = text.replace("%full, Release, 1", "%full, Release, 2")
    assert run(tmp_path, text, np.arange(32, dtype=np.int32), seed)[1].tolist() == [*range(8), *range(16, 24)]


def test_a_push_onto_a_full_queue_is_reported(tmp_path):
    steps = [memcpy("in", "256xi32", "in", number, 256) for number in range(6)]
    report, _ = run(tmp_path, through_memory_tile("16xi32", sequence("256xi32", "16xi32", *steps)))
    assert "dropped" in report.problems[0].text


def test_a_length_beyond_the_pattern_is_a_note_and_no_finding(tmp_path):
    text = lowered(16, ", 0, 16, [<size = 2, stride = 15>])", ")", round_trip("16xi32", "16xi32"))
    report, _ = run(tmp_path, text)
    assert not report.problems
    assert "not settled" in report.notes[0]


def test_a_deadlock_after_an_exact_acquire_is_no_finding(tmp_path):
    with pytest.raises(Untested, match="not settled"):
        run(tmp_path, lowered(16, ")", ")", round_trip("32xi32", "48xi32"), acquire="Acquire"))


def test_a_core_that_spins_for_ever_is_normal_but_named_in_a_deadlock(tmp_path):
    spinner = "aie.core(%north) { cf.br ^spin ^spin: cf.br ^spin }"
    copy = "memref.copy %x, %y : memref<4xi32> to memref<4xi32>"
    assert not run(tmp_path, through_core("4xi32", "4xi32", copy, spinner))[0].problems
    text = through_core("4xi32", "4xi32", "scf.for %spin = %c0 to %ever step %c1 { }")
    assert "tile(0, 2) loops for ever" in only_problem(tmp_path, text, Kind.HANG).text


def test_neighbouring_cores_share_a_fifo_that_starts_full(tmp_path):
    objects = "[dense<[1, 2]> : memref<2xi32>, dense<[3, 4]> : memref<2xi32>]"
    shared = f"aie.objectfifo @table(%north, {{%core}}, 2 : i32) : !aie.objectfifo<memref<2xi32>> = {objects}"
    body = """%t = aie.objectfifo.acquire @table(Consume, 1) : memref<2xi32>
        memref.copy %t, %y : memref<2xi32> to memref<2xi32>
        aie.objectfifo.release @table(Consume, 1)"""
    report, out = run(tmp_path, through_core("2xi32", "2xi32", body, shared, round_trip("4xi32", "4xi32")))
    assert not report.problems
    assert out.tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(("words", "kinds"), [(16, []), (20, [Kind.HANG])])
def test_iter_count_bounds_the_objects_of_a_fifo(tmp_path, words, kinds):
    text = through_memory_tile("4xi32", round_trip(f"{words}xi32", f"{words}xi32"), attributes="{iter_count = 2 : i32}")
    assert [problem.kind for problem in run(tmp_path, text)[0].problems] == kinds


def test_a_pool_too_large_for_its_memory_tile_spills_into_the_next(tmp_path):
    data = np.arange(200_000, dtype=np.int32)
    report, out = run(tmp_path, through_memory_tile("100000xi32", round_trip("200000xi32", "200000xi32")), data)
    assert not report.problems
    np.testing.assert_array_equal(out, data)


def test_a_packet_follows_the_flow_of_its_id(tmp_path):
    text = lowered(8, ")", ") {packet = #aie.packet_info<pkt_type = 0, pkt_id = 5>}", round_trip("8xi32", "8xi32"))
    flows = """aie.packet_flow(4) { aie.packet_source<%mem, DMA : 0> aie.packet_dest<%core, DMA : 0> }
        aie.packet_flow(5) { aie.packet_source<%mem, DMA : 0> aie.packet_dest<%shim, DMA : 0> }"""
    text = text.replace("aie.flow(%mem, DMA : 0, %shim, DMA : 0)", flows)
    assert run(tmp_path, text, np.arange(8, dtype=np.int32))[1].tolist() == list(range(8))


def fifo(type, attributes="", source="%mem", dims="", depth=2, name="f"):
    pattern = f"dimensionsToStream [{', '.join(f'<size = {n}, stride = {s}>' for n, s in dims)}]" if dims else ""
    ends = f"{source} {pattern}, {{%north}}, {depth}"
    return f"aie.objectfifo @{name}({ends}) {attributes} : !aie.objectfifo<memref<{type}>>"


def pad(*pairs):
    entries = ", ".join(f"<const_pad_before = {before}, const_pad_after = {after}>" for before, after in pairs)
    return f"{{padDimensions = #aie<bd_pad_layout_array[{entries}]>}}"


@pytest.mark.parametrize(
    ("within", "beyond", "reason"),
    [
        (fifo("1023xi32", dims=[(1023, 1)]), fifo("1024xi32", dims=[(1024, 1)]), "wrap of 1024"),
        (fifo("255xi32", "", "%core", [(255, 1)]), fifo("256xi32", "", "%core", [(256, 1)]), "wrap of 256"),
        (fifo("64xi32", pad((63, 0)), dims=[(1, 1)]), fifo("65xi32", pad((64, 0)), dims=[(1, 1)]), "before D0 is 64"),
        (
            fifo("32xi32", pad((0, 31), (0, 0)), dims=[(1, 1)] * 2),
            fifo("33xi32", pad((0, 32), (0, 0)), dims=[(1, 1)] * 2),
            "after D1 is 32",
        ),
        (fifo("2xi32", pad((1, 0)), dims=[(1, 1)]), fifo("2xi32", pad((1, 0)), "%core", [(1, 1)]), "only an MM2S"),
        (fifo("8xi8"), fifo("6xi8"), "whole number of 32-bit words"),
        (fifo("16xi8", dims=[(2, 8), (4, 1)]), fifo("16xi8", dims=[(2, 6), (4, 1)]), "an outer stride"),
        (fifo("4xi32", depth=16), fifo("4xi32", depth=17), "more than its 16 descriptors"),
        (fifo("4xi32", depth="[24, 2]"), fifo("4xi32", depth="[25, 2]"), "even channels"),
        (fifo("8192xi32"), fifo("8193xi32"), "bytes of memory"),
        ("\n".join(fifo("4xi32", name=n) for n in "fg"), "\n".join(fifo("4xi32", name=n) for n in "fgh"), "2 channels"),
        ("%far = aie.tile(3, 5)", "%far = aie.tile(4, 5)", "4 columns"),
        ("%l = aie.lock(%core, 15) {init = 63}", "%l = aie.lock(%core, 15) {init = 64}", "0 to 63"),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_each_limit_is_where_the_hardware_has_it(tmp_path, within, beyond, reason):
    report, _ = run(tmp_path, design(within))
    assert not report.problems and "not run" in report.outcome
    assert reason in run(tmp_path, design(beyond))[0].problems[0].text
