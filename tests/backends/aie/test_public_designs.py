"""mlir-aie's own test files, against what its hardware runs, its verifier and its compiler give."""

import os
import re

import numpy as np
import pytest
from checkout import ROOT

from stridefuzz.backends.aie.lowering import lower
from stridefuzz.backends.aie.reader.read import read_design
from stridefuzz.commands.shared.simulation import Choices, simulate_file

DESIGNS = ROOT.parent / "shared" / "aie-designs"
FIFOS = [
    "link_repeat_count_test",
    "link_test_broadcast",
    "link_test_distribute_offsets",
    "link_test_join_offsets",
    "memtile_padding_test",
    "memtile_repeat_count_test",
    "nd_dma_base_AIE2",
    "nd_dma_distribute_AIE2",
    "nd_dma_fromStream_join",
]


@pytest.fixture(autouse=True)
def public_designs():
    if not DESIGNS.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"mlir-aie's test files are not in {DESIGNS}")


def padded_rows(data):
    return np.pad(data[:32].reshape(4, 8), [(0, 0), (4, 4)]).ravel() + np.int8(21)


@pytest.mark.parametrize("seed", [0, 1, 2])
@pytest.mark.parametrize(
    ("name", "dtype", "shape", "reference"),
    [
        ("add_one_objFifo", np.int32, 64, lambda data: data + 41),
        ("add_one_using_dma", np.int32, 64, lambda data: data + 1),
        ("add_21_i8_using_dma_op_with_padding", np.int8, 64, padded_rows),
        ("add_12_i8_using_2d_dma_op_with_padding", np.int8, (61, 56), lambda data: np.pad(data, [(2, 1), (4, 4)]) + 12),
    ],
)
def test_designs_give_what_the_hardware_gives(tmp_path, name, dtype, shape, reference, seed):
    data = np.random.default_rng(seed).integers(-128, 128, shape).astype(dtype)
    np.save(tmp_path / "in.npy", data)
    path = DESIGNS / "on-hardware" / f"{name}.mlir"
    report = simulate_file(path, [(0, tmp_path / "in.npy")], [(2, tmp_path / "out.npy")], seed, None)
    assert report.ran and not report.problems
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), reference(data))


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("nd-dma-bad-pad", "padding before must be a whole number of 32-bit words"),
        ("nd-dma-bad-stride", "innermost stride must be 1"),
        ("nd-dma-oob", "out of bounds: the descriptor reads up to element 128"),
        ("nd-dma-pad-exceeds-len", "exceeds len after padding"),
        ("nd-dma-too-many-dims-1", "more than 4 dimensions"),
    ],
)
def test_invalid_designs_are_refused_on_the_line_that_upstream_names(name, reason):
    path = DESIGNS / "invalid" / f"{name}.mlir"
    (marked,) = [number for number, line in enumerate(path.read_text().splitlines(), 1) if "expected-error@+1" in line]
    (problem,) = simulate_file(path, [], [], 0, None).problems
    assert reason in problem.text
    assert problem.line == marked + 1


@pytest.mark.parametrize("name", [f"fifos/{name}" for name in FIFOS] + ["tasks/good-1", "tasks/good-2"])
def test_valid_designs_break_no_rule(name):
    report = simulate_file(DESIGNS / f"{name}.mlir", [], [], 0, None)
    assert report.ran or (not report.problems and "not run" in report.outcome)


def checked_design(text):
    """The design that a file's CHECK lines spell out."""
    lines = "\n".join(re.findall(r"// *CHECK[A-Z-]*:(.*)", text))
    lines = re.sub(r"\[\[(\w+)(:[^]]*)?\]\]", r"\1", lines)
    lines = re.sub(r"%\{\{\.\*\}\} *= *", "", lines).replace("{{.*}}", "").replace("{{\\[}}", "[")
    if "aie.device" not in lines:
        lines = f"module {{ {re.search(r'aie.device[(].*[)]', text)[0]} {{ {lines}"
    return read_design(lines + "}" * (lines.count("{") - lines.count("}")), "CHECK lines")


def contents(design):
    def use(lock_use):
        return lock_use and (lock_use.lock.name, lock_use.value)

    def chain(task):
        return task.loop_to, [
            (bd.buffer.name, bd.offset, bd.length, bd.dims, bd.padding, use(bd.acquire), use(bd.release))
            for bd in task.descriptors
        ]

    return {
        "buffers": [(buffer.name, buffer.tile, buffer.type) for buffer in design.buffers],
        # Nothing uses the locks of shim tiles, and some files do not list them.
        "locks": {lock.name: (lock.tile, lock.id, lock.initial) for lock in design.locks if lock.tile.row},
        "flows": sorted((flow.source, flow.target) for flow in design.flows),
        "chains": {task.channel: chain(task) for task in design.tasks},
        "shims": design.shims,
    }


@pytest.mark.parametrize("name", FIFOS)
def test_lowering_agrees_with_the_check_lines(name):
    text = (DESIGNS / "fifos" / f"{name}.mlir").read_text()
    expected = contents(checked_design(text))
    assert expected["buffers"] and expected["locks"] and expected["chains"]
    assert contents(lower(read_design(text, name))) == expected


def control_header(address, words=1, reply_to=None):
    header = address | words - 1 << 20 | (0 if reply_to is None else reply_to << 24 | 1 << 22)
    return header | (header.bit_count() + 1) % 2 << 31


SET_LOCKS = [control_header(0x1F000), 2, control_header(0x1F020), 2]
READ_BACK = [control_header(0x440, 4, reply_to=2), control_header(0x450, 4, reply_to=2)]
COUNT = np.arange(1, 16385, dtype=np.int32)
BYTES = COUNT.astype(np.int8)
MASKED = [
    (0x37373737 & ~mask | value & mask) + 1 for value, mask in [(0x12345678, 0xF0F0F0F0), (0x9ABCDEF0, 0x0F0F0F0F)]
]
RAW_COPIES = ["blockwrite_using_locks", "writebd", "writebd_tokens"]
# The inputs by their numbers, then the output's number and what its test expects, then the device.
BOTH_YEARS = [
    ("add_blockwrite", {0: COUNT[:64]}, 2, COUNT[:64] + np.tile([1, 2, 3, 4, 42, 6, 7, 8], 8)),
    ("add_maskwrite", {}, 0, MASKED + [0x37373738] * 6),
    *[(f"memtile_dmas__{name}", {0: COUNT[:4096]}, 2, COUNT[:4096]) for name in RAW_COPIES],
    ("add_one_ctrl_packet", {1: np.uint32(SET_LOCKS + READ_BACK + [0, 0])}, 0, range(8, 16)),
    ("add_one_ctrl_packet_4_cores", {1: np.uint32(SET_LOCKS * 4)}, 2, list(range(7, 15)) * 4),
    ("add_one_ctrl_packet_col_overlay", {1: np.uint32(SET_LOCKS * 4)}, 2, list(range(7, 15)) * 4),
]
ONLY_2026 = [
    *[(f"tile_dmas__{name}", {0: COUNT[:4096]}, 2, COUNT[:4096]) for name in RAW_COPIES],
    ("add_one_two", {0: COUNT[:64]}, 2, COUNT[:64] + 2, "design2"),
    ("add_one_two_txn", {0: COUNT[:64]}, 1, COUNT[:64] + 102, "add_two"),
    ("add_one_two_runlist", {0: COUNT[:64]}, 1, COUNT[:64] + 1, "aie_add_1"),
    ("ctrl_packet_reconfig", {0: BYTES[:4096]}, 1, BYTES[:4096] + np.int8(12)),
    ("ctrl_packet_reconfig_elf", {0: BYTES[:4096]}, 1, BYTES[:4096] + np.int8(3)),
    ("ctrl_packet_reconfig_4x1_cores", {0: BYTES}, 1, BYTES + np.int8([12, 13, 14, 15]).repeat(4096)),
    ("dynamic_conditional_passthrough", {0: COUNT[:256], 2: 8, 3: 1}, 1, np.tile(COUNT[:256], 8)),
    ("local_reset__dma", {}, 0, range(100, 108)),
    ("local_reset__dma_channel_reset_op", {}, 0, range(100, 108)),
    ("reconfigure_loadpdi", {0: COUNT[:512]}, 0, COUNT[:16] + np.repeat([2, 3, 0, 5], 4)),
    ("reconfigure_loadpdi_persistent_memtile", {}, 0, [11, 22, 33, 44] * 2),
]


def upstream_result(folder, year, name, inputs, output, device=None):
    files = []
    for number, value in inputs.items():
        files.append((number, value if isinstance(value, int) else folder / f"{number}.npy"))
        np.save(folder / f"{number}.npy", value)
    path = DESIGNS / "upstream" / year / f"{name}__aie.mlir"
    report = simulate_file(path, files, [(output, folder / "out.npy")], 1, None, Choices(device))
    assert report.ran and not report.problems, report.text()
    return np.load(folder / "out.npy").ravel()


@pytest.mark.parametrize(
    ("year", "test"),
    [*[("2025", test) for test in BOTH_YEARS], *[("2026-08", test) for test in BOTH_YEARS + ONLY_2026]],
    ids=lambda value: value if isinstance(value, str) else value[0],
)
def test_hardware_tests_give_what_they_expect(tmp_path, year, test):
    name, inputs, output, expected, *device = test
    result = upstream_result(tmp_path, year, name, inputs, output, *device)
    np.testing.assert_array_equal(result[: len(expected)], expected)


@pytest.mark.parametrize("name", ["core", "core_reset_op"])
def test_a_core_that_is_reset_runs_again_on_its_old_memory(tmp_path, name):
    first, second = upstream_result(tmp_path, "2026-08", f"local_reset__{name}", {}, 0).reshape(2, 8)
    assert len(set(first)) == 1 and (second == first + 1).all()


def test_merged_packets_arrive_whole(tmp_path):
    packets = upstream_result(tmp_path, "2026-08", "multi_source_packet_flow", {}, 2).reshape(2, 8)
    assert sorted(packets.tolist()) == [list(range(1, 9)), list(range(101, 109))]


def test_no_hardware_test_gives_a_finding():
    paths = sorted((DESIGNS / "upstream").glob("*/*.mlir"))
    # These need inputs that cannot be drawn, or a scratchpad.
    runnable = [path for path in paths if not path.name.startswith(("add_one_ctrl_packet", "scratchpad"))]
    reports = [simulate_file(path, [], [], 0, None, Choices(stub=True)) for path in runnable]
    assert len(reports) >= 103
    assert [report.text() for report in reports if report.problems] == []
