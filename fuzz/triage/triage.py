"""Turns failures into findings, one for each bug, within the campaign's time for shrinking."""

import contextlib
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from time import monotonic

from stridefuzz.oracles.blame.extent import Features, features_of
from stridefuzz.oracles.blame.verdict import Verdict
from stridefuzz.oracles.case.errors import BadInput, Untested
from stridefuzz.oracles.case.exchange import Kind, Reason
from stridefuzz.oracles.case.model import Case
from stridefuzz.store.files import remove_folder, writing_to
from stridefuzz.store.finding import NO_TIME, TIME_RAN_OUT, Finding
from stridefuzz.triage import examine
from stridefuzz.triage.documents import document
from stridefuzz.triage.groups import Group
from stridefuzz.triage.history import History
from stridefuzz.triage.ledger import Ledger
from stridefuzz.triage.schedule import SHORTEST_SHRINK, Schedule
from stridefuzz.triage.standalone import prefer_interpreter
from stridefuzz.worker.client import OwnFault, Worker
from stridefuzz.worker.messages import Checked, Failure, Progress
from stridefuzz.worker.slot import Slot

# How far past the deadline a failure may still be confirmed and documented.
_GRACE = 2.0
_UNCONFIRMED = (
    "there was no time to confirm it; go on with --resume --time 2m, or run with a longer --time or a shorter --timeout"
)
_UNREPEATED = "and the same calls in a new process did not do that again, so the cause is not known"


def _needs_to_recur(verdict: Verdict) -> bool:
    """A loaded machine causes timeouts, a full one kills, and a death outside the kernel may be none of its doing."""
    return verdict.kind == Kind.HANG or verdict.bug.symptoms[0].reason in (Reason.KILLED, Reason.DAMAGE)


class Triage:
    """Shared by the lanes of a campaign.

    The first failure of a key gets its folder before anything else is done. A later one may be an old bug,
    so it stays in the run's record until its shrink has shown that it is not.
    """

    def __init__(self, ledger: Ledger, out: Path, seed: int, schedule: Schedule, announce: Callable[[Finding], None]):
        self._ledger, self._groups, self._lock = ledger, ledger.groups, ledger.lock
        self._out, self._seed, self._schedule, self._announce = out, seed, schedule, announce
        self._deadline = schedule.deadline + _GRACE
        self._announced: set[Finding] = set()
        #: A hang is a finding, or a known bug with its conditions. So further ones need not be waited for.
        self.expects_hangs = False

    def notice(self, progress: Progress) -> None:
        """Takes note of the old bugs that have shown, once the progress is counted."""
        with self._lock:
            for key, features, _ in progress.failures:
                if bug := self._groups.explanation(key, features):
                    is_delimited = not bug.entry or any(extent.key == key for extent in self._groups.extents)
                    self.expects_hangs |= bug.verdict.kind == Kind.HANG and is_delimited
                    if bug.entry and not bug.found_after:
                        bug.found_after = self._ledger.seconds
                        self._groups[key].unfinished.append(bug)

    @property
    def has_work(self) -> bool:
        with self._lock:
            return self._schedule.next_group() is not None

    def examine_next(self, slot: Slot) -> bool:
        """Takes one failure through to a finding, if one is waiting."""
        with self._lock:
            if (group := self._schedule.next_group()) is None:
                return False
            self._schedule.begin(group)
            finding = group.current = group.unfinished.pop(0) if group.unfinished else self._begin(group)
        started = monotonic()
        try:
            if finding.entry:
                self._illustrate(finding, slot.worker)
            else:
                self._examine(finding, group, slot)
        except OwnFault as fault:
            # It must cost neither the finding nor the rest of the night.
            self._ledger.note(fault)
            if not finding.entry and not self._explanation_at_first(finding):
                finding.unshrunk = "stridefuzz itself failed on it"
                self._adopt(finding)
        except BaseException:
            with self._lock:
                group.unfinished.append(finding)
            raise
        finally:
            with self._lock:
                group.current = None
                self._schedule.spend(finding.verdict.kind, monotonic() - started)
        return True

    def close(self) -> None:
        """Saves what was seen and not examined to the end. The lanes have ended."""
        for group in list(self._groups.by_key.values()):
            self._groups.drop_explained(group)
            if group.waiting and not (group.unfinished and group.new):
                with self._lock:
                    group.unfinished.append(self._begin(group))
            for finding in [finding for finding in group.unfinished if not finding.entry]:
                if finding.path:
                    self._adopt(finding)
                elif group.new or self._explanation_at_first(finding) or self._schedule.is_full():
                    continue
                elif _needs_to_recur(finding.verdict) and not finding.recurrences:
                    self._ledger.note(Untested(f"{finding.verdict.summary}, and {_UNCONFIRMED}"))
                elif not group.repeated:
                    # Where others like it have shrunk to an old bug it stays unexplained, which is no pass either.
                    self._adopt(finding)

    def _begin(self, group: Group) -> Finding:
        failure, ledger = (group.waiting or group.unproven).pop(0), self._ledger
        finding = Finding(ledger.spec, failure.drawn, failure.drawn, failure.verdict, failure=failure)
        finding.run, finding.found_after = ledger.run, ledger.seconds
        return finding

    def _illustrate(self, finding: Finding, worker: Worker) -> None:
        with contextlib.suppress(BadInput, Untested):
            document(finding, worker, self._deadline)

    def _examine(self, finding: Finding, group: Group, slot: Slot) -> None:
        started, driver = monotonic(), slot.worker
        extents = self._groups.extents
        finding.outside = [each for each in extents if not each.holds(finding.drawn.case, finding.verdict.bug)]
        if not (finding.path or group.explanations or _needs_to_recur(finding.verdict)):
            self._adopt(finding)
        if finding.path and self._schedule.is_spent():
            self._illustrate(finding, driver)
            self._conclude(finding, group, 0, driver)
            return
        if finding.path and finding not in self._announced and self._schedule.puts_off_shrink(finding.verdict):
            self._illustrate(finding, driver)
            finding.save(self._out)
            self._announce_once(finding)
            with self._lock:
                group.unfinished.append(finding)
            return
        if driver.opened.exclusive or _needs_to_recur(finding.verdict):
            # A kernel that has deadlocked may stay so for as long as its process lives.
            driver.close()
        with slot.second_worker() as runner:
            if not finding.runs and not self._confirm(finding, runner):
                return
            if not finding.documents.versions:
                document(finding, runner, self._deadline)
            if finding.path:
                finding.save(self._out)
            # The smaller case has to be confirmed and documented in its turn.
            closing = monotonic() - started
            seconds = min(self._schedule.time_to_shrink(), self._deadline - 1.5 * closing - monotonic())
            if not finding.recurrences:
                finding.unshrunk = "it did not recur"
            elif seconds >= SHORTEST_SHRINK:
                examine.shrink(finding, driver, runner, monotonic() + seconds, self._deadline)
        self._conclude(finding, group, monotonic() - started, driver)

    def _confirm(self, finding: Finding, runner: Worker) -> bool:
        """Whether a failure is still one to report after it has been run again."""
        failure = finding.failure or Failure(0, finding.drawn, finding.verdict, finding.drawn.signature)
        others = examine.confirm(finding, runner, self._deadline)
        if not finding.recurrences and self._explanation_at_first(finding):
            return False
        if not finding.recurrences and (instead := self._shown_instead(failure, others)):
            return self._take_for(finding, failure, instead, others)
        if not finding.recurrences:
            runs, finding.runs = finding.runs, 0
            self._confirm_with_history(finding, failure, runner)
            finding.runs = finding.runs or runs
        if not finding.recurrences and _needs_to_recur(failure.verdict):
            self._dismiss(failure)
            return False
        if finding.path or not self._groups[finding.verdict.key].explanations:
            self._adopt(finding)
        return True

    def _confirm_with_history(self, finding: Finding, failure: Failure, runner: Worker) -> None:
        is_damage = failure.verdict.bug.symptoms[0].reason is Reason.DAMAGE

        def is_same(case: Case, verdict: Verdict | None) -> bool:
            # Damage ends a process in whichever way it happens to.
            if is_damage and verdict and verdict.kind == Kind.CRASH:
                finding.verdict = verdict
            return finding.shown_in(case, verdict) is not None

        if drawn := History(runner, is_same, self._deadline).needed_by(failure, self._seed):
            finding.drawn = drawn
            examine.confirm(finding, runner, self._deadline)

    def _shown_instead(self, failure: Failure, others: list[Checked]) -> Checked | None:
        """A run that showed a bug which the failure did not: one cause may show in several ways."""
        return next((each for each in others if each.verdict and each.verdict.key not in failure.verdict.keys), None)

    def _take_for(self, finding: Finding, failure: Failure, instead: Checked, others: list[Checked]) -> bool:
        assert instead.verdict
        with self._lock:
            self._groups.forget(finding)
            finding.verdict, finding.diff, finding.outside = instead.verdict, instead.diff, ()
            finding.recurrences = sum(bool(finding.shown_in(finding.drawn.case, each.verdict)) for each in others)
            features = self._features(finding)
            # Only this one failure is known to be the other bug.
            self._groups[failure.verdict.key].counts -= Counter([failure.features])
            self._groups.count(finding.verdict.key, features, 1)
            if old := self._groups.explanation(finding.verdict.key, features):
                if not old.entry or failure.drawn.signature:
                    self._groups.explain(failure.verdict.key, failure.features, old)
                self._discard(finding)
                return False
        self._adopt(finding)
        return True

    def _dismiss(self, failure: Failure) -> None:
        verdict = failure.verdict
        with self._lock:
            self._groups[verdict.key].counts -= Counter([failure.features])
            self._ledger.did_not_recur[verdict.summary] += 1
            self._ledger.failures -= 1
        if failure.was_patient or verdict.bug.symptoms[0].reason is Reason.DAMAGE:
            self._ledger.note(Untested(f"{verdict.summary}, {_UNREPEATED}"))

    def _conclude(self, finding: Finding, group: Group, seconds: float, worker: Worker) -> None:
        groups, failure = self._groups, finding.failure
        with self._lock:
            at_first, old = self._explanation_at_first(finding), self._explanation_now(finding)
            is_unfinished = finding.unshrunk in (NO_TIME, TIME_RAN_OUT) and not finding.path
            if old or (at_first and not at_first.entry) or (is_unfinished and (at_first or group.repeated)):
                group.repeated += 1
                self._schedule.spend_on_repeat(seconds)
                self._discard(finding)
                if old and failure:
                    groups.explain(failure.verdict.key, failure.features, old)
                return
            if failure and not at_first:
                groups.explain(failure.verdict.key, failure.features, finding)
            groups.add_companions(finding)
        examine.allow_for_chance(finding)
        self._adopt(finding)
        if prefer_interpreter(finding, worker.launch.python, self._deadline):
            finding.save(self._out)
        self._announce_once(finding)

    def _announce_once(self, finding: Finding) -> None:
        if finding not in self._announced:
            self._announced.add(finding)
            self._announce(finding)

    def _features(self, finding: Finding) -> Features:
        return features_of(finding.drawn.case, finding.verdict, finding.drawn.signature, self._groups.extents)

    def _explanation_at_first(self, finding: Finding) -> Finding | None:
        """The other bug that explains the failure as it was first seen."""
        failure = finding.failure
        return self._groups.explanation(failure.verdict.key, failure.features, finding) if failure else None

    def _explanation_now(self, finding: Finding) -> Finding | None:
        """The other bug that its shrunk case is."""
        features, bug = self._features(finding), finding.verdict.bug
        if (same := self._groups.explanation(bug.key, features, finding)) and (
            same.entry or same.verdict.key == bug.key
        ):
            return same
        return next((other for other in self._groups.new if other is not finding and finding.is_like(other)), None)

    def _adopt(self, finding: Finding) -> None:
        with self._lock:
            self._groups.add(finding)
            self.expects_hangs |= finding.verdict.kind == Kind.HANG
        finding.save(self._out)

    def _discard(self, finding: Finding) -> None:
        self._groups.forget(finding)
        if finding.path:
            with writing_to(self._out):
                remove_folder(finding.path)
