"""The cases near a failure must vary all that a bug can depend on, and each such thing must have a measure."""

from random import Random

import pytest
from inprocess import checker, drawn_cases

import stridefuzz as sf
from stridefuzz.draw.neighbours import neighbour


def window(draw):
    whole, start = draw.inout("f32", 64), draw.size(1, 20)
    return whole[start : start + 8], draw.choice([0.5, -1.0])


@sf.kernel(sf.Python(print), window)
def target(part, scale): ...


@pytest.mark.parametrize("data", ["patterns", "ordinary"])
def test_neighbours_keep_their_parents_sort_of_data_unless_that_is_the_change(data):
    parent = checker(target).admit(next(case for case in drawn_cases(target, 40) if case.data == data))
    dice, before = Random(0), parent.case.measures()
    changes = [
        {name for name, value in case.measures().items() if value != before[name]}
        for case, _, position in (neighbour(target.generator, [parent.choices], dice) for _ in range(400))
        if position == 0
    ]
    assert set(map(frozenset, changes)) == {
        frozenset(names) for names in ([], ["float data"], ["argument 1.offset"], ["argument 2"], ["part.address"])
    }
    assert 10 < changes.count({"float data"}) < 60
