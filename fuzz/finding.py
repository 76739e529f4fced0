"""A finding, and the folder that holds it."""

import contextlib
import itertools
import os
import re
import shlex
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from msgspec import Struct

from stridefuzz.names import TargetSpec
from stridefuzz.oracles.case import file as case_file
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.case.file import FORMAT, Bug, CaseFile
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.verdict import Verdict
from stridefuzz.worker.messages import Documented, Drawn

CASE, ORIGINAL, CHOICES, REPORT = "case.json", "original.json", "choices.json", "report.txt"


class Choices(Struct):
    """The choices that draw `case.json` and `original.json`."""

    case: list[int]
    original: list[int]


@dataclass(eq=False)
class Finding:
    spec: TargetSpec
    original: Drawn
    #: The smallest case so far. The verdict, the diff and the documents are of this one.
    drawn: Drawn
    verdict: Verdict
    diff: str = ""
    documents: Documented = field(default_factory=Documented)
    #: Of `runs` further runs, `recurrences` failed in the same way. No runs: it is not confirmed.
    runs: int = 0
    recurrences: int = 0
    #: Why the case may not be the smallest; empty once it has been shrunk to the end.
    unshrunk: str = "there was no time"
    #: How many failures of the campaign it stands for.
    count: int = 1
    path: Path | None = None

    @property
    def is_flaky(self) -> bool:
        return self.recurrences < self.runs

    @property
    def summary(self) -> str:
        return labelled(self.spec, self.verdict.summary)

    @property
    def seed(self) -> str:
        return case_file.to_seed(self._file(self.drawn.case))

    @property
    def caveats(self) -> list[str]:
        return [
            *(["not confirmed: the campaign was interrupted"] if not self.runs else []),
            *([f"flaky: it recurred in {self.recurrences} of {self.runs} runs"] if self.is_flaky else []),
            *([f"not fully shrunk: {self.unshrunk}"] if self.unshrunk else []),
        ]

    def report(self) -> str:
        commands = [f"stridefuzz repro {shlex.quote(self.spec.typed)} {self.seed}"]
        standalone = ", ".join(self.documents.files)
        sections = [
            explain(self.spec, self.drawn.case, self.verdict, self.diff),
            "\n".join(self.caveats + self.documents.remarks),
            section("Reproduce", "\n".join(commands + ([f"without stridefuzz: {standalone}"] if standalone else []))),
            section("Versions", "\n".join(f"{name}: {text}" for name, text in self.documents.versions.items())),
        ]
        return "\n\n".join(filter(None, sections)) + "\n"

    def save(self, out: Path) -> None:
        """Writes the finding into its folder, which is made under `out` the first time."""
        bug = Bug(self.verdict.kind, self.summary, self.verdict.key, tuple(sorted(self.drawn.signature)))
        files = {name: text.encode() for name, text in self.documents.files.items()} | {
            ORIGINAL: case_file.encode(self._file(self.original.case)),
            CHOICES: case_file.encode(Choices(self.drawn.choices, self.original.choices)),
            "versions.json": case_file.encode(self.documents.versions),
            REPORT: self.report().encode(),
            CASE: case_file.encode(self._file(self.drawn.case, bug)),
        }
        with writing_to(out):
            self.path = self.path or _new_folder(out, f"{self.spec.name}-{self.verdict.kind}")
            for name, content in files.items():
                write_atomically(self.path / name, content)

    def _file(self, case: Case, bug: Bug | None = None) -> CaseFile:
        return CaseFile(format=FORMAT, target=self.spec.stored, fault=self.spec.fault, bug=bug, case=case)


def read_choices(folder: Path) -> Choices:
    try:
        return msgspec.json.decode(case_file.read_text(folder / CHOICES), type=Choices)
    except msgspec.DecodeError as error:
        raise BadInput(f"{folder / CHOICES}: {error}") from None


def labelled(spec: TargetSpec, text: str) -> str:
    return f"{text} [planted fault '{spec.fault}']" if spec.fault else text


def section(title: str, body: str) -> str:
    return f"{title}\n{textwrap.indent(body, '  ')}" if body else ""


def explain(spec: TargetSpec, case: Case, verdict: Verdict, diff: str) -> str:
    """Every symptom of a failure, its case and its bytes."""
    symptoms = "\n".join(map(str, verdict.symptoms))
    sections = [
        section(labelled(spec, spec.name), symptoms),
        section("Case", case.describe()),
        section("Output" if verdict.kind == Kind.CRASH else "Memory", diff),
    ]
    return "\n\n".join(filter(None, sections))


@contextlib.contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadInput(f"cannot write to {folder}: {error.strerror}") from None


def write_atomically(path: Path, content: bytes) -> None:
    unfinished = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        unfinished.write_bytes(content)
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def _new_folder(out: Path, stem: str) -> Path:
    out.mkdir(parents=True, exist_ok=True)
    numbers = itertools.count(1)
    while True:
        folder = out / f"{re.sub(r'[^A-Za-z0-9_-]', '_', stem)}-{next(numbers)}"
        with contextlib.suppress(FileExistsError):
            folder.mkdir()
            return folder
