"""mlir-aie's own test files, against what its hardware runs, its verifier and its compiler give."""

import os
import re

import numpy as np
import pytest
from checkout import ROOT

from stridefuzz.backends.aie.lowering import lower
from stridefuzz.backends.aie.reader.read import read_design
from stridefuzz.commands.shared.simulation import simulate_file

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
