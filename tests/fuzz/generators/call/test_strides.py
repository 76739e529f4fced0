"""`strides="rows"` and `strides="any"`."""

from math import prod

import numpy as np
import pytest
from calls import cases, shrunk, verdicts

import stridefuzz as sf
from stridefuzz.oracles.case.errors import BadInput


def copy(src, dst):
    dst[...] = src


def target(way, rank=2, kernel=copy, runner=sf.Python, dtype="f32", **options):
    def draw(d):
        shape = [d.size(0, 9) for _ in range(rank)]
        return d.input(dtype, shape, way, **options), d.output(dtype, shape, way, **options)

    return sf.kernel(runner(kernel), draw, reference=copy)


def layouts(target, count=600):
    return [contract.view.layout for case in cases(target, count) for contract in case.op.contracts]


def span(layout):
    return 1 + sum((size - 1) * stride for size, stride in zip(layout.sizes, layout.strides, strict=True))


@pytest.mark.parametrize(("way", "rank"), [("rows", 2), ("rows", 3), ("any", 1), ("any", 3)])
def test_strides_are_positive_fit_an_int_and_never_overlap(way, rank):
    drawn = layouts(target(way, rank))
    for layout in drawn:
        assert all(0 < stride < 2**31 for stride in layout.strides)
        offsets = np.tensordot(layout.strides, np.indices(layout.sizes), 1)
        assert np.unique(offsets).size == prod(layout.sizes)
    assert ({layout.strides[-1] for layout in drawn} == {1}) == (way == "rows")
    spans = [span(layout) - layout.size for layout in drawn if layout.size]
    assert 0 in spans
    assert any(0 < each < 100 for each in spans)
    assert any(2**31 < each < 2**32 for each in spans)
    assert any(each > 2**32 for each in spans)
    assert (rank == 3) == any(layout.strides[0] < max(layout.strides) for layout in drawn if min(layout.sizes) > 1)


@pytest.mark.parametrize("most", [100, 2**20, 2**31])
def test_max_span_is_approached_and_never_passed(most):
    assert most * 0.9 < max(span(layout) for layout in layouts(target("any", max_span=most)) if layout.size) <= most


def test_rows_that_were_aligned_stay_so():
    def draw(d):
        return d.input("f16", (d.size(1, 9), d.size(32, 128, multiple_of=32)), "rows", align=64), d.output("u8", 1)

    assert {each.strides[0] % 32 for each in layouts(sf.kernel(sf.Python(copy), draw, reference=copy))[::2]} == {0}


@pytest.mark.parametrize("dtype", ["f32", "bool", "f8e8m0fnu"])
def test_a_right_kernel_passes_at_every_layout(dtype):
    assert verdicts(target("any", 3, dtype=dtype), 150) == []


def test_a_bug_that_needs_no_stride_shrinks_to_contiguous_buffers():
    def drops_last_row(src, dst):
        dst[:3] = src[:3]

    case, _ = shrunk(target("any", kernel=drops_last_row))
    assert [str(contract.view.layout) for contract in case.op.contracts] == ["(4,1):(1,1)"] * 2


def test_a_kernel_that_ignores_a_pitch_keeps_one_gap():
    def as_if_contiguous(src, dst):
        dst[...] = np.lib.stride_tricks.as_strided(src, src.shape, (4 * src.shape[1], 4))

    case, _ = shrunk(target("rows", kernel=as_if_contiguous))
    assert [str(contract.view.layout) for contract in case.op.contracts] == ["(2,1):(2,1)", "(2,1):(1,1)"]


def test_a_runner_without_sparse_buffers_is_given_none():
    command = target("any", kernel=["program"], runner=sf.Command)
    assert max(map(span, layouts(command))) <= 2**16
    assert all(command.generator.admit(case).case == case for case in cases(command, 100))


@pytest.mark.parametrize(
    ("way", "options", "message"),
    [
        ("columns", {}, '"rows" or "any"'),
        (None, {"max_span": 99}, "bounds drawn strides"),
        ("rows", {"max_span": 0}, "does not fit in max_span"),
    ],
)
def test_bad_input_is_named(way, options, message):
    with pytest.raises(BadInput, match=message):
        cases(target(way, **options), 5)
