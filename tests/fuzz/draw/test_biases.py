from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from stridefuzz.draw.sources import RandomDraw, Swarm, replay
from stridefuzz.generators.call.draw import KernelDraw


def samples(function, count=6000):
    swarms = [Swarm(seed) for seed in range(60)]
    return [function(RandomDraw(seed, swarms[seed % 60])) for seed in range(count)]


@given(st.integers(-(2**63), 2**63), st.integers(0, 2**63), st.integers(1, 5000), st.integers(0, 2**32))
def test_sizes_stay_in_their_range_and_replay(lo, span, multiple_of, seed):
    hi = lo + span + multiple_of
    draw = RandomDraw(seed, Swarm(seed))
    sizes = [draw.size(lo, hi, multiple_of) for _ in range(20)]
    assert all(lo <= size <= hi and size % multiple_of == 0 for size in sizes)
    again = replay([index for index, _ in draw.choices])
    assert [again.size(lo, hi, multiple_of) for _ in range(20)] == sizes


def test_a_wide_range_yields_boundaries_and_whole_pages():
    drawn = set(samples(lambda draw: draw.size(0, 100_000)))
    assert drawn >= {0, 1, 2, 3, 255, 256, 257, 65_535, 65_536, 65_537, 3 * 4096, 5 * 8192, 99_999, 100_000}


def test_a_signed_range_yields_small_negative_numbers():
    assert set(samples(lambda draw: draw.size(-(2**31), 2**31 - 1))) >= {-(2**31), -3, -2, -1, 0, 1, 2**31 - 1}


def test_later_sizes_are_often_related_to_earlier_ones():
    drawn = samples(lambda draw: [draw.size(0, 10_000) for _ in range(3)])
    unusual = [(a, b, c) for a, b, c in drawn if min(a, b) > 20 and a != b]
    # Even dice would give each of these less than once.
    assert sum(c == a for a, b, c in unusual) > 20
    assert sum(c == 2 * b for a, b, c in unusual) > 3
    assert sum(abs(a + b - c) <= 1 for a, b, c in unusual) > 10


def test_several_sizes_are_often_extreme_at_once():
    drawn = samples(lambda draw: [draw.size(0, 1000) for _ in range(4)])
    # Even dice would give about 23 of the first, and none of the second.
    assert sum(min(sizes) >= 750 for sizes in drawn) > 100
    assert sum(max(sizes) <= 1 for sizes in drawn) > 30


def test_a_float_scalar_is_often_a_notable_value():
    drawn = Counter(samples(lambda draw: repr(float(KernelDraw(draw).scalar("f32"))), count=1000))
    assert min(drawn[text] for text in ("0.0", "-0.0", "1.0", "-1.0")) > 25
    assert len(drawn) > 400
