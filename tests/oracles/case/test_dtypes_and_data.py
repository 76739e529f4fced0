import hashlib

import ml_dtypes
import numpy as np
import pytest

from stridefuzz.oracles.case import data
from stridefuzz.oracles.case.buffer import Between, Buffer
from stridefuzz.oracles.case.dtypes import COMMON_DTYPES, dtype
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.exchange import Tolerance
from stridefuzz.oracles.judge.compare import within
from stridefuzz.oracles.meaning.numbers import far_from

EVERY_DTYPE = pytest.mark.parametrize("kind", COMMON_DTYPES.values(), ids=COMMON_DTYPES)


def test_names_are_mlirs_and_numpys_are_accepted():
    assert dtype("i4").bits == 4
    assert dtype("u8").bits == 8
    assert dtype("BF16") is dtype("bfloat16") is dtype(ml_dtypes.bfloat16) is dtype(np.dtype(ml_dtypes.bfloat16))
    assert dtype(np.float32) is dtype("float32") is dtype("f32")
    with pytest.raises(BadInput, match="did you mean 'f8e4m3fn'"):
        dtype("f8e4m3")


@pytest.mark.parametrize(
    ("name", "values", "memory"),
    [
        ("i4", [1, -1, -8], "f1 08"),
        ("u4", [1, 2, 15, 0], "21 0f"),
        ("f4e2m1fn", [0.5, -6.0], "f1"),
        ("bf16", [1.0, -2.0], "803f 00c0"),
        ("f8e4m3fn", [448.0, -1.0], "7e b8"),
        ("f8e4m3fnuz", [240.0, 1.0], "7f 40"),
        ("f8e5m2", [np.inf, 1.0], "7c 3c"),
        ("f8e5m2fnuz", [57344.0, 1.0], "7f 40"),
    ],
)
def test_values_lie_in_memory_as_their_formats_say(name, values, memory):
    kind = dtype(name)
    patterns = np.array(values, kind.numpy).view(kind.pattern)
    assert kind.pack(patterns) == bytes.fromhex(memory)
    assert kind.unpack(bytes.fromhex(memory))[: len(values)].view(kind.numpy).astype(float).tolist() == values


@pytest.mark.parametrize("kind", [kind for kind in COMMON_DTYPES.values() if kind.is_float], ids=lambda kind: kind.name)
def test_special_values_hold_every_class_that_ml_dtypes_has(kind):
    with np.errstate(invalid="ignore"):
        values = data.special_values(kind).view(kind.numpy).astype(np.float64)
    limits = ml_dtypes.finfo(kind.numpy)
    assert {0.0, float(limits.smallest_subnormal), float(limits.tiny), float(limits.max)} <= set(values)
    assert np.isnan(values).any() == (kind.bits > 4)


@EVERY_DTYPE
def test_plain_data_is_as_distinct_as_the_dtype_allows(kind):
    count = min(1 << kind.bits, 200)
    assert np.unique(data.elements(kind, data.plain_seed(12345), 0, count)).size == count


def test_the_variants_of_poison_and_prefill_differ_everywhere():
    size = 300_000
    first, second = (data.poison(7, 1, size, variant) for variant in (0, 1))
    assert (first != second).all()
    assert not np.isin(first, [0, 255]).any()
    assert (first == data.poison(7, 2, size)).mean() < 0.01
    flips = [data.flips(7, 0, size, variant) for variant in (0, 1)]
    for bytes_ in (*flips, flips[0] ^ flips[1]):
        assert (bytes_ & 15).all()
        assert (bytes_ >> 4).all()


def test_data_of_format_1_never_changes():
    digest = hashlib.sha256()
    for seed in (0, 70_000, 140_000, 2**47 + 200_000):
        for kind in COMMON_DTYPES.values():
            digest.update(data.elements(kind, seed, 1, 140_000).tobytes())
            bounds = Between(-1.0, 4.0) if kind.is_float else Between(0, 6, 2)
            for domain in ("finite", bounds):
                digest.update(
                    data.input_elements(Buffer("x", kind.name, 99, "input", domain=domain), seed, 0).tobytes()
                )
        for variant in (0, 1):
            digest.update(data.poison(seed, 2, 140_000, variant).tobytes() + data.flips(seed, 2, 99, variant).tobytes())
    assert digest.hexdigest()[:16] == "670870e6944aed90"


@EVERY_DTYPE
def test_a_domain_holds_the_data_and_reaches_its_ends(kind):
    bounds = Between(-1.5, 3.0) if kind.is_float else Between(1, 7, 3)
    patterns = data.input_elements(Buffer("x", kind.name, 2000, "input", domain=bounds), 3 << 16, 0)
    values = patterns.view(kind.numpy).astype(np.float64)
    assert (values.min(), values.max()) == (bounds.lo, bounds.hi)
    assert kind.is_float or set(values) == {1, 4, 7}
    finite = data.input_elements(Buffer("x", kind.name, 2000, "input", domain="finite"), 3 << 16, 0)
    assert np.isfinite(finite.view(kind.numpy).astype(np.float64)).all()


@pytest.mark.parametrize(
    ("got", "want", "tolerance", "right"),
    [
        (1.0 + 2**-23, 1.0, Tolerance(ulps=1), True),
        (1.0 + 2**-22, 1.0, Tolerance(ulps=1), False),
        (-(2.0**-149), 2.0**-149, Tolerance(ulps=2), True),
        (-0.0, 0.0, Tolerance(), False),
        (np.nan, -np.nan, Tolerance(), True),
        (np.nan, 1.0, Tolerance(atol=1e30), False),
        (np.finfo("f4").max, np.inf, Tolerance(atol=1e38, rtol=1.0), False),
        (np.finfo("f4").max, np.inf, Tolerance(ulps=1), True),
        (np.inf, np.finfo("f4").max, Tolerance(ulps=1), True),
        (np.inf, np.nextafter(np.finfo("f4").max, np.float32(0)), Tolerance(ulps=1), False),
        (np.nan, np.inf, Tolerance(ulps=1 << 30), False),
        (100.5, 100.0, Tolerance(rtol=0.01), True),
        (102.0, 100.0, Tolerance(rtol=0.01), False),
    ],
)
def test_tolerances(got, want, tolerance, right):
    patterns = (np.array([value], "f4").view("u4") for value in (got, want))
    assert within(dtype("f32"), *patterns, tolerance).tolist() == [right]


@EVERY_DTYPE
def test_the_prefill_under_a_tolerance_always_fails_it(kind):
    expected = data.elements(kind, 3 << 16, 0, 5000)
    for variant in (0, 1):
        assert not within(kind, far_from(kind, expected, variant), expected, Tolerance(1, 0.5, 0.1)).any()
