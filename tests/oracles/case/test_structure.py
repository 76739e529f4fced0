import hashlib

import numpy as np
import pytest

from stridefuzz.oracles.case.buffer import Between, Buffer
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.structure import STARTS, structured_elements


def samples(dtype, length=256, domain=None, style="patterns", slot=0, count=200):
    buffer = Buffer("b", dtype, length, "input", domain=domain)
    return [structured_elements(buffer, (1 + at) * STARTS + 37 * at % STARTS, slot, style) for at in range(count)]


def longest(mask):
    return np.diff(np.flatnonzero(np.concatenate([[True], ~mask, [True]]))).max() - 1


STRUCTURES = {
    "run": lambda x: longest((x[1:] == x[:-1]) & (x[1:] != 0)) >= 32,
    "zero block": lambda x: longest(x == 0) >= 32 and np.unique(x).size > 32,
    "alphabet": lambda x: 2 <= np.unique(x).size <= 4 and (x[1:] != x[:-1]).sum() > 64,
    "sorted": lambda x: (x[1:] > x[:-1]).all(),
    "repeat": lambda x: any(
        longest((x[gap:] == x[:-gap]) & (x[gap:] != x[gap - 1 : -1])) >= 24 for gap in range(5, 99)
    ),
    "sparse": lambda x: 0 < np.count_nonzero(x) < 16 and longest(x != 0) < 3,
    "distinct": lambda x: np.unique(x).size == x.size,
}


@pytest.mark.parametrize("name", STRUCTURES)
def test_each_structure_is_common(name):
    assert sum(map(STRUCTURES[name], samples("u32"))) >= 2


def test_floats_have_ties():
    assert any((np.abs(each.view("f4")[np.isfinite(each.view("f4"))]) % 1 == 0.5).sum() > 64 for each in samples("f32"))


def test_two_inputs_are_now_and_then_equal():
    equal = sum(
        np.array_equal(*pair) and pair[0].any() for pair in zip(samples("u32"), samples("u32", slot=1), strict=True)
    )
    assert 10 < equal < 50


@pytest.mark.parametrize(
    ("dtype", "domain"),
    [
        ("i32", Between(-7, 92, 3)),
        ("u64", Between(2**63, 2**63 + 5)),
        ("i4", Between(-2, 1)),
        ("bf16", Between(0.25, 3.0)),
    ],
)
def test_data_stays_within_its_range(dtype, domain):
    numbers = {number for each in samples(dtype, 64, domain) for number in each.view(DTYPES[dtype].numpy).tolist()}
    assert (min(numbers), max(numbers)) == (domain.lo, domain.hi)
    assert DTYPES[dtype].is_float or all((number - domain.lo) % domain.step == 0 for number in numbers)


@pytest.mark.parametrize("dtype", [name for name, each in DTYPES.items() if each.is_float])
def test_finite_data_stays_finite(dtype):
    for domain, style in (("finite", "patterns"), (None, "ordinary")):
        assert np.isfinite(np.concatenate(samples(dtype, 64, domain, style, count=40)).view(DTYPES[dtype].numpy)).all()


def test_a_shorter_buffer_has_the_start_of_a_longer_ones_data():
    for short, long in zip(samples("u16", 100, count=16), samples("u16", 150_000, count=16), strict=True):
        assert np.array_equal(short, long[:100])


def test_stored_cases_keep_their_data():
    kinds = [("u8", None), ("f32", None), ("i64", Between(-5, 1000)), ("f16", "finite"), ("u4", None)]
    data = [
        each for dtype, domain in kinds for slot in (0, 1) for each in samples(dtype, 300, domain, slot=slot, count=64)
    ]
    assert hashlib.sha256(b"".join(each.tobytes() for each in data)).hexdigest()[:16] == "55e81b4aa7b6cb06"
