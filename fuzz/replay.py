"""Runs stored cases again, and says whether each did what it should."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from stridefuzz.finding import CASE
from stridefuzz.names import TargetSpec
from stridefuzz.oracles.case import file as case_file
from stridefuzz.oracles.case.errors import BadInput, StridefuzzError
from stridefuzz.oracles.case.file import CaseFile
from stridefuzz.worker import messages
from stridefuzz.worker.client import Worker
from stridefuzz.worker.process import Death

_BUILT_AT_ONCE = 256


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
        file = case_file.read(path / CASE if path.is_dir() else path)
        try:
            return cls(file, TargetSpec.parse(file.target, fault or file.fault, near=path), path)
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
        return State.STILL_OPEN if verdict.key == file.bug.key else State.CHANGED

    @property
    def is_failure(self) -> bool:
        return self.state in (State.FAILED, State.CHANGED)


def find_entries(path: Path) -> Iterator[Path]:
    """The case files and finding folders at or under `path`."""
    if not path.is_dir() or (path / CASE).exists():
        yield path
        return
    for child in sorted(path.iterdir()):
        if not child.name.startswith(".") and (child.is_dir() or child.suffix.lower() == ".json"):
            yield from find_entries(child)


def replay(entries: Sequence[Entry], worker: Worker) -> Iterable[Replayed | StridefuzzError]:
    """Replays entries of the worker's target, building many at once. A bad entry fails by itself."""
    try:
        is_exclusive = worker.opened.exclusive
    except StridefuzzError as error:
        yield _naming(entries[0], error, others=len(entries) - 1)
        return
    for start in range(0, len(entries), _BUILT_AT_ONCE):
        batch = entries[start : start + _BUILT_AT_ONCE]
        if len(batch) > 1:
            # Whatever goes wrong here goes wrong again for the entry that caused it.
            with contextlib.suppress(Death, StridefuzzError):
                worker.ask(messages.Prepare([entry.file.case for entry in batch]))
        for entry in batch:
            try:
                replayed = Replayed(entry, worker.check(entry.file.case))
                if replayed.is_failure and len(entries) > 1:
                    # An earlier case may have damaged the worker.
                    if is_exclusive:
                        worker.close()
                    with Worker(worker.launch) as fresh:
                        replayed = Replayed(entry, fresh.check(entry.file.case))
                yield replayed
            except StridefuzzError as error:
                yield _naming(entry, error)


def _naming(entry: Entry, error: StridefuzzError, others: int = 0) -> StridefuzzError:
    if entry.path:
        error.args = (f"{entry.path}{f' and {others} more' if others else ''}: {error}",)
    return error
