"""A finding, and the folder that holds it."""

import os
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from msgspec import Struct

from stridefuzz.oracles.blame.extent import Extent, Features
from stridefuzz.oracles.blame.verdict import Bug, Verdict
from stridefuzz.oracles.case import file as case_file
from stridefuzz.oracles.case.file import FORMAT, CaseFile, DeviceName, Recorded
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.judge.memory_map import RegionMap
from stridefuzz.oracles.judge.symptom import Symptom
from stridefuzz.store import migrations
from stridefuzz.store.describing import explain, labelled, recorded, section, wording
from stridefuzz.store.files import FOLDER_FORMAT, add_folder, read_stored, write_together, writing_to
from stridefuzz.store.folder import (
    CASE,
    CHOICES,
    DETAILS,
    ORIGINAL,
    REPORT,
    VERSIONS,
    Choices,
    Details,
    Identity,
    read_json,
)
from stridefuzz.store.naming import folder_stem, name_by_kind
from stridefuzz.targets.names import TargetSpec
from stridefuzz.worker.messages import Documented, Drawn, Failure

#: The reasons for an unshrunk case that more time would cure.
NO_TIME, TIME_RAN_OUT = "there was no time", "time ran out"
# Of a reproducer with more files than this, a report names only the main ones.
_MOST_NAMED = 5


class OpenEntry(Struct):
    """The entry of a corpus that makes a bug a known one."""

    path: str
    file: CaseFile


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
    unshrunk: str = NO_TIME
    #: How many failures of the campaign it stands for.
    count: int = 1
    path: Path | None = None
    memory: list[RegionMap] = field(default_factory=list)
    #: The id of the run that found it, and how many seconds into the target's campaign that was.
    run: str = ""
    found_after: float = 0.0
    #: A known bug has an entry in a corpus, and no folder.
    entry: OpenEntry | None = None
    #: How far an unfinished shrink has come. This case is not confirmed.
    smallest: Drawn | None = None
    #: The target's stored name, where it does not follow from `spec` on this machine.
    target: str = ""
    #: Of the failure that it began as.
    failure: Failure | None = None
    #: The extents of known bugs with its key that it lies outside. A smaller case must too.
    outside: Sequence[Extent] = ()
    #: That has confirmed it.
    device: DeviceName = ""
    #: Then an earlier command may have printed its path.
    was_loaded: bool = False
    #: The files of the reproducer that its folder holds.
    written: set[str] = field(default_factory=set)
    #: Each that it has been saved with. Confirming and shrinking change it, and links to the bug must last.
    identities: list[Identity] = field(default_factory=list)

    @classmethod
    def known(cls, spec: TargetSpec, entry: OpenEntry) -> "Finding":
        file, bug = entry.file, entry.file.bug
        assert bug
        drawn = Drawn(file.case, [], frozenset(bug.signature))
        verdict = Verdict((Bug(bug.key, (Symptom(bug.kind, bug.summary),)),))
        return cls(spec, drawn, drawn, verdict, runs=1, recurrences=1, unshrunk="", entry=entry, target=file.target)

    @classmethod
    def load(cls, folder: Path) -> "Finding":
        """Its `spec` only names the target, which need not be on this machine."""
        file, details = case_file.read(folder / CASE), read_stored(folder / DETAILS, Details, migrations.finding)
        choices = read_json(folder / CHOICES, Choices)
        # A link could bring any file of this machine into a report.
        names = details.reproducer + details.carried
        inside = {name for name in names if (folder / name).resolve().is_relative_to(folder.resolve())}
        files = {name: case_file.read_text(folder / name) for name in details.reproducer if name in inside}
        # Whoever passes a folder on may have left out the copies.
        there = (name for name in details.carried if name in inside and (folder / name).is_file())
        carried = {name: (folder / name).read_bytes() for name in there}
        finding = cls(
            TargetSpec.named(file.target, file.fault),
            Drawn(case_file.read(folder / ORIGINAL).case, choices.original, frozenset(details.original_signature)),
            Drawn(file.case, choices.case, frozenset(file.bug.signature if file.bug else ())),
            details.verdict,
            details.diff,
            Documented(files, read_json(folder / VERSIONS, dict[str, str]), details.remarks, carried),
            details.runs,
            details.recurrences,
            details.unshrunk,
            path=folder,
            was_loaded=True,
            memory=details.memory,
            run=details.run,
            found_after=details.found_after,
            target=file.target,
            device=file.device,
            written=inside,
            identities=details.identities,
        )
        finding.identities = finding.identities or [finding.identity]
        return finding

    @property
    def signature(self) -> Features:
        """What another failure with this key must be made of, to be the same bug."""
        return frozenset() if self.verdict.bug.is_precise else self.drawn.signature

    @property
    def identity(self) -> Identity:
        return self.verdict.key, sorted(self.signature)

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
    def command(self) -> str:
        return f"stridefuzz repro {shlex.quote(self.spec.typed)} {self.seed}"

    @property
    def caveats(self) -> list[str]:
        caveats = [] if self.runs else ["not confirmed: the campaign ended first"]
        if self.is_flaky:
            caveats.append(f"flaky: it recurred in {self.recurrences} of {self.runs} runs")
        elif calls := self.drawn.case.earlier_calls:
            caveats.append(f"it takes {calls + 1:,} calls in one process: the kernel keeps state between them")
        if self.unshrunk:
            caveats.append(f"not fully shrunk: {self.unshrunk}")
        return caveats

    def is_like(self, other: "Finding") -> bool:
        """Whether the two have shrunk to one case that fails in the same words. Keys differ between releases."""
        words = [wording(each.verdict.summary) for each in (self, other)]
        return words[0] == words[1] and self.drawn.case.op == other.drawn.case.op

    def shown_in(self, case: Case, verdict: Verdict | None) -> Verdict | None:
        """The verdict on another run, with this bug first, if it shows there."""
        if verdict is None or self.verdict.key not in verdict.keys:
            return None
        led = verdict.led_by(self.verdict.key)
        return None if any(extent.holds(case, led.bug) for extent in self.outside) else led

    def report(self) -> str:
        files = list(self.documents.files)
        named = files if len(files) <= _MOST_NAMED else [name for name in files if name.startswith("repro.")]
        standalone = ", ".join([*named, f"and {len(files) - len(named)} more files"] if named != files else files)
        commands = [self.command, *([f"without stridefuzz: {standalone}"] if files else [])]
        sections = [
            explain(self.spec, self.drawn.case, self.verdict, self.diff),
            "\n".join(self.caveats + self.documents.remarks),
            section("Reproduce", "\n".join(commands)),
            section("Versions", "\n".join(f"{name}: {text}" for name, text in self.documents.versions.items())),
        ]
        return "\n\n".join(filter(None, sections)) + "\n"

    def save(self, out: Path) -> None:
        """Writes the finding into its folder, which is made under `out` the first time."""
        if self.identity not in self.identities:
            self.identities.append(self.identity)
        details = Details(
            FOLDER_FORMAT,
            self.run,
            round(self.found_after, 3),
            self.verdict,
            self.diff,
            self.runs,
            self.recurrences,
            self.unshrunk,
            sorted(self.original.signature),
            list(self.documents.files),
            self.documents.remarks,
            self.memory,
            list(self.documents.carried),
            self.identities,
        )
        reproducer = self.documents.contents()
        files = reproducer | {
            ORIGINAL: case_file.encode(self._file(self.original.case)),
            CHOICES: case_file.encode(Choices(self.drawn.choices, self.original.choices)),
            VERSIONS: case_file.encode(self.documents.versions),
            REPORT: self.report().encode(),
            CASE: case_file.encode(
                self._file(self.drawn.case, *recorded(self.spec, self.verdict, self.drawn.signature))
            ),
            DETAILS: msgspec.json.encode(details) + b"\n",
        }
        with writing_to(out):
            if self.path:
                write_together(self.path, files)
                self.path = name_by_kind(self.path, self.spec.name, self.verdict.kind, keeps_old_name=self.was_loaded)
                for name in self.written - set(files):
                    (self.path / name).unlink(missing_ok=True)
                    with suppress(OSError):
                        os.removedirs((self.path / name).parent)
            else:
                self.path = add_folder(out, folder_stem(self.spec.name, self.verdict.kind), files)
        self.written = set(reproducer)

    def _file(self, case: Case, bug: Recorded | None = None, *also: Recorded) -> CaseFile:
        target = self.target or self.spec.stored
        return CaseFile(
            format=FORMAT, target=target, fault=self.spec.fault, device=self.device, bug=bug, also=also, case=case
        )
