"""Which values pass for which, and when a pass says nothing."""

import numpy as np
import pytest

from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.exchange import Expectation, Image, Outcome, Refusal, Region, Returned, Tolerance
from stridefuzz.oracles.judge.elements import first_true, wrong_mask
from stridefuzz.oracles.judge.judge import is_plainly_right
from stridefuzz.oracles.judge.returns import wrong_returns
from stridefuzz.oracles.judge.substance import why_nothing_is_compared

F32, NAN, INF = DTYPES["f32"], np.nan, np.inf
LARGEST, OTHER_NAN = np.finfo("f4").max, np.uint32(0x7FC00001).view("f4")
STEP = float(np.spacing(np.float32(1)))


def floats(*values):
    return np.array(values, "f4").tobytes()


def wrong(actual, expected, outputs=slice(None), **image):
    region = Region("dst", b"", floats(*actual))
    return np.flatnonzero(wrong_mask(Image(F32, floats(*expected), outputs, **image), region)).tolist()


@pytest.mark.parametrize(
    ("tolerance", "expected", "right", "not_right"),
    [
        (None, 0.0, [0.0], [-0.0, NAN]),
        (None, NAN, [NAN], [OTHER_NAN, 0]),
        (Tolerance(), NAN, [OTHER_NAN], [0, INF]),
        (Tolerance(), 1, [1], [1 + STEP, NAN]),
        (Tolerance(ulps=1), 1 + STEP, [1, 1 + 2 * STEP], [1 + 3 * STEP, 1 - STEP, -1 - STEP]),
        (Tolerance(ulps=1), INF, [LARGEST], [-INF, np.uint32(0x7F800001).view("f4")]),
        (Tolerance(ulps=1), np.uint32(0x7F800001).view("f4"), [NAN], [INF]),
        (Tolerance(atol=0.5), 4, [3.5, 4.5], [3.4, 4.6, NAN]),
        (Tolerance(rtol=0.25), -4, [-3, -5], [-2.9, -5.1]),
        (Tolerance(atol=1, rtol=0.25), 4, [6], [6.1]),
        (Tolerance(rtol=0.25), INF, [INF], [LARGEST, 0, -INF]),
        (Tolerance(atol=INF), 1, [LARGEST], [INF]),
    ],
)
def test_a_tolerance_allows_what_it_says_and_no_more(tolerance, expected, right, not_right):
    actual = right + not_right
    assert wrong(actual, [expected] * len(actual), tolerance=tolerance) == list(range(len(right), len(actual)))


def test_leniency_ends_at_the_elements_that_it_is_for():
    assert wrong([2, 2, 2], [1, 1, 1], slice(1, 2), tolerance=Tolerance(atol=5)) == [0, 2]
    assert wrong([2, 1], [1, 1], tolerance=Tolerance(atol=5)) == []
    assert wrong([2, 2], [1, 1], unjudged=np.array([True, False])) == [1]
    any_nan = np.array([True, False, True, True]).copy
    assert wrong([OTHER_NAN, OTHER_NAN, 1, NAN], [NAN, NAN, NAN, 1], find_any_nan=any_nan) == [1, 2, 3]


def test_a_long_buffer_is_judged_to_its_last_element():
    actual = np.full(600_000, 1.25, "f4")
    actual[[0, 262_143, 262_144, -1]] = 2
    image = Image(F32, np.ones_like(actual).tobytes(), slice(None), tolerance=Tolerance(atol=0.5))
    mask = wrong_mask(image, Region("dst", b"", actual.tobytes()))
    assert first_true(mask, 10).tolist() == [0, 262_143, 262_144, 599_999]
    assert first_true(mask, 3).tolist() == [0, 262_143, 262_144]


@pytest.mark.parametrize(
    ("expected", "right", "not_right"),
    [
        (Returned(3), [3, np.int8(3), np.float32(3)], [4, -3, np.float32(3.5), np.float32(NAN)]),
        (Returned(2**62 + 1), [2**62 + 1], [2**62]),
        (Returned(0.1), [np.float32(0.1), np.float64(0.1)], [0, np.float64(np.float32(0.1))]),
        (Returned(NAN), [np.float32(NAN)], [np.float32(1)]),
        (Returned(1.0, F32, Tolerance(atol=0.5)), [np.float32(1.5)], [np.float32(1.6)]),
    ],
)
def test_each_builds_returned_value_is_judged(expected, right, not_right):
    assert is_plainly_right(Expectation({}, {}, returned=expected), Outcome([], [], tuple(right)))
    for value in not_right:
        outcome = Outcome([], [], (*right, value))
        assert not is_plainly_right(Expectation({}, {}, returned=expected), outcome)
        assert [each.text for each in wrong_returns(expected, outcome)] == [
            f"the kernel returned {value}, expected {expected.value}"
        ]
        assert not wrong_returns(expected, Outcome([], [], (value,), Refusal("no")))


def test_a_kernel_that_returns_nothing_cannot_match_a_value():
    with pytest.raises(BadInput, match="the kernel returns none"):
        wrong_returns(Returned(1), Outcome([], [], (None,)))


def lack(*expected, start=None, data=True, returned=None, illegal="", outputs=slice(None), **image):
    images = {"src": Image(F32 if data else DTYPES["i32"], floats(1), is_input=True)}
    images["dst"] = Image(F32, floats(*expected), outputs, **image)
    returned = None if returned is None else Returned(returned)
    return why_nothing_is_compared(Expectation({"dst": start}, images, illegal, returned))


def test_a_case_compares_something_if_one_result_could_be_wrong():
    first = np.array([True, False])
    assert [lack(1), lack(NAN, 1), lack(1, 2, unjudged=first), lack(NAN, data=False)] == [""] * 4
    assert [lack(NAN, returned=0), lack(returned=1.0), lack(illegal="a rule")] == [""] * 3


def test_a_case_that_compares_nothing_says_why():
    first = np.array([True, False])
    for why in (lack(), lack(1, outputs=np.array([], int), start=floats(1))):
        assert "no elements" in why
    unwritten = lack(1, outputs=slice(0), elements=slice(None), start=floats(1))
    for why in (unwritten, lack(1, start=floats(1)), lack(1, outputs=None)):
        assert "writes no output" in why
    for why in (lack(1, 2, unjudged=first | True), lack(1, 2, unjudged=first, outputs=slice(1))):
        assert "unspecified" in why
    for why in (lack(NAN), lack(1, NAN, unjudged=first), lack(1, NAN, outputs=np.array([1])), lack(returned=NAN)):
        assert "is NaN" in why
