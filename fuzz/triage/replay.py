"""Runs stored cases again, and says whether each did what it should."""

import contextlib
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from stridefuzz.oracles.case import file as case_file
from stridefuzz.oracles.case.errors import BadInput, StridefuzzError
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.case.file import Bug, CaseFile
from stridefuzz.oracles.case.model import Case
from stridefuzz.store.corpus import entry_file
from stridefuzz.store.finding import bug_of, explain, locate
from stridefuzz.targets.names import TargetSpec
from stridefuzz.worker import messages
from stridefuzz.worker.client import PATIENCE, Launch, Worker
from stridefuzz.worker.process import Death

# Entries are built in batches that are this many times those of a campaign, where each kernel has many cases.
_BATCHES_AT_ONCE = 8
# After these the memory says nothing, so they can hide another bug.
_CUT_SHORT = {Kind.CRASH, Kind.HANG, Kind.REFUSED}


@dataclass(frozen=True)
class Entry:
    """A stored case, with the target that it is to run on."""

    file: CaseFile
    spec: TargetSpec
    #: None for a seed.
    path: Path | None = None

    @classmethod
    def read(cls, path: Path, fault: str | None = None) -> "Entry":
        """From a case file or a finding's folder. `fault` takes the place of the stored one."""
        file = case_file.read(entry_file(path))
        try:
            return cls(file, locate(file, path, fault or file.fault), path)
        except BadInput as error:
            raise BadInput(f"{path}: {error}") from None


class State(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    STILL_OPEN = "still fails, as its open entry says"
    NOW_PASSES = "is open, but now passes"
    CHANGED = "is open, but fails differently"


@dataclass(frozen=True)
class Replayed:
    entry: Entry
    checked: messages.Checked

    @property
    def state(self) -> State:
        file, verdict = self.entry.file, self.checked.verdict
        if file.status != "open" or file.bug is None:
            return State.FAILED if verdict else State.PASSED
        if verdict is None:
            return State.NOW_PASSES
        return State.STILL_OPEN if file.bug.key in (verdict.key, *verdict.other_keys) else State.CHANGED

    @property
    def is_failure(self) -> bool:
        return self.state in (State.FAILED, State.CHANGED)

    @property
    def shows_its_bug(self) -> bool | None:
        """For bisecting, where messages change between releases. None if something else is in the way."""
        bug, verdict = self.entry.file.bug, self.checked.verdict
        if verdict is None:
            return False
        if bug is None:
            return None if verdict.kind == Kind.REFUSED else True
        if verdict.key == bug.key or verdict.kind == bug.kind:
            return True
        return None if _CUT_SHORT & {verdict.kind, bug.kind} else True

    def describe(self) -> str:
        entry, checked = self.entry, self.checked
        text = f"{entry.path or 'the seed'}: {self.state}"
        if checked.refusal.strip():
            text += f" (refused, as it may be: {checked.refusal.strip().splitlines()[0]})"
        if self.state == State.NOW_PASSES and entry.path:
            text += f"\nif it is fixed, run: stridefuzz corpus mark {shlex.quote(str(entry.path))} --fixed"
        if self.state == State.CHANGED and entry.file.bug:
            text += f"\nit was: {entry.file.bug.kind}: {entry.file.bug.summary}"
        if checked.verdict and self.is_failure:
            text += f"\n\n{explain(entry.spec, entry.file.case, checked.verdict, checked.diff)}\n"
        return text


class Replayer:
    """Replays entries of one target in one worker. With each it builds those that come next."""

    def __init__(self, launch: Launch, entries: Sequence[Entry]) -> None:
        self.worker = Worker(launch)
        self._cases = [entry.file.case for entry in entries]
        self._positions = {case: position for position, case in enumerate(self._cases)}
        self._prepared: set[Case] = set()
        #: The worker has run a case, which may have damaged it.
        self._is_used = False
        self._confirmed: set[str] = set()

    def close(self) -> None:
        self.worker.close()

    def replay(self, entry: Entry) -> Replayed:
        case, bug = entry.file.case, entry.file.bug
        self._prepare(case)
        patience = 1 if entry.file.status == "open" and bug and bug.kind == Kind.HANG else PATIENCE
        replayed = Replayed(entry, self.worker.check(case, patience=patience))
        was_used, self._is_used = self._is_used, True
        verdict = replayed.checked.verdict
        if verdict and replayed.is_failure and was_used and verdict.key not in (bug and bug.key, *self._confirmed):
            if self.worker.opened.exclusive:
                self.worker.close()
            with Worker(self.worker.launch) as fresh:
                replayed = Replayed(entry, fresh.check(case))
            if replayed.checked.verdict:
                self._confirmed.add(replayed.checked.verdict.key)
            else:
                self.worker.close()
                self._prepared = set()
        return replayed

    def _prepare(self, case: Case) -> None:
        opened = self.worker.opened
        if case not in self._prepared:
            start = self._positions[case]
            batch = self._cases[start : start + _BATCHES_AT_ONCE * opened.cases_per_batch // opened.cases_per_kernel]
            self._prepared = set(batch)
            if len(batch) > 1:
                # Whatever goes wrong here goes wrong again for the entry that caused it.
                with contextlib.suppress(Death, StridefuzzError):
                    self.worker.ask(messages.Prepare(batch))


def observe_bug(entry: Entry, python: str) -> Bug:
    """How a case fails, for a file that does not say."""
    with Worker(Launch(entry.spec, python)) as worker:
        checked = worker.check(entry.file.case)
        # A case that kills its worker comes back without one.
        signature = checked.signature or worker.ask(messages.Sign(entry.file.case)).signature
    if checked.verdict is None:
        raise BadInput(f"{entry.path}: the case passes, so it cannot be open; give --fixed")
    return bug_of(entry.spec, checked.verdict, signature)
