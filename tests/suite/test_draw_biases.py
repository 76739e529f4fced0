import pytest
from hypothesis import given
from hypothesis import strategies as st

from stridefuzz.draws import RandomDraw, Swarm, replay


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


@pytest.mark.parametrize("align", [1, 2, 64, 2048, 4096])
def test_placements_are_aligned_and_replay(align):
    draw = RandomDraw(align, Swarm(0))
    aligns = [align, 1, align, 16] * 200
    placements = [draw.placement(each) for each in aligns]
    assert all(at == "end" or (0 <= at < 4096 and at % each == 0) for at, each in zip(placements, aligns, strict=True))
    again = replay([index for index, _ in draw.choices])
    assert [again.placement(each) for each in aligns] == placements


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


def test_every_pair_of_alignments_within_a_vector_is_drawn():
    pairs = samples(lambda draw: (draw.placement(1), draw.placement(1)), count=12_000)
    assert len({(a % 16, b % 16) for a, b in pairs if "end" not in (a, b)}) == 16 * 16
