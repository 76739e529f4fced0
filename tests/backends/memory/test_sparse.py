"""Sparse buffers on each runner of the host."""

import ctypes
import resource
from itertools import product

import numpy as np
import pytest
from calls import cases, reproduced, shrunk, verdicts
from hypothesis import given
from hypothesis import strategies as st
from inprocess import checker, fuzzed
from msgspec.structs import replace

import stridefuzz as sf
from stridefuzz.backends.memory.host import GuardedMemory
from stridefuzz.oracles.case import file
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.errors import BadInput, Untested
from stridefuzz.oracles.case.holes import cut_holes, leeway, packed
from stridefuzz.oracles.case.layout import Layout
from stridefuzz.oracles.meaning.images import Images
from stridefuzz.oracles.meaning.layouts import offsets

SOURCE = """
#include <stdint.h>
#define COPY(name, From, To, extra)                                                     \\
    void name(const uint16_t *x, uint16_t *y, int rows, int cols, long from, long to) { \\
        for (int r = 0; r < rows; r++)                                                  \\
            for (int c = 0; c < cols + (extra); c++)                                    \\
                y[(To)(r * to) + c % cols] = x[(From)(r * from) + c];                   \\
    }
COPY(right, long, long, 0)
COPY(signed_load, int32_t, long, 0)
COPY(unsigned_store, long, uint32_t, 0)
COPY(one_more, long, long, r == 0 && from > 1 << 20)
"""


def matrices(draw, strides="rows"):
    shape = draw.size(1, 9), draw.size(1, 9)
    x, y = draw.input("u16", shape, strides), draw.output("u16", shape, strides)
    return x, y, *shape, x.strides[0], y.strides[0]


def copy(x, y, *_):
    y[...] = x


@pytest.fixture(scope="module")
def in_c(tmp_path_factory):
    (source := tmp_path_factory.mktemp("sparse") / "k.c").write_text(SOURCE)
    return lambda symbol, draw=matrices, **options: sf.kernel(sf.C(source, symbol, **options), draw, reference=copy)


@given(
    st.sampled_from(["u4", "u8", "f64"]),
    st.lists(
        st.tuples(st.integers(1, 3), st.sampled_from([0, 1, 9, 20_001, 2**21, 2**33 + 5]), st.booleans()), max_size=3
    ),
    st.sampled_from([0, 248, 4088, "end"]),
    st.sampled_from([0, 5000]),
)
def test_each_element_is_where_its_strides_say(dtype, modes, placement, allowance):
    shape, strides, reach = [], [], 1
    for size, gap, is_reversed in modes:
        shape.append(size), strides.append((reach + gap) * (-1 if is_reversed else 1))
        reach += (reach + gap) * (size - 1)
    kernel = sf.kernel(
        sf.Python(copy), lambda d: [d.input(dtype, shape, strides, overread=(allowance, allowance))] * 2
    )(copy)
    case = replace(cases(kernel, 1)[0], placements=(placement,))
    case.validate()
    (buffer,), view, bits = case.buffers, case.op.contracts[0].view, DTYPES[dtype].bits
    assert buffer.nbytes < 2 << 20 or not buffer.holes
    setup = Images(case, 0).expectation.setup()
    address = GuardedMemory(case, setup).addresses[0]
    for seen, stored in zip(offsets(view).flat, offsets(buffer.stored(view)).flat, strict=True):
        first, at = int(seen) * bits // 8 - allowance, int(stored) * bits // 8 - allowance
        assert (
            ctypes.string_at(address + first, 2 * allowance + 1) == setup.initial[buffer.name][at:][: 2 * allowance + 1]
        )


@pytest.mark.parametrize("align", [1, 2048])
def test_no_row_comes_to_lie_across_a_hole(align):
    for pitch in range(2**30, 2**30 + 4096, 61):
        layout = Layout((70, 100), (pitch, 1))
        holes = cut_holes(layout, 8, align, 0, 0)
        assert len(holes) == 69
        for row, start in product(range(70), (0, leeway(align) - 1)):
            # With the red zones.
            first, last = (packed(holes, row * pitch + at, start) for at in (-256, 355))
            assert (first, last) == (packed(holes, row * pitch) - 256, packed(holes, row * pitch) + 355)


def test_a_right_kernel_passes_at_every_placement(in_c):
    reports = fuzzed(in_c("right"), 6000)
    assert not any(report.failed for report in reports)
    assert any(cell.layout == "sparse" for report in reports for cell, _ in report.cells)


@pytest.mark.parametrize("checks", [True, pytest.param(False, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("symbol", "kind", "width"),
    [
        ("signed_load", "overread", "int32"),
        pytest.param("unsigned_store", "overrun", "int32 or uint32", marks=pytest.mark.slow),
    ],
)
def test_a_wrapped_offset_is_one_bug_that_shrinks_and_replays(in_c, symbol, kind, width, checks, tmp_path):
    kernel = in_c(symbol, checks=checks)
    case, verdict = shrunk(kernel, 2000)
    assert [bug.kind for bug in verdict.bugs] == [kind]
    assert f"elements, wrapped at 32 bits ({width})" in verdict.summary
    assert [bool(buffer.holes) for buffer in case.buffers] == [kind == "overread", kind == "overrun"]
    assert case.op.contracts[0].view.layout.sizes == ((3, 1) if kind == "overread" else (4, 1))
    stored = file.from_seed(file.to_seed(file.CaseFile(format=2, target="t", case=case))).case
    assert checker(kernel).check(stored).verdict == verdict
    assert checks or checker(kernel).map(case)
    assert reproduced(kernel, case, tmp_path)[0] == 1
    assert reproduced(in_c("right", checks=checks), case, tmp_path)[0] == 0


def test_a_read_just_after_a_far_row_is_seen_and_is_no_wrap(in_c):
    (verdict,) = verdicts(
        in_c("one_more", lambda d: (d.input("u16", (5, 4), (2**30, 1)), d.output("u16", (5, 4)), 5, 4, 2**30, 4)), 1
    )
    assert verdict.summary.startswith("a read of 2 bytes at byte 8 of x, which it may not read, at k.c")


def test_an_offset_that_fits_is_not_the_one_said_to_wrap(in_c):
    def draw(d):
        return d.input("u16", (2, 4), (2**31, 1)), d.output("u16", (2, 4)), 2, 4, 2**31, 4

    (verdict,) = verdicts(in_c("signed_load", draw), 1)
    assert verdict.summary.startswith("the offset of x[1, 0], 2,147,483,648 elements, wrapped")


@pytest.mark.parametrize("checks", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_a_wrap_has_one_key_wherever_it_comes_down(in_c, checks):
    def key_at(pitch):
        def draw(d):
            return d.input("u16", (3, 1), (pitch, 1)), d.output("u16", (3, 1)), 3, 1, pitch, 1

        kernel = in_c("signed_load", draw, checks=checks)
        return checker(kernel).check(replace(cases(kernel, 1)[0], placements=(128, 0))).verdict.keys

    assert key_at(2**31 - 15) == key_at(2**30 + 999)


def at_pitch(pitch, rows=5):
    return lambda draw: (draw.input("u32", (rows, 2), (pitch, 1)), draw.output("u32", (rows, 2)))


def test_an_offset_that_wraps_onto_another_row_is_told():
    def wrapping(x, y):
        y[:] = x[np.arange(5) % 4]

    kernel = sf.kernel(sf.Python(wrapping), at_pitch(2**30), reference=copy)
    verdict = checker(kernel).check(cases(kernel, 1)[0].with_plain_data(1)).verdict
    assert (
        "holds x element 0, expected element 4294967296: the offset of x[4, 0], 4,294,967,296 elements"
        in verdict.summary
    )


def test_a_span_of_a_terabyte_takes_no_memory_and_a_longer_one_is_refused():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    assert verdicts(sf.kernel(sf.Python(copy), at_pitch(2**36 - 1), reference=copy), 2) == []
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 20_000
    with pytest.raises(BadInput, match=r"the limit is 2\*\*40"):
        cases(sf.kernel(sf.Python(copy), at_pitch(2**36), reference=copy), 1)
    with pytest.raises(BadInput, match="no more than 8,192"):
        cases(sf.kernel(sf.Python(copy), at_pitch(2**20, 9000), reference=copy), 1)


def test_the_holes_of_a_layout_never_change():
    # They decide which data each element of a stored case gets.
    (case,) = cases(sf.kernel(sf.Python(copy), at_pitch(2**30, 3), reference=copy), 1)
    assert (case.buffers[0].holes, case.buffers[0].length) == (((4096, 2**32 - 8192), (12288, 2**32 - 8192)), 4098)


def test_a_case_that_was_stored_dense_keeps_its_bytes():
    kernel = sf.kernel(sf.Python(copy), at_pitch(2**17), reference=copy)
    (case,) = cases(kernel, 1)
    dense = replace(case, buffers=(replace(case.buffers[0], length=2**19 + 2, holes=()), case.buffers[1]))
    assert case.buffers[0].holes
    assert checker(kernel).admit(dense).case == dense
    assert checker(kernel).check(dense).verdict is None


@pytest.mark.parametrize("holes", [((4096, 100),), ((8192, 4096), (4096, 4096)), ((2**30, 4096),), ((4096, 2**41),)])
def test_damaged_holes_are_bad_input(holes):
    (case,) = cases(sf.kernel(sf.Python(copy), at_pitch(2**30), reference=copy), 1)
    with pytest.raises(BadInput, match=r"holes|spans"):
        replace(case, buffers=(replace(case.buffers[0], holes=holes), case.buffers[1])).validate()


def test_a_program_names_a_sparse_buffer_that_it_cannot_be_given():
    kernel = sf.kernel(sf.Command(["true"]), at_pitch(2**30), reference=copy)
    (case,) = cases(kernel, 1)
    with pytest.raises(Untested, match=r"x is sparse, spanning 4,294,967,298 elements, which sf.Command cannot"):
        kernel.backend(None).run(None, case, kernel.meaning.expect(case).setup())
