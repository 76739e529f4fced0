"""What one or more runs have come to, as the reports show it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from stridefuzz.campaign.tally import Tally
from stridefuzz.oracles.case.errors import BadInput, StridefuzzError, Untested
from stridefuzz.store.finding import Finding
from stridefuzz.store.record import Record
from stridefuzz.store.runs import RUNS, Run, read_findings, read_runs
from stridefuzz.targets.names import TargetSpec


@dataclass
class Results:
    runs: list[Record]
    tallies: list[Tally]
    #: Those that belong to no target.
    errors: list[StridefuzzError] = field(default_factory=list)

    @property
    def findings(self) -> list[Finding]:
        return [finding for tally in self.tallies for finding in tally.findings]

    @property
    def known(self) -> list[Finding]:
        return [bug for tally in self.tallies for bug in tally.known]

    @property
    def cases(self) -> int:
        return sum(tally.cases for tally in self.tallies)

    @property
    def inputs(self) -> int:
        return sum(tally.inputs for tally in self.tallies)

    @property
    def seeds(self) -> list[int]:
        return list(dict.fromkeys(run.settings.seed for run in self.runs))

    def name(self, spec: TargetSpec) -> str:
        """With its file, if a target from another file has the same name."""
        is_shared = any(tally.spec.name == spec.name and tally.spec.file != spec.file for tally in self.tallies)
        return spec.typed if is_shared else spec.name

    def all_errors(self) -> list[tuple[str, StridefuzzError]]:
        """Each with the text to show."""
        of_targets = [
            (_naming(self.name(tally.spec), str(error)), error) for tally in self.tallies for error in tally.all_errors
        ]
        return [(str(error), error) for error in self.errors] + of_targets


def read_results(folders: Sequence[Path]) -> tuple[Results, list[Run]]:
    """All runs in these folders as one. A bug that several have found appears once, in its best form."""
    errors: list[StridefuzzError] = []
    runs: dict[str, Run] = {}
    for folder in folders:
        found = read_runs(folder, errors)
        if not found and not errors:
            raise BadInput(f"{folder} is not a campaign's folder: it has no {RUNS}/N/record")
        for run in found:
            # A copy may be from before the run was resumed.
            runs[run.record.id] = max(runs.get(run.record.id, run), run, key=lambda each: _seconds(each.record))
    records = sorted((run.record for run in runs.values()), key=lambda record: record.started)
    findings = sorted((each for folder in folders for each in read_findings(folder, errors)), key=_flaws)
    specs = [TargetSpec.named(target.target, record.settings.fault) for record in records for target in record.targets]
    tallies = [_tally(spec, records, findings) for spec in dict.fromkeys(specs + [each.spec for each in findings])]
    return Results(records, tallies, errors + _gaps(records)), list(runs.values())


def _naming(target: str, text: str) -> str:
    return text if text.startswith((f"{target}: ", f"{target} is not installed")) else f"{target}: {text}"


def _seconds(record: Record) -> float:
    return sum(target.seconds for target in record.targets)


def _flaws(finding: Finding) -> tuple[int, ...]:
    return len(finding.signature), not finding.recurrences, bool(finding.unshrunk), finding.drawn.case.nbytes


def _tally(spec: TargetSpec, records: list[Record], findings: list[Finding]) -> Tally:
    tally = Tally(spec)
    own = [
        target
        for record in records
        for target in record.targets
        if TargetSpec.named(target.target, record.settings.fault) == spec
    ]
    # A copy of a folder is one finding, like the folder itself.
    findings = list({(each.run, each.original.case): each for each in findings[::-1] if each.spec == spec}.values())
    findings.reverse()
    tally.add_findings(findings)
    for target in own:
        tally.add_record(target)
    return tally


def _gaps(records: list[Record]) -> list[StridefuzzError]:
    """What was asked for and is missing."""
    gaps: list[StridefuzzError] = []
    campaigns: dict[tuple[str, int], set[int]] = {}
    for record in records:
        number, count = record.settings.shard
        for target in record.targets:
            campaigns.setdefault((_campaign(record, target.target), count), set()).add(number)
        if not record.has_ended:
            which = f"shard {number}/{count}" if count > 1 else f"the run from --seed {record.settings.seed}"
            gaps.append(Untested(f"{which} was killed, or is still going on; it can be finished with --resume"))
    for (campaign, count), numbers in campaigns.items():
        if missing := [f"{number}/{count}" for number in range(1, count + 1) if number not in numbers]:
            gaps.append(Untested(f"these shards are missing: {', '.join(missing)}, of {campaign}"))
    return gaps


def _campaign(record: Record, target: str) -> str:
    """In all of this, shards must agree to be parts of one sequence of cases."""
    settings = record.settings
    options = {"--seed": settings.seed, "--cases": settings.cases, "--fault": settings.fault}
    given = " ".join(f"{name} {value}" for name, value in options.items() if value is not None)
    return f"{target} with {given} in stridefuzz {record.release}"
