"""The judge, on a backend that is a few lines of numpy with a known bug in each test."""

import ctypes
import itertools

import numpy as np
import pytest
from inprocess import verdict_of
from msgspec.structs import replace

from stridefuzz.backends.memory.host import GuardedMemory
from stridefuzz.oracles.blame.base import Blame
from stridefuzz.oracles.blame.copy import CopyBlame
from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.copy import Copy
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.exchange import Access, Expectation, Grounds, Image, Outcome, Refusal, Region
from stridefuzz.oracles.case.layout import Layout, View
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.judge.judge import is_plainly_right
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

    return verdict_of(case, run, CopyMeaning(), CopyBlame())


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


def on_outcome(case, make, meaning=None):
    """`make` turns the memory of a right run into the outcome."""
    meaning = meaning or CopyMeaning()

    def run(case, setup):
        memory = GuardedMemory(case, setup)
        memory.array(1)[:] = memory.array(0)
        return make(memory)

    return verdict_of(case, run, meaning, Blame())


def refusing(grounds, *events):
    return lambda memory: Outcome(memory.regions(), list(events), refusal=Refusal("no atom of 48 bits", grounds))


@pytest.mark.parametrize(
    ("grounds", "may_refuse", "key"),
    [
        (Grounds.DECLINED, False, "refused: no atom of N bits"),
        (Grounds.DECLINED, True, None),
        (Grounds.UNUSED, False, None),
        (Grounds.ERROR, True, "refused: no atom of N bits"),
    ],
)
def test_only_a_deliberate_refusal_of_a_case_that_allows_it_is_clean(grounds, may_refuse, key):
    verdict = on_outcome(copy_case(3, may_refuse=may_refuse), refusing(grounds))
    assert (verdict and verdict.key) == key


def test_a_refused_case_may_leave_its_outputs_unfinished_but_nothing_else():
    case = copy_case(3, may_refuse=True)

    def after(slot, at):
        def make(memory):
            ctypes.c_ubyte.from_address(memory.addresses[slot] + at).value ^= 1
            return refusing(Grounds.DECLINED)(memory)

        verdict = on_outcome(case, make)
        return verdict and verdict.keys

    assert (after(1, 0), after(1, 6), after(0, 0)) == (None, ["overrun: dst"], ["clobber: src"])
    assert on_outcome(case, refusing(Grounds.DECLINED, Access("src", 6, False, 2))).keys == ["overread: src"]


class Illegal(CopyMeaning):
    def expect(self, case, prefill=0):
        return replace(super().expect(case, prefill), illegal="a stride of 7 is too long")


def test_a_case_that_breaks_a_rule_must_be_refused():
    verdict = on_outcome(copy_case(3), lambda memory: Outcome(memory.regions(), []), Illegal())
    assert str(verdict.symptoms[0]) == "accepted: the case was accepted although a stride of 7 is too long"
    assert on_outcome(copy_case(3), refusing(Grounds.DECLINED), Illegal()) is None


@pytest.mark.parametrize(("slot", "name"), [(0, "src"), (1, "dst")])
@pytest.mark.parametrize(
    ("at", "text"),
    [
        (-1, "1 byte written before the start of {}"),
        (-64, "1 byte written before the start of {}, 63 bytes away"),
        (6, "1 byte written past the end of {} (6 bytes long)"),
        (200, "1 byte written past the end of {} (6 bytes long), 194 bytes away"),
    ],
)
def test_one_changed_bit_on_either_side_of_any_buffer_is_an_overrun(slot, name, at, text):
    def make(memory):
        ctypes.c_ubyte.from_address(memory.addresses[slot] + at).value ^= 0x10
        return Outcome(memory.regions(), [])

    assert list(map(str, on_outcome(copy_case(3), make).symptoms)) == [f"overrun: {text.format(name)}"]


def test_memory_that_is_no_buffer_must_not_change():
    verdict = on_outcome(copy_case(3), lambda memory: Outcome([*memory.regions(), Region("l1", b"abc", b"abd")], []))
    assert verdict.summary == "1 byte written in l1, from byte 2, where nothing belongs"


def test_a_second_build_is_judged_too():
    def make(memory):
        right = memory.regions()
        memory.array(1)[2] ^= 1
        return Outcome(right + memory.regions(), [])

    assert on_outcome(copy_case(3), make).keys == ["mismatch: dst: wrong value"]


@pytest.mark.parametrize("period", [2, 3, 1000])
@pytest.mark.parametrize(("slip", "key"), [("flips", "mismatch: dst: wrong value"), ("skips", "unwritten: dst")])
def test_a_failure_that_comes_and_goes_is_not_blamed_on_poison(period, slip, key):
    calls = itertools.count()

    def now_and_then(src, dst):
        is_due = next(calls) % period == 0
        moving(3 if is_due and slip == "skips" else 4)(src, dst)
        dst[REACH] ^= is_due and slip == "flips"

    assert verdict_on(copy_case(4), now_and_then).keys == [key]


def test_a_backend_that_returns_no_memory_does_not_pass():
    with pytest.raises(RuntimeError, match="no memory for the output dst"):
        on_outcome(copy_case(3), lambda memory: Outcome([], []))


def test_a_wrong_run_that_no_symptom_describes_does_not_pass(monkeypatch):
    monkeypatch.setattr("stridefuzz.oracles.judge.judge.wrong_outputs", lambda *_: [])
    with pytest.raises(RuntimeError, match="cannot say how"):
        verdict_on(copy_case(4), moving(3))


def test_memory_without_outputs_must_still_end_as_its_image_says():
    expectation = Expectation({}, {"l1": Image(DTYPES["u8"], b"new")})
    rights = [is_plainly_right(expectation, Outcome([Region("l1", b"old", after)], [])) for after in (b"old", b"new")]
    assert rights == [False, True]
