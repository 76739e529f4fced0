"""How a campaign's time is shared between exploring and examining."""

from time import monotonic

import pytest
from scripted import SPEC, Workers, bug, length

from stridefuzz.campaign.stalls import Stalls
from stridefuzz.campaign.tally import Tally
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.triage.schedule import Schedule
from stridefuzz.triage.triage import Triage
from stridefuzz.worker.messages import Failure, Progress, Stall

BUGS = {5: bug("refused", Kind.REFUSED), 6: bug("also refused", Kind.REFUSED), 7: bug("wrong")}


def examined(out, spent_on, seconds, bugs=BUGS):
    """Of each finding that a campaign of ten minutes announces after its first, whether it is confirmed."""
    tally, workers, announced = Tally(SPEC), Workers(lambda n: [bugs[n]] if n in bugs else []), []
    schedule = Schedule(tally, monotonic() + 600, 1)
    schedule.favour_wrong_bytes()
    triage = Triage(tally, out, 0, schedule, announced.append)
    for n, shown in bugs.items():
        failure = Failure(0, workers.drawn(n), workers.verdict(n), frozenset())
        tally.add(Progress(0, failed=1, failures=[(shown.key, frozenset(), 1)], samples=[failure]))
        while triage.examine_next(workers):
            schedule.spend(spent_on, seconds * (n == 5))
    return {finding.verdict.key: bool(finding.runs) for finding in announced[1:]}


def test_refusals_wait_once_they_are_ahead_of_their_share_and_wrong_bytes_do_not(tmp_path):
    assert examined(tmp_path, Kind.REFUSED, 20) == {"wrong": True}


@pytest.mark.parametrize(
    ("kind", "seconds", "is_put_off"),
    [(Kind.MISMATCH, 20, False), (Kind.MISMATCH, 101, True), (Kind.REFUSED, 20, True)],
)
def test_a_bug_that_its_key_names_is_announced_at_once_and_may_wait_for_its_shrink(tmp_path, kind, seconds, is_put_off):
    bugs = {5: BUGS[5], 6: bug("named", kind, is_precise=True), 7: bug("wrong")}
    assert examined(tmp_path, Kind.REFUSED, seconds, bugs) == {"named": not is_put_off, "wrong": True}


def test_a_shrink_that_was_put_off_is_done_at_the_end_before_any_refusal_and_not_announced_again(tmp_path):
    named = bug("named", is_precise=True)
    tally, workers, announced = Tally(SPEC), Workers(lambda n: [BUGS[5]] if n == 1 else [named] * (n > 2)), []
    schedule = Schedule(tally, monotonic() + 600, 1)
    schedule.favour_wrong_bytes()
    schedule.spend(Kind.REFUSED, 101)
    triage = Triage(tally, tmp_path, 0, schedule, announced.append)

    def fail(n):
        failure = Failure(0, workers.drawn(n), workers.verdict(n), frozenset())
        tally.add(Progress(0, failed=1, failures=[(failure.verdict.key, frozenset(), 1)], samples=[failure]))

    fail(9)
    assert (triage.examine_next(workers), triage.examine_next(workers)) == (True, False)
    assert [length(finding.drawn.case) for finding in announced] == [9]
    fail(1)
    schedule.deadline = monotonic() + 90
    assert triage.examine_next(workers)
    assert [length(finding.drawn.case) for finding in announced] == [3]


def test_after_a_third_of_the_time_a_failure_is_saved_as_it_is(tmp_path):
    assert examined(tmp_path, Kind.HANG, 201) == {"also refused": False, "wrong": False}


def test_a_program_that_kills_its_worker_is_skipped_before_it_has_been_examined():
    tally, program = Tally(SPEC), frozenset({"gather", "dynamic"})
    stalls = Stalls(tally, 1, Schedule(tally, monotonic() + 600, 1))
    stalls.record([Stall("crash", program, ("dynamic", "1"), 8.0)])
    assert stalls.thinning().signatures == {program}
