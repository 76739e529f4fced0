"""The judge, on a backend that is a few lines of numpy with a known bug in each test."""

import numpy as np
import pytest

from stridefuzz.backends.memory.host import GuardedMemory
from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.copy import Copy
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.exchange import Outcome, Refusal, Setup
from stridefuzz.oracles.case.layout import Layout, View
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.judge.judge import judge
from stridefuzz.oracles.meaning.copy import CopyMeaning

REACH = 512


def copy_case(count, src_stride=1, dst_stride=1, dtype="bf16", placements=(64, 64), **more):
    sides = (("src", src_stride, "input"), ("dst", dst_stride, "output"))
    buffers = tuple(Buffer(name, dtype, (count - 1) * step + 1, role, 2) for name, step, role in sides)
    return Case(
        Copy(*(View(name, Layout(count, step)) for name, step, _ in sides)), buffers, placements=placements, **more
    )


def verdict_on(case, kernel):
    """`kernel` gets views in which element 0 of a buffer is at index REACH."""
    pattern = DTYPES[case.buffers[0].dtype].pattern

    def run(case, setup):
        memory = GuardedMemory(case, setup)
        starts = (memory.array(slot)[:1].view("u1") for slot in (0, 1))
        shifted = (np.lib.stride_tricks.as_strided(start, (2,), (-REACH * pattern.itemsize,))[1:] for start in starts)
        views = [
            np.lib.stride_tricks.as_strided(at, (2 * REACH * pattern.itemsize,), (1,)).view(pattern) for at in shifted
        ]
        return memory.watch(lambda: kernel(*views))

    oracle = CopyMeaning()
    expectation = oracle.expect(case)
    return judge(case, expectation, run(case, Setup(expectation.initial)), oracle, run)


def moving(count, src_at=0, dst_at=0, src_stride=1, dst_stride=1):
    def kernel(src, dst):
        for index in range(count):
            dst[REACH + dst_at + index * dst_stride] = src[REACH + src_at + index * src_stride]

    return kernel


def test_a_right_copy_passes():
    assert verdict_on(copy_case(8, 3, 2), moving(8, src_stride=3, dst_stride=2)) is None


@pytest.mark.parametrize("placements", [(64, 64), ("end", "end"), (0, "end")])
def test_the_width_bug_is_measured_wherever_the_guard_pages_are(placements):
    verdict = verdict_on(copy_case(64, placements=placements), moving(128))
    assert str(verdict.symptoms[0]) == (
        "overrun: 128 bytes written past the end of dst (128 bytes long); they are the 128 bytes that follow src"
    )


@pytest.mark.parametrize("dtype", ["f16", "i8"])
def test_the_stride_bug_is_explained(dtype):
    verdict = verdict_on(copy_case(4, src_stride=8, dtype=dtype), moving(4))
    assert verdict.kind == "mismatch"
    assert verdict.summary.startswith("dst[1] holds src element 1, expected element 8")
    assert "the source was read with stride 1, not 8" in verdict.summary


def test_a_write_into_a_gap_is_an_overrun():
    verdict = verdict_on(copy_case(4, dst_stride=2), moving(4))
    assert verdict.kind == "overrun"
    assert "the destination was written with stride 1, not 2" in verdict.summary


def test_a_swap_is_not_blamed_on_a_stride():
    def swapped(src, dst):
        dst[REACH : REACH + 2] = src[REACH : REACH + 3 : 2][::-1]

    assert verdict_on(copy_case(2, src_stride=2), swapped).key == "mismatch: dst: misplaced"


@pytest.mark.parametrize("dtype", ["i8", "bf16"])
@pytest.mark.parametrize("placement", [0, 64])
def test_an_element_from_before_the_source_is_an_overread(dtype, placement):
    verdict = verdict_on(copy_case(1, dtype=dtype, placements=(placement, 64)), moving(1, src_at=-1))
    assert verdict.key == "overread: src: before the start"


def test_a_dropped_read_of_a_guard_page_is_an_overread():
    def prefetching(src, dst):
        moving(4)(src, dst)
        int(src[REACH + 4])

    assert verdict_on(copy_case(4, placements=("end", 0)), prefetching).kind == "overread"


def test_an_input_that_changes_is_clobbered():
    def marking(src, dst):
        moving(4)(src, dst)
        src[REACH + 2] ^= 1

    verdict = verdict_on(copy_case(4), marking)
    assert (verdict.kind, verdict.symptoms[0].element) == ("clobber", 2)


@pytest.mark.parametrize("seed", range(20))
def test_a_skipped_byte_always_shows_as_unwritten(seed):
    assert verdict_on(copy_case(9, dtype="u8", seed=seed << 14), moving(8)).summary == "dst[8] was never written"


def test_relying_on_a_zeroed_output_is_uninitialised():
    def adding(src, dst):
        dst[REACH : REACH + 4] += src[REACH : REACH + 4]

    assert verdict_on(copy_case(4), adding).kind == "uninitialised"


def test_only_a_case_that_allows_it_may_be_refused():
    oracle, refusal = CopyMeaning(), Outcome.of(Refusal("no atom of 48 bits"))
    strict, lenient = copy_case(3), copy_case(3, may_refuse=True)
    assert judge(strict, oracle.expect(strict), refusal, oracle, None).key == "refused: no atom of N bits"
    assert judge(lenient, oracle.expect(lenient), refusal, oracle, None) is None


def test_a_backend_that_returns_no_memory_does_not_pass():
    oracle, case = CopyMeaning(), copy_case(3)
    with pytest.raises(RuntimeError, match="no memory for the output dst"):
        judge(case, oracle.expect(case), Outcome([], []), oracle, None)
