"""What becomes of a campaign's failures, on workers whose verdicts the test decides."""

from collections import Counter
from math import inf
from time import monotonic

import pytest
from scripted import SPEC, Workers, bug, entry_file, length, lengths

from stridefuzz.campaign.tally import Tally
from stridefuzz.oracles.blame.extent import features_of
from stridefuzz.oracles.case.errors import Untested
from stridefuzz.oracles.case.exchange import Kind, Reason
from stridefuzz.oracles.case.file import to_seed
from stridefuzz.store.finding import Finding, OpenEntry
from stridefuzz.store.record import GroupRecord
from stridefuzz.triage.open_entries import load_known_bugs
from stridefuzz.triage.schedule import Schedule
from stridefuzz.triage.triage import Triage
from stridefuzz.worker.client import OwnFault
from stridefuzz.worker.messages import Failure, Progress

WRONG, READ, HANG = bug("wrong"), bug("read", Kind.OVERREAD), bug("hang", Kind.HANG)


class Night:
    def __init__(self, out, workers, *entries, seconds=inf):
        self.out, self.workers, self.tally, self.announced = out, workers, Tally(SPEC), []
        stored = [OpenEntry(f"{number}.json", file) for number, file in enumerate(entries)]
        load_known_bugs(self.tally, stored, workers, inf)
        self.triage = Triage(self.tally, out, 0, Schedule(self.tally, monotonic() + seconds, 1), self.announced.append)
        # Old bugs are shrunk in a share of the time so far.
        self.tally._seconds = 1000.0

    def meet(self, *sizes, shown=None, **more):
        for n in sizes:
            drawn, verdict = self.workers.drawn(n), shown or self.workers.verdict(n)
            progress = Progress(0, failed=1)
            for led in map(verdict.led_by, verdict.keys):
                features = features_of(drawn.case, led, drawn.signature, self.tally.groups.extents)
                progress.failures.append((led.key, features, 1))
                progress.samples.append(Failure(0, drawn, led, features, **more))
            self.tally.add(progress)
            self.triage.notice(progress)
        return self

    def examine(self):
        while self.triage.examine_next(self.workers):
            pass
        return self

    def end(self):
        """The findings as they are stored, and the errors."""
        self.triage.close()
        stored = [Finding.load(folder) for folder in self.out.iterdir()]
        assert len(stored) == len(self.tally.findings)
        found = sorted((each.verdict.key, length(each.drawn.case)) for each in stored)
        return found + [str(error) for error in self.tally.all_errors]


@pytest.fixture
def night(tmp_path):
    return lambda bugs, *entries, signature=lambda n: (), **more: Night(
        tmp_path, Workers(bugs, signature), *entries, **more
    )


def from_(**least):
    """Each bug shows from some length on."""
    return lambda n: [each for each in (READ, WRONG, HANG) if n >= least.get(each.key, inf)]


def digits(n):
    """A case is made of its digits."""
    return set(str(n))


def with_digits(*wanted, shown=WRONG):
    return lambda n: [shown] * any(digit in str(n) for digit in wanted)


def test_failures_with_one_key_are_one_finding_at_its_smallest(night):
    run = night(from_(wrong=5)).meet(9, 30).examine().meet(20).examine()
    assert run.end() == [("wrong", 5)]
    assert [(each.count, each.unshrunk, each.is_flaky) for each in run.announced] == [(3, "", False)]


def test_a_second_bug_that_also_shows_alone_is_a_second_finding(night):
    run = night(lambda n: [READ] * (n > 5) + [WRONG] * (n > 5 or n == 2))
    assert run.meet(9).examine().meet(2).examine().end() == [("read", 6), ("wrong", 2)]


def test_a_bug_that_only_comes_with_another_is_told_in_its_finding(night):
    run = night(from_(read=4, wrong=4)).meet(9).examine()
    assert run.end() == [("read", 4)]
    assert [(each.verdict.keys, each.count) for each in run.tally.findings] == [(["read", "wrong"], 1)]


def test_a_bug_beside_a_known_one_is_new(night):
    run = night(from_(read=1, wrong=7), entry_file(1, READ))
    assert run.meet(3).examine().end() == []
    assert [each.count for each in run.tally.known] == [1]
    assert run.meet(9).examine().end() == [("wrong", 7)]


def test_a_failure_outside_a_known_bugs_conditions_is_not_shrunk_into_them(night):
    run = night(from_(wrong=1), entry_file(2, WRONG, only_if=lengths(1, 4)))
    assert run.meet(3, 4).examine().end() == []
    assert run.meet(40).examine().end() == [("wrong", 5)]


def test_an_entry_that_passes_or_shows_another_bug_explains_nothing(night):
    run = night(lambda n: [READ] * (n == 2) + [WRONG] * (n > 5), entry_file(1, WRONG), entry_file(2, WRONG))
    assert run.meet(9).examine().end() == [("read", 2), ("wrong", 6)]


@pytest.mark.parametrize(("beside", "found"), [([], []), ([READ], []), ([WRONG], [("wrong", 3)])])
def test_an_entry_explains_nothing_once_a_case_that_passed_fails_as_it_does(night, beside, found):
    rare = entry_file(3, WRONG, passed=(to_seed(entry_file(9, status=None)),))
    run = night(lambda n: {3: [WRONG], 20: [WRONG], 9: beside}.get(n, []), rare)
    assert run.meet(20).examine().end() == found


def test_bugs_with_one_key_are_told_apart_by_what_their_shrunk_cases_are_made_of(night):
    run = night(with_digits("3", "7"), signature=digits)
    assert run.meet(13, 23, 27, 47).examine().end() == [("wrong", 3), ("wrong", 7)]


def test_a_known_bug_covers_only_cases_that_hold_all_of_its_own(night):
    run = night(lambda n: [WRONG] * (digits(n) >= {"1", "2"} or "7" in str(n)), entry_file(12, WRONG), signature=digits)
    assert run.meet(21, 120).examine().end() == []
    assert run.meet(17).examine().end() == [("wrong", 7)]


def test_a_failure_that_holds_a_known_bugs_parts_is_still_shrunk_now_and_then(night):
    run = night(with_digits("3", "7"), entry_file(7, WRONG), signature=digits)
    assert run.meet(37).examine().end() == [("wrong", 3)]


def test_a_failure_that_shrinks_to_a_known_bug_is_that_bug(night):
    run = night(lambda n: [WRONG] * (n in (3, 45)), entry_file(3, WRONG), signature=digits)
    assert run.meet(45, 45).examine().end() == []
    assert [each.count for each in run.tally.known] == [2]


def test_a_precise_key_needs_no_signature(night):
    run = night(with_digits("3", "7", shown=bug("exact", is_precise=True)), signature=digits)
    assert run.meet(13, 27).examine().end() == [("exact", 3)]


def test_wrong_bytes_that_do_not_recur_are_a_finding_all_the_same(night):
    run = night(lambda n: [])
    run.meet(9, shown=Workers(from_(wrong=1)).verdict(9)).examine()
    assert run.end() == [("wrong", 9)]
    assert run.tally.findings[0].unshrunk == "it did not recur"


@pytest.mark.parametrize(
    ("shown", "was_patient", "errors"),
    [
        (HANG, False, 0),
        (HANG, True, 1),
        (bug("killed", Kind.CRASH, reason=Reason.KILLED), False, 0),
        (bug("damage", Kind.CRASH, reason=Reason.DAMAGE), False, 1),
    ],
)
def test_what_the_machine_may_have_caused_must_recur(night, shown, was_patient, errors):
    run = night(lambda n: []).meet(9, shown=Workers(lambda n: [shown]).verdict(9), was_patient=was_patient).examine()
    assert ["did not do that again" in error for error in run.end()] == [True] * errors
    assert (run.tally.did_not_recur, run.tally.failures) == (Counter([shown.summary]), 0)


def test_a_hang_that_recurs_is_a_finding(night):
    run = night(from_(hang=4)).meet(9).examine()
    assert (run.end(), run.triage.expects_hangs) == ([("hang", 4)], True)


@pytest.mark.parametrize(("only_if", "expects"), [((), False), (lengths(1, 4), True)])
def test_a_known_hang_shortens_the_time_limit_only_if_it_has_conditions(night, only_if, expects):
    run = night(from_(hang=1), entry_file(2, HANG, only_if=only_if)).meet(3)
    assert run.triage.expects_hangs == expects


def test_a_failure_that_comes_back_as_another_is_reported_as_that(night):
    run = night(from_(wrong=4)).meet(9, shown=Workers(from_(hang=1)).verdict(9)).examine()
    assert run.end() == [("wrong", 4)]


def test_one_failure_that_comes_back_as_a_known_bug_excuses_no_other(night):
    run = night(from_(read=1), entry_file(1, READ)).meet(9, shown=Workers(from_(wrong=1)).verdict(9)).examine()
    assert run.end() == []
    run.workers.bugs = from_(wrong=12)
    assert run.meet(20).examine().end() == [("wrong", 12)]


def test_a_flaky_finding_is_stored_with_enough_calls_to_fail(night):
    run = night(lambda n: [WRONG] * (n > 3 and len(run.workers.calls) % 3 == 0))
    run.meet(9).examine()
    assert run.end() == [("wrong", 4)]
    assert run.tally.findings[0].drawn.case.earlier_calls == 60


def test_a_smaller_case_must_fail_in_a_fresh_worker(night):
    run = night(lambda n: [WRONG] * (n == 9 or 9 in run.workers.calls))
    assert run.meet(9).examine().end() == [("wrong", 9)]
    assert "did not fail in the same way" in run.tally.findings[0].unshrunk


def test_failures_that_were_never_examined_are_kept_at_the_end(night):
    run = night(lambda n: {5: [WRONG], 6: [READ]}.get(n, [])).meet(5, 6)
    assert run.end() == [("read", 6), ("wrong", 5)]


def test_a_hang_that_was_never_examined_is_neither_a_finding_nor_a_pass(night):
    assert "no time to confirm it" in night(from_(hang=1)).meet(5).end()[0]


def test_with_no_time_to_shrink_a_failure_beside_a_known_bug_is_a_finding(night):
    run = night(with_digits("3", "7"), entry_file(7, WRONG), signature=digits, seconds=0)
    assert run.meet(13, 17).examine().end() == [("wrong", 13)]


def test_a_fault_of_ours_costs_no_finding(night):
    run = night(with_digits("3", "7"), entry_file(7, WRONG), signature=digits).meet(13)

    def fails(n):
        raise OwnFault("a slip")

    run.workers.bugs = fails
    finding, error = run.examine().end()
    assert (finding, "a slip" in error) == (("wrong", 13), True)


def test_an_interrupted_examination_is_kept(night):
    run = night(with_digits("3", "7"), entry_file(7, WRONG), signature=digits).meet(13)

    def interrupts(n):
        raise KeyboardInterrupt

    run.workers.bugs = interrupts
    with pytest.raises(KeyboardInterrupt):
        run.examine()
    assert [length(each.drawn.case) for group in run.tally.record().groups for each in group.waiting] == [13]
    assert run.end() == [("wrong", 13)]


def test_a_record_keeps_what_is_unexplained_and_forgets_what_entries_explained(night):
    run = night(with_digits("3", "7"), entry_file(7, WRONG), signature=digits).meet(7, 13, 13)
    resumed = Tally(SPEC)
    resumed.add_record(run.tally.record())
    assert (resumed.unexplained, [each.count for each in resumed.known]) == (2, [1])
    assert [length(each.drawn.case) for each in resumed.groups["wrong"].waiting] == [13, 13]
    assert resumed.groups.explanation("wrong", frozenset("7")) is None


def test_a_companion_is_excused_only_beside_the_same_parts(night):
    run = night(lambda n: {3: [READ, WRONG], 7: [READ]}.get(n, []), entry_file(7, READ), signature=digits)
    run.meet(3).examine().workers.bugs = lambda n: [READ, WRONG] * (n == 7)
    assert run.meet(7).examine().end() == [("wrong", 3), ("wrong", 7)]
    assert [each.verdict.keys for each in run.tally.findings] == [["wrong", "read"]] * 2


def test_a_companion_that_was_seen_alone_is_a_finding_wherever_it_shrinks_to(night):
    run = night(lambda n: [READ] * (n in (3, 13)) + [WRONG] * (n in (3, 5)), signature=digits)
    assert run.meet(13).examine().meet(5).examine().end() == [("read", 3), ("wrong", 3)]


def test_a_failure_that_shrank_to_a_known_bug_excuses_only_those_with_all_its_parts(night):
    run = night(lambda n: [WRONG] * (n in (3, 45)), entry_file(3, WRONG), signature=digits).meet(45).examine()
    run.workers.bugs = lambda n: [WRONG] * (n == 4)
    assert run.meet(4).examine().end() == [("wrong", 4)]


def test_a_failure_that_recurs_is_not_taken_for_another_that_also_showed(night):
    run = night(lambda n: [READ] if n == 1 or len(run.workers.calls) % 2 else [WRONG] * (n == 9))
    assert ("wrong", 9) in run.meet(9).examine().end()


def test_a_shrink_keeps_to_its_own_bug(night):
    assert night(lambda n: [READ] if n < 5 else [WRONG]).meet(9).examine().end() == [("wrong", 5)]


def test_a_shrink_that_runs_out_of_time_leaves_a_failure_unexplained_or_new(night, monkeypatch):
    run = night(lambda n: [WRONG] * (n in (3, 45, 67)), entry_file(3, WRONG), signature=digits).meet(45).examine()
    monkeypatch.setattr("stridefuzz.triage.examine.shrink", lambda *_: None)
    assert run.meet(67).examine().end()[0].startswith("1 failure may be new")


@pytest.mark.parametrize("key", ["wrong", "read {}"])
def test_failures_beyond_the_limits_of_memory_are_no_pass(key):
    tally = Tally(SPEC)
    for number in range(1500):
        tally.groups.count(key.format(number), frozenset([str(number)]), 2)
    resumed = Tally(SPEC)
    resumed.add_record(tally.record())
    assert tally.unexplained == resumed.unexplained == 3000


def test_a_precise_known_bug_needs_no_parts_and_an_imprecise_one_needs_them_besides_its_conditions(night):
    exact = bug("exact", is_precise=True)
    entries = entry_file(3, exact), entry_file(5, WRONG, only_if=lengths(1, 9))
    run = night(lambda n: {3: [exact], 4: [exact], 5: [WRONG], 6: [WRONG]}.get(n, []), *entries, signature=digits)
    run.meet(4, 6)
    assert run.tally.unexplained == 1


def test_conditions_are_those_of_one_key(night):
    run = night(from_(read=1, wrong=3), entry_file(1, READ, only_if=lengths(1, 4)))
    assert [
        each.holds(run.workers.drawn(3).case, shown) for each in run.tally.groups.extents for shown in (READ, WRONG)
    ] == [
        True,
        False,
    ]


def test_two_entries_are_two_known_bugs(night):
    run = night(lambda n: {1: [READ], 2: [WRONG]}.get(n, []), entry_file(1, READ), entry_file(2, WRONG)).meet(1, 2, 2)
    assert sorted((each.entry.path, each.count) for each in run.tally.known) == [("0.json", 1), ("1.json", 2)]


@pytest.mark.parametrize("splits", [False, True])
def test_an_entry_without_conditions_gets_them_before_it_explains_anything(night, monkeypatch, splits):
    asked = []

    def learn(samples, splits_on_triggers):
        asked.append(splits_on_triggers)
        return lengths(1, 4)

    monkeypatch.setattr("stridefuzz.triage.open_entries.learn", learn)
    run = night(from_(wrong=1), entry_file(2, WRONG, only_if=None if splits else lengths(1, 4)))
    assert run.meet(40).examine().end() == [("wrong", 5)]
    assert asked == [True] * splits
    assert any("does not say when" in notice for notice in run.tally.notices) == splits


def test_stored_findings_of_other_runs_are_joined_only_if_they_are_one_bug():
    workers = Workers(lambda n: [READ if n == 9 else WRONG], digits)

    def found(n, run):
        return Finding(SPEC, workers.drawn(n), workers.drawn(n), workers.verdict(n), run=run, unshrunk="")

    tally = Tally(SPEC)
    tally.add_findings([found(3, "a"), found(13, "a"), found(23, "b"), found(4, "b"), found(9, "b")])
    assert [length(each.drawn.case) for each in tally.findings] == [3, 13, 4, 9]


def test_each_different_error_is_told_once():
    tally = Tally(SPEC)
    for error in (Untested("no 3"), Untested("no 4"), Untested("other"), OwnFault("a"), OwnFault("b"), OwnFault("b")):
        tally.note(error)
    assert [str(error)[-1] for error in tally.errors] == ["3", "r", "a", "b"]


def test_a_second_bug_that_comes_and_goes_is_not_taken_for_the_known_one_beside_it(night):
    run = night(from_(read=1), entry_file(1, READ))
    assert run.meet(9, shown=Workers(from_(read=1, wrong=1)).verdict(9)).examine().end() == [("wrong", 9)]


def test_only_a_hang_shortens_the_time_limit(night):
    assert not night(from_(wrong=1), entry_file(2, WRONG, only_if=lengths(1, 4))).meet(3).triage.expects_hangs


def test_what_repeated_a_finding_is_not_excused_once_that_is_an_open_entry(night):
    groups = night(with_digits("3"), entry_file(3, WRONG), signature=digits).tally.groups
    groups.restore(GroupRecord("wrong", [], [], [(frozenset("45"), "wrong", frozenset("3"))]))
    assert groups.explanation("wrong", frozenset("45")) is None


def test_a_saved_finding_is_kept_when_its_shrink_runs_out_of_time(night, monkeypatch):
    run = night(lambda n: [WRONG] * (n == 67), signature=digits)
    run.tally.groups["wrong"].repeated = 1
    monkeypatch.setattr("stridefuzz.triage.examine.shrink", lambda *_: None)
    assert run.meet(67).examine().end() == [("wrong", 67)]
