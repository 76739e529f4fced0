import numpy as np
import pytest
import tensor_layouts
from inprocess import drawn_cases

from stridefuzz.draw.sequence import Sequence
from stridefuzz.oracles.case.layout import View
from stridefuzz.oracles.meaning.layouts import offsets, overlaps
from stridefuzz.targets.builtin.c import TARGET


@pytest.fixture(scope="module")
def layouts():
    shapes = (shape for seed in range(40) for shape in Sequence(TARGET.generator, seed).shapes(0, 4096))
    views = (
        view for shape in shapes if shape.start % 128 == 0 for view in (shape.cases[0].op.src, shape.cases[0].op.dst)
    )
    return [view.layout for view in views if 0 < view.layout.size <= 200]


def test_offsets_agree_with_tensor_layouts(layouts):
    assert any(layout.swizzle for layout in layouts)
    assert any(min(layout.strides) < 0 for layout in layouts)
    assert any(layout.shape != layout.sizes and len(layout.sizes) > 1 for layout in layouts)
    for layout in layouts:
        theirs = tensor_layouts.Layout(layout.shape, layout.stride)
        expected = [theirs(index) for index in range(layout.size)]
        if swizzle := layout.swizzle:
            expected = list(map(tensor_layouts.Swizzle(swizzle.bits, swizzle.base, swizzle.shift), expected))
        assert offsets(View("x", layout)).ravel("F").tolist() == expected, layout
        low, high = layout.reach()
        assert low <= min(expected) <= max(expected) < high
        assert overlaps(layout) == (len(set(expected)) < len(expected))


def test_a_copy_moves_each_enabled_element_and_nothing_else():
    for case in drawn_cases(TARGET, 4096, seed=3)[::40]:
        copy, expectation = case.op, TARGET.meaning.expect(case)
        dtype = expectation.images["dst"].dtype
        source, before = (dtype.unpack(expectation.initial[name]) for name in ("src", "dst"))
        after = before.copy()
        pairs = zip(offsets(copy.src).ravel("F"), offsets(copy.dst).ravel("F"), strict=True)
        for index, (read, written) in enumerate(pairs):
            if not copy.predicate or copy.predicate[index % len(copy.predicate)] == "1":
                after[written] = source[read]
                assert before[written] != after[written]
        assert np.array_equal(dtype.unpack(expectation.images["dst"].expected), after)
