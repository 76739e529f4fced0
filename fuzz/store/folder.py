"""The files of a finding's folder."""

from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from stridefuzz.oracles.blame.verdict import Verdict
from stridefuzz.oracles.case import file as case_file
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.judge.memory_map import RegionMap

T = TypeVar("T")

CASE, ORIGINAL, CHOICES, REPORT = "case.json", "original.json", "choices.json", "report.txt"
DETAILS, VERSIONS = "finding.json", "versions.json"

#: What tells one bug of a target from another: its key, and its signature in order.
Identity = tuple[str, list[str]]


class Choices(Struct):
    """The choices that draw `case.json` and `original.json`."""

    case: list[int]
    original: list[int]


class Details(Struct):
    """What `--resume` and the reports need of a finding, beyond its other files."""

    format: int
    run: str
    found_after: float
    verdict: Verdict
    diff: str
    runs: int
    recurrences: int
    unshrunk: str
    original_signature: list[str]
    reproducer: list[str]
    remarks: list[str]
    memory: list[RegionMap]
    carried: list[str] = []
    identities: list[Identity] = []

    def validate(self) -> None:
        if not (self.verdict.bugs and all(bug.symptoms for bug in self.verdict.bugs)):
            raise BadInput("the verdict has no symptoms")
        for path in map(Path, self.reproducer + self.carried):
            if path.is_absolute() or ".." in path.parts:
                raise BadInput(f"the reproducer {path} lies outside the finding's folder")


def read_json(path: Path, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(case_file.read_text(path), type=kind)
    except msgspec.DecodeError as error:
        raise BadInput(f"{path}: {error}") from None


def folder_of(path: Path) -> Path:
    """Of a finding that is named by its folder or by one of its files."""
    return path if path.is_dir() else path.parent
