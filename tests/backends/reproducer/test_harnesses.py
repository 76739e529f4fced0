"""Both harnesses against the judge, on drawn values."""

import re
import runpy
import subprocess
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from folders import write

from stridefuzz.backends.reproducer.c import _check_returned, c_program, double
from stridefuzz.backends.reproducer.python import python_script
from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.data import special_values
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.exchange import Expectation, Image, Outcome, Region, Returned, Tolerance
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.judge.elements import wrong_mask
from stridefuzz.oracles.judge.returns import wrong_returns

TOLERANCES = [None, Tolerance(), Tolerance(ulps=1), Tolerance(atol=1.5), Tolerance(ulps=3, rtol=0.25)]
NO_CALL = Call((), ())


def drawn(rng, dtype, tolerance, count=256):
    """An image, and patterns that are near its own: a few steps away, of the other sign, scaled, or special."""
    special, top = special_values(dtype), dtype.pattern.type((1 << dtype.bits) - 1)
    anything = np.frombuffer(rng.bytes(count * dtype.pattern.itemsize), dtype.pattern)
    want = np.where(rng.random(count) < 0.7, rng.choice(special, count), anything) & top
    with np.errstate(all="ignore"):
        values = want.view(dtype.numpy).astype(np.float64)
        scaled = values * rng.choice([0.75, 1, 1.25], count) + rng.choice([-1.5, 0, 1.5], count)
        options = [
            want,
            want ^ top // 2 + 1,
            scaled.astype(dtype.numpy).view(dtype.pattern),
            rng.choice(special, count),
        ]
    steps = rng.choice([-4, -3, -2, -1, 0, 0, 0, 1, 2, 3, 4], count).astype(dtype.pattern)
    got = (np.choose(rng.integers(0, 4, count), [each.astype(dtype.pattern) for each in options]) + steps) & top
    outputs, unjudged, any_nan = (rng.random(count) < share for share in (0.9, 0.05, 0.5))
    image = Image(dtype, dtype.pack(want), np.flatnonzero(outputs), unjudged, tolerance, find_any_nan=any_nan.copy)
    return image, got


@pytest.fixture(scope="module")
def comparisons():
    """A case with a buffer for each comparison, what a kernel left in each, and how many elements the judge blames."""
    rng, buffers, expectation, left, wrong = np.random.default_rng(0), [], Expectation({}, {}), {}, {}
    for dtype, tolerance in product(DTYPES.values(), TOLERANCES):
        image, got = drawn(rng, dtype, tolerance)
        mask = wrong_mask(image, Region("", image.expected, dtype.pack(got)))
        # With the right elements alone, a false pass and a false alarm cannot cancel in the count.
        for patterns, count in ((got, mask.sum()), (np.where(mask, dtype.unpack(image.expected), got), 0)):
            buffers.append(Buffer(name := f"{dtype.name}_{len(buffers)}", dtype.name, got.size, "output"))
            expectation.initial[name], expectation.images[name] = image.expected, image
            left[name] = dtype.pack(patterns)
            wrong |= {name: count} if count else {}
    assert len(wrong) > len(buffers) // 3
    return Case(NO_CALL, tuple(buffers)), expectation, left, wrong


def python_faults(case, expectation, call):
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), python_script(case, expectation, "", "pass"))
        return runpy.run_path(f"{folder}/repro.py")["test"](call)


def run_c(folder, case, expectation, declarations, call):
    write(folder, c_program(case, expectation, "", declarations, lambda *_: call))
    subprocess.run(["cc", "repro.c", "-o", "repro"], cwd=folder, check=True)
    return subprocess.run([folder / "repro"], cwd=folder, capture_output=True, text=True)


def test_the_python_harness_blames_the_elements_that_the_judge_does(comparisons):
    case, expectation, left, wrong = comparisons
    faults = python_faults(case, expectation, lambda buffers: [buffers[name].fill(left[name]) for name in left])
    assert {name: int(count) for name, count in re.findall(r"of (\w+) is .*; (\d+) wrong", "\n".join(faults))} == wrong


@pytest.mark.needs("cc")
@pytest.mark.slow
def test_the_c_harness_blames_the_elements_that_the_judge_does(comparisons, tmp_path):
    case, expectation, left, wrong = comparisons
    arrays = "\n".join(
        f"unsigned char {name}_left[] = {{{str(list(content))[1:-1]}}};" for name, content in left.items()
    )
    call = "\n".join(f"memcpy({name}_at, {name}_left, sizeof {name}_left);" for name in left)
    said = run_c(tmp_path, case, expectation, arrays, call).stdout
    assert {name: int(count) for name, count in re.findall(r"(\w+): 0 bytes .* (\d+) elements", said)} == wrong


RETURNS = [
    *product(
        [np.float32(x) for x in (0.1, 0.0, -0.0, 1.003, 1.01, 1.3, 3.39e38, np.inf, np.nan)],
        [
            Returned(0.1),
            Returned(float("nan")),
            Returned(0.0, DTYPES["f32"]),
            Returned(1.0, DTYPES["bf16"]),
            Returned(1.0, DTYPES["f16"], Tolerance(rtol=0.25)),
            Returned(float("inf"), DTYPES["bf16"], Tolerance(ulps=1)),
            Returned(float("nan"), DTYPES["f8e4m3fnuz"]),
        ],
    ),
    *product(
        [-2, -1, 1, 255, 2**62 + 1],
        [Returned(2**62), Returned(-1), Returned(255, DTYPES["u8"]), Returned(0, DTYPES["i32"], Tolerance(ulps=1))],
    ),
]


@pytest.mark.needs("cc")
def test_both_harnesses_take_the_returned_values_that_the_judge_does(tmp_path):
    case = Case(NO_CALL, ())
    # Too large for the type, a number becomes its NaN. The harnesses ask for a real one.
    returns = [(got, want) for got, want in RETURNS if want.dtype is not DTYPES["f8e4m3fnuz"] or not got > 1e38]
    wrong = [bool(wrong_returns(want, Outcome([], [], (got,)))) for got, want in returns]
    assert 10 < sum(wrong) < len(wrong) - 10
    for (got, want), is_wrong in zip(returns, wrong, strict=True):
        faults = python_faults(case, Expectation({}, {}, returned=want), lambda buffers, got=got: got)
        assert bool(faults) == is_wrong, (got, want)
    values = [f"long returned = {got}" if type(got) is int else f"float returned = {double(got)}" for got, _ in returns]
    checks = [f"{{ {value}; {_check_returned(want)} }}" for value, (_, want) in zip(values, returns, strict=True)]
    call = "".join(f'{check}\nprintf("wrong=%d\\n", failed), failed = 0;\n' for check in checks)
    said = run_c(tmp_path, case, Expectation({}, {}), "", call).stdout
    assert [each == "1" for each in re.findall(r"wrong=(\d)", said)] == wrong


@pytest.mark.needs("cc")
@pytest.mark.parametrize(
    ("may_refuse", "offset", "status"), [(True, 0, 0), (True, 2, 1), (True, 4, 1), (True, -1, 1), (False, 0, 1)]
)
def test_a_refusal_may_leave_outputs_unfinished_and_nothing_else(may_refuse, offset, status, tmp_path):
    case = Case(NO_CALL, (Buffer("dst", "u8", 4, "output"),), may_refuse=may_refuse, placements=(8,))
    expectation = Expectation({"dst": b"abcd"}, {"dst": Image(DTYPES["u8"], b"ABcd", slice(2))})
    assert run_c(tmp_path, case, expectation, "", f"dst_at[{offset}] = 0;\nabort();").returncode == status
    script = {"__name__": "repro"}
    body = f"buffers['dst'].memory[8 + {offset}] = 0\nraise Refused('no')"
    exec(python_script(case, expectation, "", body)["repro.py"], script)
    assert bool(script["test"]()) == status
