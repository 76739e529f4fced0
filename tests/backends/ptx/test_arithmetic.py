"""Arithmetic against numpy, and against Python's unbounded integers."""

import math

import ml_dtypes
import numpy as np
import pytest
from ptx import elementwise

BF16 = ml_dtypes.bfloat16


def quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def field(a, start, length, n):
    start, length = start % 256, length % 256
    top = min(start + length, n)
    value = a >> start & (1 << max(top - start, 0)) - 1
    return value, bool(length) and a >> top - 1 & 1, max(top - start, 0)


#: `n` is the width. None where the result is up to the card.
INTEGER = {
    "add.T d, a, e": lambda a, b, c, n: a + b,
    "sub.T d, a, e": lambda a, b, c, n: a - b,
    "mul.lo.T d, a, e": lambda a, b, c, n: a * b,
    "mul.hi.T d, a, e": lambda a, b, c, n: a * b >> n,
    "mad.lo.T d, a, e, c": lambda a, b, c, n: a * b + c,
    "mad.hi.T d, a, e, c": lambda a, b, c, n: (a * b >> n) + c,
    "div.T d, a, e": lambda a, b, c, n: quotient(a, b) if b else None,
    "rem.T d, a, e": lambda a, b, c, n: a - quotient(a, b) * b if b else None,
    "min.T d, a, e": lambda a, b, c, n: min(a, b),
    "max.T d, a, e": lambda a, b, c, n: max(a, b),
    "sad.T d, a, e, c": lambda a, b, c, n: abs(a - b) + c,
    "shr.T d, a, e": lambda a, b, c, n: a >> min(b % (1 << min(n, 32)), 64),
    "shl.B d, a, e": lambda a, b, c, n: a << min(b % (1 << min(n, 32)), 64),
    "popc.B d, a": lambda a, b, c, n: (a % (1 << n)).bit_count(),
    "clz.B d, a": lambda a, b, c, n: n - (a % (1 << n)).bit_length(),
    "brev.B d, a": lambda a, b, c, n: int(f"{a % (1 << n):0{n}b}"[::-1], 2),
    "setp.lt.T %p0, a, e; selp.B d, a, c, %p0": lambda a, b, c, n: a if a < b else c,
    "setp.ge.T %p0|%p1, a, e; selp.B d, 1, 2, %p1": lambda a, b, c, n: 2 if a >= b else 1,
}
WIDTHS = [(kind, bits) for kind in "su" for bits in (16, 32, 64)]
WORDS = {
    "mul.wide.s32 d, a, e; shr.u64 d, d, 20": lambda a, b, c: a * b >> 20,
    "add.sat.s32 d, a, e": lambda a, b, c: max(min(a + b, 2**31 - 1), -(2**31)),
    "bfe.u32 d, a, e, c": lambda a, b, c: field(a % 2**32, b, c, 32)[0],
    "bfe.s32 d, a, e, c": lambda a, b, c: (part := field(a % 2**32, b, c, 32))[0] - (part[1] << part[2]),
    "lop3.b32 d, a, e, c, 0xCA": lambda a, b, c: a & b | ~a & c,
    "prmt.b32 d, a, e, 0x5B02": lambda a, b, c: a >> 16 & 255 | (a & 255) << 8 | (a < 0) * 0xFF0000 | b >> 8 << 24,
    "shf.r.wrap.b32 d, a, e, c": lambda a, b, c: (b << 32 | a % 2**32) >> c % 32,
    "add.cc.u32 d, a, e; addc.u32 d, c, 0": lambda a, b, c: c + (a % 2**32 + b % 2**32 >> 32),
    "sub.cc.u32 d, a, e; subc.u32 d, c, 0": lambda a, b, c: c - (a % 2**32 < b % 2**32),
    "add.s16x2 d, a, e": lambda a, b, c: (a + b) % 65536 | (a >> 16) + (b >> 16) << 16,
}
FLOAT = {
    "add.rn.T d, a, e": np.add,
    "sub.T d, a, e": np.subtract,
    "mul.rn.T d, a, e": np.multiply,
    "neg.T d, a": lambda a, b: -a,
    "abs.T d, a": lambda a, b: abs(a),
    "min.T d, a, e": lambda a, b: np.where(
        a != a, b, np.where(b != b, a, np.where((a < b) | ((a == b) & np.signbit(a)), a, b))
    ),
    "setp.ltu.T %p0, a, e; selp.b64 d, a, e, %p0": lambda a, b: np.where(a >= b, b, a),
}
FLOATS = {"f16": np.float16, "bf16": BF16, "f32": np.float32, "f64": np.float64}
#: The type of all operands, the inputs and the result.
EXAMPLES = {
    "fma.rn.f32 d, a, e, c": (np.float32, (1 + 2**-12, 1 + 2**-12, -1), 2**-11 + 2**-24),
    # The product is a tie, which an addend far below a double's last place must break.
    "fma.rn.bf16 d, a, e, c": (BF16, (1.5, 1 + 2**-7, -(2**-100)), 1.5 + 2**-7),
    "add.rp.f32 d, a, e": (np.float32, (1, 2**-60), 1 + 2**-23),
    "div.rz.f64 d, a, e": (np.float64, (1, 10), math.nextafter(0.1, 0)),
    "mul.ftz.f32 d, a, e": (np.float32, (-(2**-100), 2**-30), -0.0),
    "max.NaN.f32 d, a, e": (np.float32, (1, np.nan), np.nan),
    "ex2.approx.f32 d, a": (np.float32, (-3,), 0.125),
    "rsqrt.approx.f32 d, a": (np.float32, (0.25,), 2),
    "add.f32 d, a, 0f40400000": (np.float32, (1,), 4),
    "add.f64 d, a, -1.5": (np.float64, (1,), -0.5),
}

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::RuntimeWarning")]


def spelt(text, kind, bits):
    return text.replace(".T", f".{kind}{bits}").replace(".B", f".b{bits}")


@pytest.fixture(scope="module")
def run():
    integers = [spelt(text, *width) for text in INTEGER for width in WIDTHS]
    floats = [text.replace(".T", f".{name}") for text in FLOAT for name in FLOATS]
    return elementwise([*integers, *WORDS, *floats, *EXAMPLES])


def operands(dtype):
    dice, unsigned = np.random.default_rng(0), np.dtype(f"u{np.dtype(dtype).itemsize}")
    bits = 8 * unsigned.itemsize
    edges = [0, 1, 2, 7, 15, 16, 31, 32, 33, 64, 2 ** (bits - 1), 2 ** (bits - 1) - 1, 2**bits - 1]
    pool = np.concatenate([np.array(edges, unsigned), dice.integers(0, 2**bits, 20, unsigned)])
    return dice.choice(pool, (3, 2000)).view(dtype)


def assert_integers(got, want, text):
    modulus = 1 << 8 * got.itemsize
    assert [
        one for one, other in zip(got.tolist(), want, strict=True) if other is not None and (one - other) % modulus
    ] == [], text


@pytest.mark.parametrize(("kind", "bits"), WIDTHS)
def test_integers(run, kind, bits):
    dtype = f"{'i' if kind == 's' else 'u'}{bits // 8}"
    inputs = operands(dtype)
    for text, rule in INTEGER.items():
        assert_integers(
            run(spelt(text, kind, bits), dtype, *inputs), [rule(*row, bits) for row in inputs.T.tolist()], text
        )


def test_words(run):
    inputs = operands("i4")
    for text, rule in WORDS.items():
        assert_integers(run(text, "i4", *inputs), [rule(*row) for row in inputs.T.tolist()], text)


def is_same(got, want):
    return ((got.view(f"u{got.itemsize}") == want.view(f"u{got.itemsize}")) | ((got != got) & (want != want))).all()


@pytest.mark.parametrize("name", FLOATS)
def test_floats(run, name):
    dtype = FLOATS[name]
    a, b = np.concatenate([operands(dtype)[:2], np.random.default_rng(0).normal(size=(2, 2000)).astype(dtype)], axis=1)
    for text, rule in FLOAT.items():
        assert is_same(run(text.replace(".T", f".{name}"), dtype, a, b), rule(a, b)), text


def test_examples(run):
    for text, (dtype, inputs, want) in EXAMPLES.items():
        assert is_same(run(text, dtype, *(np.array([each], dtype) for each in inputs)), np.array([want], dtype)), text
