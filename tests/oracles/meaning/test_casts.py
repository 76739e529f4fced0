import itertools
import math
from fractions import Fraction

import gfloat
import numpy as np
import pytest
from gfloat import formats

from stridefuzz.generators.program.cast_inputs import cast_inputs
from stridefuzz.oracles.case.dtypes import COMMON_DTYPES, DTYPES
from stridefuzz.oracles.meaning import casts
from stridefuzz.oracles.meaning.casts import Latitude, ValueClass


def fnuz(name, precision, bias):
    """gfloat has no name for AMD's types: no infinity, and the pattern of -0 is the one NaN."""
    return gfloat.FormatInfo(
        name,
        8,
        precision,
        bias=bias,
        is_signed=True,
        domain=gfloat.Domain.Finite,
        has_nz=False,
        num_high_nans=0,
        has_subnormals=True,
        is_twos_complement=False,
    )


FORMATS = {
    "f64": formats.format_info_binary64,
    "f32": formats.format_info_binary32,
    "f16": formats.format_info_binary16,
    "bf16": formats.format_info_bfloat16,
    "f8e4m3fn": formats.format_info_ocp_e4m3,
    "f8e5m2": formats.format_info_ocp_e5m2,
    "f8e4m3fnuz": fnuz("e4m3fnuz", 4, 8),
    "f8e5m2fnuz": fnuz("e5m2fnuz", 3, 16),
    "f4e2m1fn": formats.format_info_ocp_e2m1,
}
INTEGERS = [name for name in COMMON_DTYPES if name not in FORMATS]


def sweep(source, target):
    """The inputs that are judged, and the oracle's results."""
    source, target = DTYPES[source], DTYPES[target]
    patterns = np.array(cast_inputs(source, target), source.pattern)
    patterns = patterns[~casts.undefined(source, target, patterns, Latitude())]
    return patterns, casts.cast(source, target, patterns)


def decode(name, patterns):
    with np.errstate(all="ignore"):
        return (
            patterns.view(np.float64) if name == "f64" else gfloat.decode_ndarray(FORMATS[name], patterns.astype(int))
        )


def whole(name, pattern):
    bits = DTYPES[name].bits
    return pattern - (1 << bits) if name[0] == "i" and pattern >> bits - 1 else pattern


def one(name, value):
    return np.array([value], DTYPES[name].numpy).view(DTYPES[name].pattern)


@pytest.mark.parametrize(("source", "target"), list(itertools.permutations(FORMATS, 2)))
def test_float_casts_agree_with_gfloat(source, target):
    patterns, results = sweep(source, target)
    with np.errstate(all="ignore"):
        wanted = gfloat.round_ndarray(FORMATS[target], decode(source, patterns), sat=target == "f4e2m1fn")
    got = decode(target, results)
    np.testing.assert_array_equal(got, wanted)
    assert (np.signbit(got) == np.signbit(wanted))[~np.isnan(got)].all()


@pytest.mark.parametrize("source", ["i4", "u8", "i32", "u32", "i64", "u64"])
def test_integers_round_once_to_the_nearest_even_float(source):
    for target, info in FORMATS.items():
        patterns, results = sweep(source, target)
        for pattern, got in zip(patterns.tolist(), decode(target, results).tolist(), strict=True):
            number = whole(source, pattern)
            unit = 1 << max(abs(number).bit_length() - info.precision, 0)
            wanted = round(Fraction(number, unit)) * unit
            assert got == (wanted if abs(wanted) <= info.max else math.copysign(math.inf, number))


@pytest.mark.parametrize("target", INTEGERS)
def test_floats_lose_their_fraction_and_integers_wrap(target):
    for source in ("f32", "f64", "f8e5m2"):
        patterns, results = sweep(source, target)
        assert [whole(target, got) for got in results.tolist()] == [int(x) for x in decode(source, patterns)]
    for source in ("i4", "u8", "i32", "u64"):
        patterns, results = sweep(source, target)
        assert results.tolist() == [whole(source, x) % (1 << DTYPES[target].bits) for x in patterns.tolist()]


@pytest.mark.parametrize(
    ("target", "value", "latitude", "is_undefined"),
    [
        ("f8e4m3fn", 464, Latitude(), False),
        ("f8e4m3fn", 465, Latitude(), True),
        ("f8e4m3fn", math.nan, Latitude(), False),
        ("f4e2m1fn", math.nan, Latitude(), True),
        ("f8e5m2", 1e9, Latitude(), False),
        ("f8e5m2", 1e9, Latitude(saturates=True), True),
        ("bf16", math.nan, Latitude(finite_only=("bf16",)), True),
        ("f16", math.nan, Latitude(finite_only=("bf16",)), False),
        ("u8", -0.9, Latitude(), False),
        ("u8", -1, Latitude(), True),
        ("i8", 127.9, Latitude(), False),
        ("i64", 2.0**63, Latitude(), True),
        ("f64", 1e-40, Latitude(), False),
        ("f64", 1e-40, Latitude(flushes_subnormals=True), True),
        ("f16", 1e-6, Latitude(flushes_subnormals=True), False),
    ],
)
def test_what_is_left_unjudged(target, value, latitude, is_undefined):
    assert casts.undefined(DTYPES["f32"], DTYPES[target], one("f32", value), latitude)[0] == is_undefined


@pytest.mark.parametrize(
    ("source", "target", "value", "value_class"),
    [
        ("f32", "f8e4m3fn", 0.015, ValueClass.TINY),
        ("f32", "f16", 1.5, ValueClass.EXACT),
        ("f32", "f16", 0.1, ValueClass.INEXACT),
        ("f32", "f16", -0.0, ValueClass.TINY),
        ("f32", "f16", 65520, ValueClass.HUGE),
        ("f64", "f16", 1 + 2**-11 + 2**-40, ValueClass.NEAR_TIE),
        ("i32", "bf16", 2**30 + 2**22 + 1, ValueClass.NEAR_TIE),
    ],
)
def test_value_classes(source, target, value, value_class):
    assert casts.value_classes(DTYPES[source], DTYPES[target], one(source, value))[0] == value_class


@pytest.mark.parametrize(("source", "target"), [("f64", "f16"), ("i32", "bf16"), ("u64", "f32"), ("f32", "f8e5m2")])
def test_edge_values_expose_rounding_twice(source, target):
    patterns, results = sweep(source, target)
    detours = casts.rounded_twice(DTYPES[source], DTYPES[target], patterns)
    assert any((twice != results).sum() > 10 for twice in detours.values())


def test_narrow_sources_are_cast_from_every_pattern():
    assert cast_inputs(DTYPES["bf16"], DTYPES["f32"]) == tuple(range(65536))
