import numpy as np
import pytest

from stridefuzz.backends.reproducer import harness
from stridefuzz.backends.reproducer.data import steps_of


def unfolded(steps, unit):
    parts = [part for literal, back, count in steps for part in (literal.hex(), (back // unit, count // unit))]
    parts = [part for part in parts if part != (0, 0)]
    return harness.patterns(parts, np.dtype(f"u{unit}")).byteswap().tobytes()


@pytest.mark.parametrize("unit", [1, 2, 4, 8])
def test_any_mix_of_noise_and_repeats_comes_back(unit):
    dice = np.random.default_rng(unit)
    for _ in range(40):
        pieces = [dice.bytes(unit * int(dice.integers(1, 30))) for _ in range(3)] + [bytes(unit)]
        content = b"".join(pieces[dice.integers(4)] * int(dice.integers(1, 60)) for _ in range(dice.integers(1, 9)))
        assert unfolded(steps_of(content, unit), unit) == content


def test_the_transpose_of_data_that_repeats_is_short():
    content = np.resize(np.arange(1000, 1013, dtype="u4"), (700, 900)).T.tobytes()
    steps = steps_of(content, 4)
    assert len(steps) < 40 and sum(len(literal) for literal, _, _ in steps) < 300
    assert unfolded(steps, 4) == content


def test_noise_is_left_to_a_file():
    assert steps_of(np.random.default_rng(0).bytes(1 << 20), 4) is None
