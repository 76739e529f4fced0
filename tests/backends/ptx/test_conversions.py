"""Every conversion, against ml_dtypes and numpy."""

from fractions import Fraction
from itertools import product

import ml_dtypes
import numpy as np
import pytest
from ptx import elementwise

FLOATS = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}
BYTES = {"e4m3": ml_dtypes.float8_e4m3fn, "e5m2": ml_dtypes.float8_e5m2}
INTEGERS = {
    f"{kind}{bits}": np.dtype(f"{'i' if kind == 's' else 'u'}{bits // 8}") for kind in "su" for bits in (8, 16, 32, 64)
}
TYPES = FLOATS | BYTES | INTEGERS
MODES = ("rn", "rz", "rm", "rp")

TO_FLOAT = [(mode, to, of) for mode, to, of in product(MODES, FLOATS, FLOATS | INTEGERS) if to != of]
TO_INTEGER = list(product(MODES, INTEGERS, FLOATS))
BETWEEN_INTEGERS = list(product(("", ".sat"), INTEGERS, INTEGERS))
OTHERS = [
    *(f"cvt.rn.satfinite.{name}x2.f32 d, a, e" for name in BYTES),
    *(f"cvt.rn.satfinite.{name}x2.f16x2 d, a" for name in BYTES),
    *(f"cvt.rn.f16x2.{name}x2 d, a" for name in BYTES),
    *(f"cvt.rn.{name}x2.f32 d, a, e" for name in ("f16", "bf16")),
    *(f"cvt.{mode}i.f32.f32 d, a" for mode in MODES),
    "cvt.rna.tf32.f32 d, a",
    "cvt.rn.relu.f16.f32 d, a",
    "cvt.sat.f32.f32 d, a",
    "cvt.ftz.f64.f32 d, a",
]
WHOLE = {"rn": np.rint, "rz": np.trunc, "rm": np.floor, "rp": np.ceil}

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::RuntimeWarning")]


@pytest.fixture(scope="module")
def run():
    return elementwise(
        [f"cvt.{mode}.{to}.{of} d, a" for mode, to, of in TO_FLOAT]
        + [f"cvt.{mode}i.{to}.{of} d, a" for mode, to, of in TO_INTEGER]
        + [f"cvt{sat}.{to}.{of} d, a" for sat, to, of in BETWEEN_INTEGERS]
        + OTHERS
    )


def patterns(name, count=4096):
    """All of a narrow type. Of a wider one: any bits, few bits and so ties, and what lies next to those."""
    dtype, dice = np.dtype(TYPES[name]), np.random.default_rng(0)
    unsigned, bits = np.dtype(f"u{dtype.itemsize}"), 8 * dtype.itemsize
    if bits <= 16:
        return np.arange(1 << bits, dtype=unsigned).view(dtype)
    noise = dice.integers(0, 1 << bits, count, unsigned)
    if name in FLOATS:
        near = (dice.normal(size=count) * 2.0 ** dice.integers(-28, 66, count)).astype(dtype)
        noise = np.concatenate(
            [noise, near.view(unsigned), np.array([0, np.inf, -np.inf, np.nan], dtype).view(unsigned)]
        )
    else:
        noise = np.concatenate([noise, noise >> dice.integers(0, bits, count, unsigned)])
    cleared = dice.integers(0, bits - 8, len(noise), unsigned)
    few = noise >> cleared << cleared
    return np.concatenate([noise, few, few + 1, few - 1]).view(dtype)


def exact(values):
    """In a type that holds every one of 64 bits."""
    return (values if values.dtype.kind in "iu" else values.astype(np.float64)).astype(np.longdouble)


def rounded(values, dtype, mode):
    """ml_dtypes gives a neighbour, though by way of f32 not always the nearest. The mode picks among it and its own."""
    wanted, near = exact(values), values.astype(np.float64).astype(dtype)
    below = np.where(exact(near) > wanted, np.nextafter(near, dtype(-np.inf)), near)
    above = np.where(exact(near) < wanted, np.nextafter(near, dtype(np.inf)), near)
    if mode != "rn":
        return np.where({"rm": False, "rp": True, "rz": wanted < 0}[mode], above, below)
    beyond = np.longdouble(2) ** ml_dtypes.finfo(dtype).maxexp
    down, up = wanted - np.maximum(exact(below), -beyond), np.minimum(exact(above), beyond) - wanted
    is_even = above.view(f"u{above.itemsize}") % 2 == 0
    return np.where((up < down) | ((up == down) & is_even), above, below)


def assert_same(got, want, what=""):
    unsigned = f"u{got.itemsize}"
    assert ((got.view(unsigned) == want.view(unsigned)) | ((got != got) & (want != want))).all(), what


def test_the_model_of_rounding_is_that_of_ml_dtypes_and_of_exact_fractions():
    values = patterns("f32")
    for dtype in (np.float16, ml_dtypes.bfloat16):
        assert_same(rounded(values, dtype, "rn"), values.astype(dtype))
    assert Fraction(float(rounded(np.array([2**62 + 2**38 + 1]), np.float32, "rn")[0])) == 2**62 + 2**39


@pytest.mark.parametrize("source", FLOATS | INTEGERS)
def test_to_floats_in_each_mode(run, source):
    values = patterns(source)
    for mode, to, _ in (each for each in TO_FLOAT if each[2] == source):
        text = f"cvt.{mode}.{to}.{source} d, a"
        assert_same(run(text, FLOATS[to], values), rounded(values, FLOATS[to], mode), text)


@pytest.mark.parametrize("source", FLOATS)
def test_to_integers_saturates(run, source):
    values = patterns(source)
    for mode, to, _ in (each for each in TO_INTEGER if each[2] == source):
        text, limits = f"cvt.{mode}i.{to}.{source} d, a", np.iinfo(INTEGERS[to])
        want = np.clip(WHOLE[mode](exact(values)), np.longdouble(limits.min), np.longdouble(limits.max)).astype(
            INTEGERS[to]
        )
        # As the manual says under "cvt".
        want.view(f"u{want.itemsize}")[values != values] = 1 << limits.bits - 1 if "64" in to + source else 0
        assert_same(run(text, INTEGERS[to], values), want, text)


def test_between_integers(run):
    for sat, to, source in BETWEEN_INTEGERS:
        values, limits = patterns(source, 256), np.iinfo(INTEGERS[to])
        clipped = np.clip(exact(values), np.longdouble(limits.min), np.longdouble(limits.max))
        text = f"cvt{sat}.{to}.{source} d, a"
        assert_same(run(text, INTEGERS[to], values), (clipped if sat else values).astype(INTEGERS[to]), text)


@pytest.mark.parametrize("name", BYTES)
def test_8_bit_floats_go_in_pairs_and_saturate(run, name):
    dtype = BYTES[name]
    most = float(ml_dtypes.finfo(dtype).max)
    singles, halves = patterns("f32"), patterns("f16")
    got = run(f"cvt.rn.satfinite.{name}x2.f32 d, a, e", np.uint16, singles[1::2].copy(), singles[::2].copy())
    assert_same(got.view(dtype), np.clip(singles, -most, most).astype(dtype))
    got = run(f"cvt.rn.satfinite.{name}x2.f16x2 d, a", np.uint16, halves.view(np.uint32))
    assert_same(got.view(dtype), np.clip(halves, -most, most).astype(dtype))
    got = run(f"cvt.rn.f16x2.{name}x2 d, a", np.uint32, patterns(name).view(np.uint16))
    assert_same(got.view(np.float16), patterns(name).astype(np.float16))


def test_the_other_modifiers(run):
    values = patterns("f32")
    for name in ("f16", "bf16"):
        got = run(f"cvt.rn.{name}x2.f32 d, a, e", np.uint32, values[1::2].copy(), values[::2].copy())
        assert_same(got.view(FLOATS[name]), values.astype(FLOATS[name]))
    for mode in MODES:
        assert_same(run(f"cvt.{mode}i.f32.f32 d, a", np.float32, values), WHOLE[mode](values))
    finite = values[np.isfinite(values)]
    assert_same(run("cvt.rna.tf32.f32 d, a", np.uint32, finite), finite.view(np.uint32) + 0x1000 & 0xFFFFE000)
    assert_same(
        run("cvt.rn.relu.f16.f32 d, a", np.float16, values), np.where(values <= 0, 0, values).astype(np.float16)
    )
    assert_same(run("cvt.sat.f32.f32 d, a", np.float32, values), np.where(values > 0, np.minimum(values, 1), 0))
    flushed = np.where(np.abs(values) < 2.0**-126, np.copysign(np.float32(0), values), values)
    assert_same(run("cvt.ftz.f64.f32 d, a", np.float64, values), flushed.astype(np.float64))
