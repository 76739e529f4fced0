"""All that triage reads of a symptom: its kind, cause, site and measures. An error there could hide a bug."""

import ctypes

import numpy as np
import pytest
from inprocess import verdict_of

from stridefuzz.backends.memory.host import GuardedMemory
from stridefuzz.oracles.blame.base import Blame
from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.exchange import Access, Grounds, Incident, Kind, Outcome, Refusal, Returned, Tolerance
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.judge.symptom import Measure
from stridefuzz.oracles.meaning.base import Meaning
from stridefuzz.oracles.meaning.images import Images

BEFORE, BEYOND, INSIDE = Measure.BYTES_BEFORE, Measure.BYTES_BEYOND, Measure.INSIDE


class Line(Meaning):
    """Some elements of src go to the same places in dst."""

    def __init__(self, outputs=slice(None), tolerance=None, returned=None):
        self.outputs, self.tolerance, self.returned = outputs, tolerance, returned

    def expect(self, case, prefill=0):
        images = Images(case, prefill)
        images.write("dst", self.outputs, images.read("src")[self.outputs], self.tolerance)
        images.expectation.returned = self.returned
        return images.expectation


def judged(slip=lambda src, dst: None, *events, n=8, dtype="u8", role="output", meaning=None, **outcome):
    """On a right copy followed by `slip`, which gets the bytes of both buffers. Index -1 is the byte before each."""
    meaning = meaning or Line()
    case = Case(None, (Buffer("src", dtype, n, "input"), Buffer("dst", dtype, n, role)), placements=(64, 64))

    def run(case, setup):
        memory, kind = GuardedMemory(case, setup), DTYPES[dtype]
        elements = kind.unpack(setup.initial["dst"]).copy()
        elements[meaning.outputs] = kind.unpack(setup.initial["src"])[meaning.outputs]
        memory.array(1)[:] = np.frombuffer(kind.pack(elements), np.uint8)
        slip(
            *(
                _Bytes(address, setup.initial[name])
                for address, name in zip(memory.addresses, ("src", "dst"), strict=True)
            )
        )
        return Outcome(memory.regions(), list(events), **outcome)

    return verdict_of(case, run, meaning, Blame())


class _Bytes:
    def __init__(self, address, initial):
        self.address, self.initial = address, initial

    def __getitem__(self, at):
        return ctypes.c_ubyte.from_address(self.address + at).value

    def __setitem__(self, at, value):
        ctypes.c_ubyte.from_address(self.address + at).value = value


def flips(*places, bits=1, side=1):
    def slip(*buffers):
        for at in places:
            buffers[side][at] ^= bits

    return slip


def told(verdict):
    return {bug.key: dict(bug.symptoms[0].measures) for bug in verdict.bugs}


@pytest.mark.parametrize(
    ("access", "key", "measures", "text"),
    [
        (("src", -2, False, 4), "overread: src: before the start", {BEFORE: 2}, ", 2 bytes before the start of src"),
        (("src", 0, False, 4), "overread: src", {INSIDE: 1}, " at byte 0 of src, which it may not read"),
        (("src", 4, True, 4), "clobber: src", {INSIDE: 1}, " at byte 4 of src, which it may not write"),
        (("dst", 4, True, 4), "overrun: dst", {INSIDE: 1}, " at byte 4 of dst, which it may not write"),
        (("src", 5, True, 4), "overrun: src", {BEYOND: 1}, " at byte 5 runs past the end of src (8 bytes long)"),
        (("src", -1, True, 4), "overrun: src: before the start", {BEFORE: 1}, ", 1 byte before the start of src"),
        (("src", 8, False, 4), "overread: src", {BEYOND: 4}, ", just past the end of src (8 bytes long)"),
        (("src", 11, False, 4), "overread: src", {BEYOND: 7}, ", 3 bytes past the end of src (8 bytes long)"),
        (("", 0, True, 4), "overrun", {}, " far from every buffer"),
    ],
)
def test_a_checked_access_is_named_and_measured(access, key, measures, text):
    verdict = judged(flips(), Access(*access))
    assert told(verdict) == {key: measures}
    assert verdict.summary == f"a {'write' if access[2] else 'read'} of 4 bytes{text}"


def test_stray_bytes_are_measured():
    assert told(judged(flips(-3, 9, 12))) == {
        "overrun: dst: before the start": {BEFORE: 3},
        "overrun: dst": {BEYOND: 5},
    }
    assert told(judged(flips(0, 7, side=0))) == {"clobber: src": {INSIDE: 1}}
    assert told(judged(flips(1), meaning=Line(slice(0, 8, 2)))) == {"overrun: dst": {INSIDE: 1}}


def test_a_stray_byte_that_equals_the_poison_counts_too():
    poison = []

    def slip(src, dst):
        poison.append(dst[12])
        dst[8], dst[12] = 0, poison[0]

    assert told(judged(slip)) == {"overrun: dst": {BEYOND: 5}}


@pytest.mark.parametrize(("outputs", "stray", "output"), [(slice(0, 7), 0x10, 0x01), (slice(1, 8), 0x01, 0x10)])
def test_each_half_of_a_byte_is_judged_by_itself(outputs, stray, output):
    at, line = 3 if outputs.start == 0 else 0, Line(outputs)
    assert [judged(flips(at, bits=bits), dtype="u4", meaning=line).kind for bits in (stray, output)] == [
        "overrun",
        "mismatch",
    ]


def test_stray_bytes_take_the_site_of_the_store_that_was_caught():
    verdict = judged(flips(8), Access("dst", 8, True, 1, "k.c:3: x", "loop"))
    assert verdict.keys == ["overrun: dst: loop"]
    assert verdict.summary == "1 byte written past the end of dst (8 bytes long), at k.c:3: x"


def test_a_guard_page_speaks_only_where_nothing_else_does():
    fault, check = Access("dst", 4096, True), Access("dst", 8, True, 1, "k.c:3: x")
    assert [len(judged(*each).symptoms) for each in ((flips(8), fault), (flips(), check, fault))] == [1, 1]
    assert [each.kind for each in judged(flips(8), Access("src", 4096, False)).symptoms] == ["overrun", "overread"]


@pytest.mark.parametrize("outputs", [slice(2, 14, 2), np.arange(2, 14, 2)])
def test_wrong_outputs_are_measured_among_the_outputs(outputs):
    def slip(src, dst):
        dst[4], dst[8] = src[4] + 3 & 255, src[8] - 5 & 255

    verdict = judged(slip, n=16, meaning=Line(outputs))
    (measures,) = told(verdict).values()
    assert (measures[Measure.FROM_START], measures[Measure.FROM_END], measures[Measure.ERROR]) == (4, 5, 5)
    assert verdict.summary.startswith("dst[1] is ") and verdict.summary.endswith("(and 1 more element of 6)")
    assert told(judged(flips(3, bits=0x8C)))["mismatch: dst: wrong value"][Measure.WRONG_BITS] == 3


def test_an_inout_buffer_is_no_input_that_must_stay():
    assert judged(role="inout") is None
    assert judged(lambda src, dst: dst.__setitem__(2, dst.initial[2]), role="inout").kind == "unwritten"


def test_a_tolerated_output_passes_and_excuses_no_other():
    line = Line(tolerance=Tolerance(ulps=1))
    assert judged(flips(1), meaning=line) is None
    assert judged(lambda src, dst: (flips(1)(src, dst), flips(2, bits=4)(src, dst)), meaning=line).kind == "mismatch"


def four_slips(src, dst):
    for at in range(4):
        dst[at] = dst.initial[at]
        dst[4 + at] = src[-1 - at] ^ 0x55
        dst[8 + at] = dst.initial[8 + at] ^ 0x55
    dst[12] ^= 1


@pytest.mark.parametrize("n", [8, 550_000])
def test_each_wrong_output_is_of_one_kind_in_a_case_of_any_size(n):
    symptoms = sorted(judged(four_slips, n=n, dtype="u32").symptoms, key=lambda each: each.element)
    assert [(each.kind, each.is_poisoned) for each in symptoms] == [
        ("unwritten", False),
        ("uninitialised", True),
        ("uninitialised", False),
        ("mismatch", False),
    ]


@pytest.mark.parametrize("n", [256, 2_200_000])
def test_a_wrong_value_is_misplaced_only_if_it_follows_an_input_on_other_data(n):
    assert judged(lambda src, dst: dst.__setitem__(0, src[5]), n=n).key == "mismatch: dst: misplaced"
    assert judged(flips(0), n=n).key == "mismatch: dst: wrong value"


def test_the_last_of_very_many_wrong_outputs_is_judged_too():
    def slip(src, dst):
        np.ctypeslib.as_array((ctypes.c_ubyte * 299_999).from_address(dst.address))[:] ^= 1
        dst[299_999] = dst.initial[299_999]

    assert [(each.kind, each.element) for each in judged(slip, n=300_000).symptoms][1:] == [("unwritten", 299_999)]


def test_an_element_from_a_red_zone_says_from_which_side():
    keys = [judged(lambda src, dst, at=at: dst.__setitem__(0, src[at])).key for at in (-1, 8)]
    assert keys == ["overread: src: before the start", "overread: src"]


def test_an_output_that_was_finished_before_a_refusal_is_judged():
    unused = Refusal("no", Grounds.UNUSED)
    assert judged(flips(1), refusal=unused) is None
    assert judged(flips(1), refusal=unused, finished=frozenset(["dst"])).kind == "mismatch"


def test_a_wrong_returned_value_is_a_bug_beside_any_other():
    verdict = judged(flips(8), meaning=Line(returned=Returned(1)), returned=(2,))
    assert verdict.keys == ["overrun: dst", "mismatch: returned value"]


def test_a_refusal_names_one_bug_unless_it_is_vague():
    plain, vague = (judged(refusal=each).bug for each in (Refusal("no f16"), Refusal("x", cause="y", is_vague=True)))
    assert [(bug.key, bug.is_precise) for bug in (plain, vague)] == [("refused: no fN", True), ("refused: y", False)]


def test_a_run_that_crashed_is_not_made_again():
    runs = []
    crash = Incident(Kind.CRASH, "died\nlast words", where="k.c:3: x")
    verdict = judged(lambda src, dst: runs.append(flips(8)(src, dst)), Access("src", 4096, False), crash)
    assert (len(runs), verdict.keys) == (1, ["overrun: dst", "overread: src", "crash: k.c: x"])
    assert verdict.symptoms[-1].text == "died, at k.c:3: x\nlast words"
