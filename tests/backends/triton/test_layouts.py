"""`sf.Triton` with drawn strides, masks of bool, tables of pointers and arguments by name."""

import pytest
from calls import cases, reproduced, shrunk, verdicts

import stridefuzz as sf

pytestmark = [pytest.mark.needs("triton"), pytest.mark.slow]


def target(is_wide):
    from triton_layouts import scatter_rows

    def draw(d):
        shape = d.size(1, 5), d.size(1, 8)
        src, rows = d.input("i32", shape, "rows"), [d.inout("i32", shape[1]) for _ in range(shape[0])]
        d.define(WIDE=is_wide, table=d.pointers(rows), keep=d.input("bool", shape[1]))
        return src, src.strides[0], shape[1]

    def reference(src, *_, table, keep):
        for row, dst in zip(src, table, strict=True):
            dst[keep] = row[keep]

    return sf.kernel(sf.Triton(scatter_rows, lambda src: len(src)), draw, reference=reference)


def test_a_right_kernel_and_its_reproducer_pass(device, tmp_path):
    kernel = target(True)
    assert verdicts(kernel, 100) == []
    case = next(case for case in cases(kernel, 2000) if case.buffers[0].holes)
    assert reproduced(kernel, case, tmp_path)[0] == 0


def test_a_row_offset_in_int32_is_said_to_wrap(device, tmp_path):
    case, verdict = shrunk(kernel := target(False), 2000)
    assert "elements, wrapped at 32 bits (int32)" in verdict.summary
    assert (len(verdict.bugs), case.op.contracts[0].view.layout.sizes) == (1, (3, 1))
    assert reproduced(kernel, case, tmp_path)[0] == 1
