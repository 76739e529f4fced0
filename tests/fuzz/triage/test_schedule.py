"""How a campaign's time is shared between exploring and examining."""

from time import monotonic

from scripted import SPEC, Workers, bug

from stridefuzz.campaign.stalls import Stalls
from stridefuzz.campaign.tally import Tally
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.triage.schedule import Schedule
from stridefuzz.triage.triage import Triage
from stridefuzz.worker.messages import Failure, Progress, Stall

BUGS = {5: bug("refused", Kind.REFUSED), 6: bug("also refused", Kind.REFUSED), 7: bug("wrong")}


def examined(out, spent_on, seconds):
    """Of each finding that a campaign of ten minutes announces after its first, whether it is confirmed."""
    tally, workers, announced = Tally(SPEC), Workers(lambda n: [BUGS[n]] if n in BUGS else []), []
    schedule = Schedule(tally, monotonic() + 600, 1)
    schedule.favour_wrong_bytes()
    triage = Triage(tally, out, 0, schedule, announced.append)
    for n, shown in BUGS.items():
        failure = Failure(0, workers.drawn(n), workers.verdict(n), frozenset())
        tally.add(Progress(0, failed=1, failures=[(shown.key, frozenset(), 1)], samples=[failure]))
        while triage.examine_next(workers):
            schedule.spend(spent_on, seconds * (n == 5))
    return {finding.verdict.key: bool(finding.runs) for finding in announced[1:]}


def test_refusals_wait_once_they_are_ahead_of_their_share_and_wrong_bytes_do_not(tmp_path):
    assert examined(tmp_path, Kind.REFUSED, 20) == {"wrong": True}


def test_after_a_third_of_the_time_a_failure_is_saved_as_it_is(tmp_path):
    assert examined(tmp_path, Kind.HANG, 201) == {"also refused": False, "wrong": False}


def test_a_program_that_kills_its_worker_is_skipped_before_it_has_been_examined():
    tally, program = Tally(SPEC), frozenset({"gather", "dynamic"})
    stalls = Stalls(tally, 1, Schedule(tally, monotonic() + 600, 1))
    stalls.record([Stall("crash", program, ("dynamic", "1"), 8.0)])
    assert stalls.thinning().signatures == {program}
