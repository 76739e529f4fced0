"""Which bugs a stored case is excused for, on workers whose verdicts the test decides."""

import pytest
from msgspec.structs import replace
from scripted import SPEC, Workers, bug, case, entry_file, lengths

from stridefuzz.oracles.blame.extent import measures_of
from stridefuzz.oracles.case.exchange import Kind, Reason
from stridefuzz.oracles.case.file import Condition, encode, to_seed
from stridefuzz.oracles.judge.symptom import Measure
from stridefuzz.triage.known import recognise
from stridefuzz.triage.replay import Entry, Replayer, State
from stridefuzz.worker.messages import Drawn

WRONG, READ, HANG = bug("wrong"), bug("read", Kind.OVERREAD), bug("hang", Kind.HANG)


def replayed(workers, *files):
    entries = [Entry(file, SPEC) for file in files]
    replayer = Replayer(workers, entries)
    return [replayer.replay(entry) for entry in entries]


def states(bugs, *files, **more):
    results = replayed(Workers(bugs, **more), *files)
    assert all(each.is_failure == (each.state in (State.FAILED, State.CHANGED)) for each in results)
    return [each.state for each in results]


@pytest.mark.parametrize(
    ("status", "today", "state"),
    [
        ("open", [WRONG], State.STILL_OPEN),
        ("open", [], State.NOW_PASSES),
        ("open", [READ], State.CHANGED),
        ("open", [WRONG, READ], State.CHANGED),
        ("open", [WRONG, bug("other", text="wrong")], State.CHANGED),
        ("fixed", [], State.PASSED),
        ("fixed", [WRONG], State.FAILED),
        (None, [WRONG], State.FAILED),
    ],
)
def test_an_entry_is_excused_for_its_recorded_bugs_alone(status, today, state):
    assert states(lambda n: today, entry_file(3, WRONG, status=status)) == [state]


def test_another_open_entry_excuses_a_bug_only_beside_the_entrys_own_and_within_its_conditions():
    def bugs(n):
        return [READ] + [WRONG] * (n in (3, 9))

    read = entry_file(1, READ, only_if=lengths(1, 4))
    wrong = [entry_file(n, WRONG) for n in (3, 9, 4)]
    assert states(bugs, read, *wrong) == [State.STILL_OPEN, State.STILL_OPEN, State.CHANGED, State.CHANGED]
    assert states(bugs, read, entry_file(2, status="fixed"))[1] == State.FAILED
    assert states(bugs, replace(read, status="fixed"), wrong[0]) == [State.FAILED, State.CHANGED]


def test_another_entry_must_be_made_of_the_same_things():
    files = entry_file(1, READ), entry_file(12, WRONG), entry_file(22, WRONG)
    results = states(lambda n: [READ] + [WRONG] * (n > 9), *files, signature=str)
    assert results == [State.STILL_OPEN, State.STILL_OPEN, State.CHANGED]


@pytest.mark.parametrize(
    ("failing", "state"), [({3}, State.STILL_OPEN), ({3, 4}, State.STILL_OPEN), ({3, 9}, State.CHANGED)]
)
def test_the_cases_near_an_entry_must_not_fail_outside_its_conditions(failing, state):
    nearby = tuple(to_seed(entry_file(n, status=None)) for n in (4, 9))
    file = entry_file(3, WRONG, only_if=lengths(1, 4), nearby=nearby)
    assert states(lambda n: [WRONG] * (n in failing), file) == [state]


def test_a_case_that_passed_near_an_entry_is_excused_only_by_another_entry():
    rare = entry_file(3, WRONG, passed=(to_seed(entry_file(9, status=None)),))
    assert states(lambda n: [WRONG] * (n == 3), rare) == [State.STILL_OPEN]
    assert states(lambda n: [WRONG], rare) == [State.CHANGED]
    assert states(lambda n: [WRONG], rare, entry_file(1, WRONG)) == [State.STILL_OPEN] * 2


def test_an_open_entry_that_fails_now_and_then_is_still_open():
    workers = Workers(lambda n: [WRONG] * (len(workers.calls) == 3))
    assert replayed(workers, entry_file(3, WRONG))[0].state == State.STILL_OPEN


def test_a_failure_that_an_earlier_failure_caused_is_not_charged_to_its_entry():
    workers = Workers(lambda n: [READ] if n == 1 else [WRONG] * (1 in workers.calls))
    results = replayed(workers, entry_file(1, READ), entry_file(2, status="fixed"), entry_file(3, status="fixed"))
    assert [each.state for each in results] == [State.STILL_OPEN, State.PASSED, State.PASSED]


@pytest.mark.parametrize(("once", "state"), [(READ, State.CHANGED), (HANG, State.NOW_PASSES)])
def test_a_new_failure_that_does_not_recur_counts_unless_it_is_a_timeout(once, state):
    shown = [once]
    assert states(lambda n: [shown.pop()] if shown else [], entry_file(3, WRONG)) == [state]


@pytest.mark.parametrize(
    ("stored", "today", "answer"),
    [
        (WRONG, [], False),
        (WRONG, [bug("reworded")], True),
        (WRONG, [READ], True),
        (WRONG, [HANG], None),
        (WRONG, [HANG, WRONG], True),
        (HANG, [WRONG], None),
        (HANG, [bug("reworded", Kind.HANG)], True),
        (None, [HANG], True),
        (None, [bug("no", Kind.REFUSED)], None),
    ],
)
def test_bisecting_takes_no_other_failure_for_the_bug_or_for_a_pass(stored, today, answer):
    file = entry_file(3, *filter(None, [stored]), status=None)
    assert replayed(Workers(lambda n: today), file)[0].shows_its_bug is answer


def is_recognised(stored, today, again=(), signature=(), only_if=()):
    drawn = Drawn(case(3), [], frozenset(signature))
    return bool(recognise(entry_file(3, stored, only_if=only_if), drawn, [today], again))


def assertion(text, site="k.c", reason=Reason.ASSERTION, kind=Kind.CRASH):
    return bug(text, kind, site=site, reason=reason)


@pytest.mark.parametrize(
    ("stored", "today", "is_same"),
    [
        (bug("old", text="dst[1] is bad, at k.c:3: a"), bug("new", text="dst[2] is bad, at k.c:9: b"), True),
        (bug("old", text="dst is bad"), bug("new", text="out is bad"), False),
        (bug("old", text="dst is bad"), bug("new", Kind.UNWRITTEN, "dst is bad"), False),
        (assertion("a failed, at k.c:3"), assertion("b failed, at k.c:3"), True),
        (assertion("a failed"), assertion("b failed, at k.c:3"), False),
        (assertion("a failed, at k.c:3"), assertion("b failed", site=""), False),
        (assertion("a failed, at k.c:3"), assertion("SIGSEGV, at k.c:3", reason=Reason.OTHER), False),
        (assertion("a failed, at k.c:3", kind=Kind.PROMISE), assertion("b failed, at k.c:3"), False),
    ],
)
def test_a_bug_is_known_by_its_words_once_its_key_has_changed(stored, today, is_same):
    assert is_recognised(stored, today) == is_same


def test_another_wrong_value_is_another_bug_unless_it_changes_from_run_to_run():
    one, two, three = (bug("wrong", text=f"dst[0] is {n}, expected 0", evidence=f"is {n},") for n in (1, 2, 3))
    assert is_recognised(one, one)
    assert not is_recognised(one, two)
    assert not is_recognised(one, two, again=[two, replace(three, key="other")])
    assert is_recognised(one, two, again=[three])
    assert is_recognised(one, two, signature=["pad"])


def test_a_bug_that_goes_further_than_it_did_is_another():
    near, far = (bug("read", Kind.OVERREAD, measures=((Measure.BYTES_BEYOND, n),)) for n in (4, 5))
    before = bug("read", Kind.OVERREAD, measures=((Measure.BYTES_BEFORE, 1),))
    only_if = Condition(Measure.BYTES_BEYOND, at_most=4), Condition(Measure.BYTES_BEFORE, at_most=0)
    assert [is_recognised(near, each, only_if=only_if) for each in (near, far, before)] == [True, False, False]
    both = replace(near, symptoms=far.symptoms + near.symptoms)
    assert not is_recognised(near, both, only_if=only_if)


def test_a_bug_with_a_further_kind_of_symptom_is_another():
    only_if = (Condition("symptoms", none_of=("mismatch",)),)
    assert is_recognised(READ, READ, only_if=only_if)
    assert not is_recognised(READ, replace(READ, symptoms=READ.symptoms + WRONG.symptoms), only_if=only_if)


def test_a_bug_that_strays_to_another_side_is_another():
    beyond = bug("read", Kind.OVERREAD, measures=((Measure.BYTES_BEYOND, 4),))
    assert measures_of(beyond) == {Measure.BYTES_BEFORE: 0, Measure.INSIDE: 0, Measure.BYTES_BEYOND: 4}
    assert measures_of(WRONG) == {}


def test_the_likest_bug_is_the_recorded_one():
    stored, other = bug("k", text="dst[1] is bad"), bug("j", text="dst[2] is bad")
    for today in (replace(stored, key="renamed"), bug("k", text="reworded")):
        (known,) = recognise(entry_file(3, stored), Drawn(case(3), [], frozenset()), [other, today])
        assert known.bug is today


def test_conditions_follow_a_renamed_buffer():
    def named(name, n):
        old = case(n)
        op = replace(old.op, src=replace(old.op.src, buffer=name))
        return Drawn(replace(old, op=op, buffers=(replace(old.buffers[0], name=name), old.buffers[1])), [], frozenset())

    (known,) = recognise(entry_file(3, WRONG, only_if=lengths(1, 4)), named("a", 3), [WRONG])
    assert [known.extent.holds(named("a", n).case, WRONG) for n in (4, 5)] == [True, False]


def test_the_cases_near_an_entry_may_show_a_failure_that_it_caused_itself():
    workers = Workers(lambda n: [WRONG] if n == 3 else [READ] * (3 in workers.calls))
    file = entry_file(3, WRONG, nearby=(to_seed(entry_file(4, status=None)),))
    assert replayed(workers, file)[0].state == State.STILL_OPEN


def test_what_is_new_comes_first_and_is_told():
    (result,) = replayed(Workers(lambda n: [READ, WRONG]), entry_file(3, READ))
    assert result.verdict.keys == ["wrong", "read"]
    assert "it was: overread: read" in result.describe() and "mismatch: wrong" in result.describe()


def test_a_slow_case_is_given_its_time_unless_it_is_known_to_hang():
    workers = Workers(lambda n: [HANG] if n == 1 or workers.patience == 1 else [WRONG] * (n == 2))
    results = replayed(workers, entry_file(3, status="fixed"), entry_file(2, WRONG), entry_file(1, HANG))
    assert [each.state for each in results] == [State.PASSED, State.STILL_OPEN, State.STILL_OPEN]


def test_a_stored_case_runs_under_its_planted_fault_unless_another_is_given(tmp_path):
    (path := tmp_path / "case.json").write_bytes(encode(entry_file(3, WRONG, fault="stored")))
    assert [Entry.read(path, fault).spec.fault for fault in (None, "given")] == ["stored", "given"]
