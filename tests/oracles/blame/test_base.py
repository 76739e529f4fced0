"""Two symptoms are one bug only where the run shows that one follows from the other."""

import ctypes

import pytest
from inprocess import verdict_of
from msgspec.structs import replace
from scripted import case

from stridefuzz.backends.memory.host import GuardedMemory
from stridefuzz.oracles.blame.base import Blame
from stridefuzz.oracles.blame.verdict import Bug, Verdict
from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.copy import Copy
from stridefuzz.oracles.case.exchange import Access, Expectation, Incident, Kind, Outcome, Reason, Region
from stridefuzz.oracles.case.layout import Layout, View
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.judge.symptom import Measure, Symptom
from stridefuzz.oracles.judge.trial import Trial
from stridefuzz.oracles.meaning.copy import CopyMeaning

N = 8
LINE = replace(case(N), placements=(64, 64))
GAPS = Case(
    Copy(View("src", Layout(N, 2)), View("dst", Layout(N, 2))),
    (Buffer("src", "u8", 2 * N, "input"), Buffer("dst", "u8", 2 * N, "output")),
    placements=(64, 64),
)


def bugs(*slips, events=(), case=LINE, blame=Blame, skipping=()):
    """The kinds in each bug of a right copy that is followed by some slips, which get pointers to bytes."""
    step = case.op.src.layout.strides[0]

    def run(case, setup):
        memory = GuardedMemory(case, setup)
        src, dst = (ctypes.cast(address, ctypes.POINTER(ctypes.c_ubyte)) for address in memory.addresses)
        for index in {*range(N)} - {*skipping}:
            dst[index * step] = src[index * step]
        for slip in slips:
            slip(src, dst)
        return Outcome(memory.regions(), list(events))

    verdict = verdict_of(case, run, CopyMeaning(), blame())
    return ["+".join(dict.fromkeys(symptom.kind for symptom in bug.symptoms)) for bug in verdict.bugs]


def copies(to, source):
    return lambda src, dst: dst.__setitem__(to, src[source])


def flips(at):
    return lambda src, dst: dst.__setitem__(at, dst[at] ^ 1)


def stores(at):
    return lambda src, dst: dst.__setitem__(at, 0)


def read(at, site="a", buffer="src"):
    return Access(buffer, at, False, 1, "k.c:1: x", site)


def write(at, site="a", buffer="dst"):
    return Access(buffer, at, True, 1, "k.c:1: x", site)


def test_one_trip_too_many_is_one_bug():
    assert bugs(copies(N, N), events=[read(N), write(N)]) == ["overrun+overread"]
    assert bugs(copies(N, N), events=[read(N), write(N), read(N, "b")]) == ["overrun+overread", "overread"]


def test_a_dropped_read_explains_neither_a_stray_store_nor_a_wrong_value():
    assert bugs(stores(N), events=[read(N), write(N)]) == ["overrun", "overread"]
    assert bugs(flips(2), events=[read(N)]) == ["overread", "mismatch"]
    assert bugs(events=[read(N)], skipping=[2]) == ["overread", "unwritten"]
    assert bugs(lambda src, dst: dst.__setitem__(2, dst[2] ^ src[2]), events=[read(N)], skipping=[2]) == [
        "overread",
        "uninitialised",
    ]


def test_a_read_whose_poison_reaches_the_output_explains_wrong_values():
    shifted = [copies(index, index + 1) for index in range(N)]
    assert bugs(*shifted, events=[read(N)]) == ["overread+mismatch"]
    assert bugs(lambda src, dst: dst.__setitem__(2, src[N] + src[N + 1] & 255), events=[read(N)]) == [
        "overread+uninitialised"
    ]


def test_a_read_of_a_gap_explains_a_wrong_value():
    assert bugs(copies(2, 1), events=[read(1)], case=GAPS) == ["overread+mismatch"]


@pytest.mark.parametrize(("site", "found"), [("a", ["overrun+overread"]), ("b", ["overrun", "overread"])])
def test_where_poison_cannot_tell_one_site_joins_a_read_and_a_write(site, found):
    assert bugs(stores(N), events=[read(N, site, "dst"), write(N)]) == found
    assert bugs(copies(1, 1), events=[read(1, site), write(1)], case=GAPS) == found


def test_elements_that_went_elsewhere_are_one_bug_with_the_holes_that_they_left():
    assert bugs(copies(N, 3), skipping=[3]) == ["overrun+unwritten"]
    assert bugs(copies(-1, 3), skipping=[3]) == ["overrun+unwritten"]
    assert bugs(copies(3, 2), skipping=[1], case=GAPS) == ["overrun+unwritten"]
    assert bugs(copies(2, 3), skipping=[3]) == ["mismatch+unwritten"]


def test_a_stray_store_of_something_else_explains_no_hole_and_no_wrong_value():
    assert bugs(stores(N), skipping=[3]) == ["overrun", "unwritten"]
    assert bugs(copies(N, 3), stores(N + 1), skipping=[3]) == ["overrun", "unwritten"]
    assert bugs(copies(N, 3), flips(3)) == ["overrun", "mismatch"]
    assert bugs(flips(2), skipping=[3]) == ["mismatch", "unwritten"]
    assert bugs(lambda src, dst: src.__setitem__(N, src[3]), skipping=[3]) == ["overrun", "unwritten"]


def test_each_site_each_buffer_and_each_side_is_a_bug():
    assert bugs(events=[read(N), read(N + 1)]) == ["overread"]
    assert bugs(events=[read(N), read(N, "b")]) == ["overread"] * 2
    assert bugs(events=[read(N), read(N, buffer="dst")]) == ["overread"] * 2
    assert bugs(stores(-1), stores(N)) == ["overrun"] * 2


def test_only_a_broken_promise_explains_a_crash_or_a_hang():
    promise, hang = Incident(Kind.PROMISE, "2 trips", site="a"), Incident(Kind.HANG, "no end")
    assert bugs(events=[promise, hang]) == ["promise+hang"]
    assert bugs(events=[promise, Incident(Kind.CRASH, "died", site="b")]) == ["promise", "crash"]
    assert bugs(events=[read(N), hang]) == ["overread", "hang"]
    assert bugs(flips(2), events=[promise]) == ["promise", "mismatch"]
    assert bugs(events=[Incident(Kind.CRASH, "died", site="b"), Incident(Kind.CRASH, "ended")]) == ["crash"]


def test_a_blame_cannot_pardon():
    class Pardoning(Blame):
        def name(self, trial, symptoms):
            return []

    with pytest.raises(RuntimeError, match="names no bug"):
        bugs(flips(2), blame=Pardoning)


def named(*symptoms):
    """How many bugs some symptoms are, in a run whose memory shows nothing."""
    outcome = Outcome([], [])
    return len(Blame().name(Trial(LINE, Expectation({}, {}), outcome, None, None), symptoms))


def symptom(kind, buffer="dst", inside=False, **more):
    measure = Measure.INSIDE if inside else Measure.BYTES_BEYOND
    return Symptom(kind, "", buffer=buffer, **{"measures": ((measure, 1),)} | more)


def test_poison_joins_only_a_stray_store_or_a_wrong_output_to_a_read():
    overread = symptom(Kind.OVERREAD, "src", site="a")
    assert named(symptom(Kind.PROMISE, is_poisoned=True), overread) == 2
    assert named(symptom(Kind.OVERRUN), symptom(Kind.UNINITIALISED, is_poisoned=True)) == 2
    assert named(overread, symptom(Kind.UNWRITTEN, is_poisoned=True)) == 2
    assert named(overread, symptom(Kind.UNINITIALISED, is_poisoned=True), symptom(Kind.UNINITIALISED, "other")) == 2
    assert named(symptom(Kind.OVERREAD, "src", inside=True), symptom(Kind.UNINITIALISED, is_poisoned=True)) == 1
    assert named(symptom(Kind.OVERREAD, "src", inside=True), symptom(Kind.UNINITIALISED)) == 2
    assert named(symptom(Kind.OVERREAD, "src", measures=()), symptom(Kind.MISMATCH)) == 2


def test_a_stray_byte_that_equals_the_one_it_lands_on_is_one_bug_with_its_read():
    assert bugs(events=[read(N), write(N)]) == ["overrun+overread"]
    assert bugs(events=[read(N), write(N, "b")]) == ["overrun", "overread"]
    runs = []

    def shows_once(src, dst):
        dst[N] = dst[N] if runs else src[N]
        runs.append(None)

    assert bugs(shows_once, events=[read(N), write(N)]) == ["overrun+overread"]
    assert named(symptom(Kind.OVERRUN), symptom(Kind.OVERREAD)) == 2


def test_a_symptom_with_no_site_is_one_with_a_site_only_if_their_causes_agree():
    assert named(symptom(Kind.OVERRUN), symptom(Kind.OVERRUN, site="a")) == 1
    assert named(symptom(Kind.OVERRUN, cause="before"), symptom(Kind.OVERRUN, site="a")) == 2


def test_misplaced_elements_explain_nothing_in_other_memory_or_of_another_kind():
    assert named(symptom(Kind.OVERRUN, "l1"), symptom(Kind.UNWRITTEN, "l1")) == 2
    assert bugs(copies(N, 3), skipping=[3], events=[Incident(Kind.PROMISE, "no", "dst")]) == [
        "overrun+unwritten",
        "promise",
    ]
    assert bugs(copies(N, 3), skipping=[3], events=[Incident(Kind.UNINITIALISED, "no", "dst")]) == [
        "overrun+unwritten",
        "uninitialised",
    ]


def test_memory_that_is_no_buffer_gives_no_evidence():
    trial = Trial(LINE, Expectation({}, {}), Outcome([Region("l1", b"a", b"b")], []), None, None)
    assert len(Blame().name(trial, [symptom(Kind.OVERRUN, "l1"), symptom(Kind.UNWRITTEN, "l1")])) == 2


def test_a_rerun_that_goes_another_way_gives_no_evidence():
    def run(case, setup):
        memory = GuardedMemory(case, setup)
        memory.array(1)[:] = memory.array(0)
        ctypes.c_ubyte.from_address(memory.addresses[1] + N).value ^= 1
        return Outcome([] if setup.poison else memory.regions(), [read(N)])

    assert len(verdict_of(LINE, run, CopyMeaning(), Blame()).bugs) == 2


def test_a_key_holds_the_site_or_else_the_cause_and_only_a_diagnostic_is_precise():
    symptoms = symptom(Kind.OVERRUN, site="a", cause="b"), symptom(Kind.OVERRUN, cause="b")
    assert [Bug.of(each).key for each in symptoms] == ["overrun: dst: a", "overrun: dst: b"]
    assert [reason for reason in Reason if Bug.of(symptom(Kind.REFUSED, reason=reason)).is_precise] == [
        Reason.DIAGNOSTIC
    ]


def test_bugs_with_one_key_keep_all_their_symptoms():
    overrun, overread = symptom(Kind.OVERRUN), symptom(Kind.OVERREAD)
    assert Verdict.of([Bug.of(overrun), Bug.of(overrun, overread)]).symptoms == [overrun, overread]
