"""The runs in a campaign's folder. Each has `runs/N/record` to itself, so that none harms another."""

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from stridefuzz.backends.toolchain.lock import lock
from stridefuzz.oracles.case.errors import BadInput, StridefuzzError
from stridefuzz.store import migrations
from stridefuzz.store.files import is_former_name, read_stored, write_atomically, writing_to
from stridefuzz.store.finding import Finding
from stridefuzz.store.folder import DETAILS
from stridefuzz.store.record import Record

RUNS, _RECORD, _LOCK = "runs", "record", "lock"


@dataclass
class Run:
    folder: Path
    record: Record

    @classmethod
    def create(cls, out: Path, record: Record) -> "Run":
        with writing_to(out):
            (out / RUNS).mkdir(parents=True, exist_ok=True)
            for number in itertools.count(max(_numbers(out), default=0) + 1):
                with contextlib.suppress(FileExistsError):
                    (folder := out / RUNS / str(number)).mkdir()
                    break
        return cls(folder, record)

    @property
    def out(self) -> Path:
        return self.folder.parent.parent

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        with writing_to(self.out):
            try:
                holder = lock(self.folder / _LOCK)
            except BlockingIOError:
                raise BadInput(f"the run in {self.folder} is still going on") from None
        with holder:
            yield

    def save(self) -> None:
        with writing_to(self.out):
            write_atomically(self.folder / _RECORD, msgspec.json.encode(self.record) + b"\n")


def _numbers(out: Path) -> list[int]:
    return sorted(int(path.name) for path in (out / RUNS).glob("*") if path.name.isdecimal())


def read_runs(out: Path, errors: list[StridefuzzError]) -> list[Run]:
    """The oldest first. One that is damaged goes into `errors`."""
    runs = []
    for folder in (out / RUNS / str(number) for number in _numbers(out)):
        try:
            if (folder / _RECORD).exists():
                runs.append(Run(folder, read_stored(folder / _RECORD, Record, migrations.record)))
        except BadInput as error:
            errors.append(error)
    return runs


def read_findings(out: Path, errors: list[StridefuzzError]) -> list[Finding]:
    """Of all runs, in the order in which each found them. One that is damaged goes into `errors`."""
    findings = []
    for details in sorted(out.glob(f"[!.]*/{DETAILS}")):
        try:
            if not is_former_name(details.parent):
                findings.append(Finding.load(details.parent))
        except BadInput as error:
            errors.append(error)
    return sorted(findings, key=lambda finding: finding.found_after)
