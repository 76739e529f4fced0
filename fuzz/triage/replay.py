"""Runs stored cases again, and says whether each did what it should."""

import contextlib
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import chain
from math import inf
from pathlib import Path
from time import monotonic

from stridefuzz.oracles.blame.extent import features_of
from stridefuzz.oracles.blame.verdict import Bug, Verdict
from stridefuzz.oracles.case import file as case_file
from stridefuzz.oracles.case.errors import BadInput, StridefuzzError, Untested
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.case.file import CaseFile
from stridefuzz.oracles.case.model import Case
from stridefuzz.store.corpus import entry_file
from stridefuzz.store.describing import explain
from stridefuzz.targets.names import TargetSpec
from stridefuzz.triage.known import KnownBug, recognise
from stridefuzz.worker import messages
from stridefuzz.worker.client import PATIENCE, Launch, OwnFault, Worker
from stridefuzz.worker.messages import Check, Checked, Drawn
from stridefuzz.worker.process import Death
from stridefuzz.worker.slot import Slot

# Entries are built in batches that are this many times those of a campaign, where each kernel has many cases.
_BATCHES_AT_ONCE = 8
# An open entry that passes may be flaky, and is run again this often for as long as that is cheap.
_RETRIES, _CHEAP_SECONDS = 30, 0.2
# After these the memory says nothing, so they can hide another bug.
_CUT_SHORT = {Kind.CRASH, Kind.HANG, Kind.REFUSED}


@dataclass(frozen=True, eq=False)
class Entry:
    """A stored case, with the target that it is to run on."""

    file: CaseFile
    spec: TargetSpec
    #: None for a seed.
    path: Path | None = None

    @classmethod
    def read(cls, path: Path, fault: str | None = None, target_file: Path | None = None) -> "Entry":
        """From a case file or a finding's folder. The other arguments take the place of what is stored."""
        file = case_file.read(entry_file(path))
        try:
            return cls(file, TargetSpec.find(file.target, fault or file.fault, path, target_file), path)
        except BadInput as error:
            raise BadInput(f"{path}: {error}") from None

    def launch(self, python: str, timeout: float | None = None) -> Launch:
        return Launch(self.spec, python, timeout, device=self.file.shown_on)


class State(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    STILL_OPEN = "still fails, as its open entry says"
    NOW_PASSES = "is open, but now passes"
    CHANGED = "is open, but fails differently"


@dataclass
class Replayed:
    entry: Entry
    #: The case as it ran.
    drawn: Drawn
    checked: Checked
    #: The bugs that no open entry explains, and those that the entry was stored for and still shows.
    new: list[Bug]
    known: list[KnownBug]

    @classmethod
    def of(cls, entry: Entry, drawn: Drawn, checked: Checked, earlier: Verdict | None = None) -> "Replayed":
        """`earlier` is the verdict of another process."""
        bugs = checked.verdict.bugs if checked.verdict else ()
        known = (
            recognise(entry.file, drawn, bugs, earlier.bugs if earlier else ()) if entry.file.status == "open" else []
        )
        return cls(entry, drawn, checked, [bug for bug in bugs if all(each.bug is not bug for each in known)], known)

    @property
    def state(self) -> State:
        if self.entry.file.status != "open":
            return State.FAILED if self.new else State.PASSED
        return State.CHANGED if self.new else State.STILL_OPEN if self.known else State.NOW_PASSES

    @property
    def is_failure(self) -> bool:
        return bool(self.new)

    @property
    def verdict(self) -> Verdict | None:
        """With what is new first."""
        verdict = self.checked.verdict
        return verdict.led_by(self.new[0].key) if verdict and self.new else verdict

    @property
    def other_device(self) -> str:
        """Says so if it has run on another device than the one that showed it."""
        was, now = self.entry.file.shown_on, self.checked.device
        return f"the bug showed on the device {was}, and this ran on {now}" if was and now and was != now else ""

    @property
    def shows_its_bug(self) -> bool | None:
        """For bisecting, where messages change between releases. None if something else is in the way."""
        bug, verdict = self.entry.file.bug, self.checked.verdict
        if verdict is None:
            return False
        if bug is None:
            return None if verdict.kind == Kind.REFUSED else True
        if bug.key in verdict.keys or verdict.kind == bug.kind:
            return True
        return None if _CUT_SHORT & {verdict.kind, bug.kind} else True

    def describe(self) -> str:
        entry, checked = self.entry, self.checked
        text = f"{entry.path or 'the seed'}: {self.state}"
        if checked.refusal.strip():
            text += f" (refused, as it may be: {checked.refusal.strip().splitlines()[0]})"
        if self.state in (State.NOW_PASSES, State.CHANGED) and self.other_device:
            text += f"\n{self.other_device}"
        elif self.state == State.NOW_PASSES and entry.path:
            text += f"\nif it is fixed, run: stridefuzz corpus mark {shlex.quote(str(entry.path))} --fixed"
        if self.state == State.CHANGED:
            text += "".join(f"\nit was: {bug.kind}: {bug.summary}" for bug in entry.file.bugs)
        if self.verdict and self.is_failure:
            text += f"\n\n{explain(entry.spec, self.drawn.case, self.verdict, checked.diff)}\n"
        return text


class Replayer:
    """Replays entries of one target in one worker. With each it builds those that come next."""

    def __init__(self, slot: Slot, entries: Sequence[Entry], deadline: float = inf) -> None:
        self._slot, self.worker, self._entries, self._deadline = slot, slot.worker, entries, deadline
        self._positions = {entry: position for position, entry in enumerate(entries)}
        self._admitted: dict[Entry, Drawn] = {}
        self._open: dict[Entry, Replayed] = {}
        #: A case has failed in the worker, which may have damaged it.
        self._is_suspect = False
        self._confirmed: set[str] = set()

    def close(self) -> None:
        self.worker.close()

    def replay(self, entry: Entry) -> Replayed:
        """The first of its cases that shows something new, or else its own."""
        own = self.replay_own_case(entry)
        if entry.file.status != "open" or own.new:
            return own
        others = [other for other in self._entries if other is not entry]
        failures = chain(
            self._new_in(entry.file.nearby, own, self._entries), self._new_in(entry.file.passed, own, others)
        )
        return next(failures, own)

    def has_spread(self, own: Replayed) -> bool:
        """Whether an entry's bug shows in a case that passed, and no other entry explains that."""
        keys = {known.bug.key for known in own.known}
        others = [other for other in self._entries if other is not own.entry]
        return any(bug.key in keys for near in self._new_in(own.entry.file.passed, own, others) for bug in near.new)

    def _new_in(self, seeds: Sequence[str], own: Replayed, entries: Sequence[Entry]) -> Iterator[Replayed]:
        """Those of the cases near an entry that show a bug which none of the `entries` explains."""

        def run(drawn: Drawn, worker: Worker, patience: float) -> Replayed:
            checked = self._check(worker, drawn.case, patience)
            bugs = list(checked.verdict.bugs if checked.verdict else ())
            return self._less_those_of(entries, Replayed(own.entry, drawn, checked, bugs, own.known))

        for seed in seeds:
            try:
                drawn = self._ask(messages.Admit(case_file.from_seed(seed).case))
            except Untested:
                # The draw function has been narrowed since.
                continue
            if run(drawn, self.worker, 1).new:
                with self._second_worker() as fresh:
                    near = run(drawn, fresh, PATIENCE)
                if near.new:
                    yield near

    def replay_own_case(self, entry: Entry) -> Replayed:
        result = self._alone(entry)
        return self._less_those_of(self._entries, result) if result.known else result

    def _less_those_of(self, entries: Sequence[Entry], result: Replayed) -> Replayed:
        """Less the bugs that an open one of the `entries` explains."""
        new, verdict = result.new, result.checked.verdict
        for other in entries:
            if new and verdict and other.file.status == "open":
                with contextlib.suppress(StridefuzzError):
                    known = self._alone(other).known
                    new = [bug for bug in new if not _explains(known, result.drawn, verdict.led_by(bug.key))]
        return replace(result, new=new)

    def _second_worker(self) -> Worker:
        if self.worker.opened.exclusive:
            self.worker.close()
        return self._slot.second_worker()

    def _alone(self, entry: Entry) -> Replayed:
        if entry in self._open:
            return self._open[entry]
        drawn, is_open = self._admit(entry), entry.file.status == "open"
        patience = 1 if is_open and entry.file.bugs[0].kind == Kind.HANG else PATIENCE
        result = Replayed.of(entry, drawn, self._check(self.worker, drawn.case, patience))
        until = monotonic() + _CHEAP_SECONDS
        for _ in range(_RETRIES if is_open and not drawn.case.earlier else 0):
            if result.checked.verdict is None and monotonic() < until:
                result = Replayed.of(entry, drawn, self._check(self.worker, drawn.case, patience))
        was_suspect, self._is_suspect = self._is_suspect, self._is_suspect or result.checked.verdict is not None
        keys = {bug.key for bug in result.new} - self._confirmed - {bug.key for bug in entry.file.bugs if not is_open}
        if result.new and (is_open or (was_suspect and keys)):
            fresh = self._in_a_fresh_worker(result)
            # A failure that comes and goes is one all the same, unless a failure before it may have caused it.
            result = fresh if fresh.checked.verdict or was_suspect or result.new[0].kind == Kind.HANG else result
        if is_open:
            self._open[entry] = result
        return result

    def _in_a_fresh_worker(self, first: Replayed) -> Replayed:
        with self._second_worker() as fresh:
            checked = self._check(fresh, first.drawn.case, PATIENCE)
        if checked.verdict:
            self._confirmed.update(checked.verdict.keys)
        else:
            self.worker.close()
            self._is_suspect = False
        return Replayed.of(first.entry, first.drawn, checked, first.checked.verdict)

    def _check(self, worker: Worker, case: Case, patience: float) -> Checked:
        return worker.check(Check(case), patience=patience, deadline=self._deadline)

    def _admit(self, entry: Entry) -> Drawn:
        if entry not in self._admitted:
            opened, start = self.worker.opened, self._positions[entry]
            size = _BATCHES_AT_ONCE * opened.cases_per_batch // opened.cases_per_kernel
            batch = {entry: self._ask(messages.Admit(entry.file.case))}
            # Whatever goes wrong here goes wrong again for the entry that caused it.
            for other in self._entries[start + 1 : start + size]:
                with contextlib.suppress(StridefuzzError):
                    batch[other] = self._ask(messages.Admit(other.file.case))
            self._admitted |= batch
            with contextlib.suppress(Death, StridefuzzError):
                self.worker.ask(messages.Prepare([drawn.case for drawn in batch.values()]), deadline=self._deadline)
        return self._admitted[entry]

    def _ask(self, request: messages.Admit) -> Drawn:
        try:
            return self.worker.ask(request, deadline=self._deadline)
        except Death as death:
            raise OwnFault(f"a worker died while drawing a stored case again\n{death.ending.log}") from None


def _explains(known: Sequence[KnownBug], drawn: Drawn, verdict: Verdict) -> bool:
    extents = [each.extent for each in known if each.extent]
    features = features_of(drawn.case, verdict, drawn.signature, extents)
    return any(each.bug.key == verdict.key and each.features <= features for each in known)
