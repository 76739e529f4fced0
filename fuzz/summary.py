"""The closing summary of a run, for people and as JSON."""

import shlex
import textwrap
from collections.abc import Iterable, Sequence

from stridefuzz.campaign.tally import Tally
from stridefuzz.coverage import by_axis
from stridefuzz.display import progress_line
from stridefuzz.finding import Finding, section
from stridefuzz.oracles.case.errors import BadInput, StridefuzzError
from stridefuzz.oracles.elements import count

_MOST_REASONS = 5


def exit_status(errors: Iterable[StridefuzzError], *, failed: bool) -> int:
    statuses = {error.exit_status for error in errors}
    return BadInput.exit_status if BadInput.exit_status in statuses else 1 if failed else max(statuses, default=0)


def summarise(tallies: Sequence[Tally], seed: int) -> str:
    findings = [finding for tally in tallies for finding in tally.findings]
    cases = sum(tally.cases for tally in tallies)
    closing = f"{count(len(findings), 'finding')} in {count(cases, 'case')}, from --seed {seed}"
    return "\n\n".join([*(_target(tally) for tally in tallies if tally.cases), *map(_finding, findings), closing])


def _target(tally: Tally) -> str:
    lines = [
        textwrap.fill(", ".join(values), 100, initial_indent=f"{title:13}", subsequent_indent=" " * 13)
        for title, values in by_axis(tally.cells).items()
        if values
    ]
    lines += [f"refused {times:,} times: {reason}" for reason, times in tally.refusals.most_common(_MOST_REASONS)]
    lines += [f"did not recur, {count(times, 'time')}: {text}" for text, times in tally.hiccups.items()]
    if tally.unexplained:
        lines.append(f"{count(tally.unexplained, 'failure')} like a finding below, but not shrunk to compare")
    return section(progress_line(tally, tally.seconds), "\n".join([tally.description, *lines]))


def _finding(finding: Finding) -> str:
    lines = [
        *finding.caveats,
        f"seen {count(finding.count, 'time')}; the report and reproducer are in {finding.path}",
        f"stridefuzz repro {shlex.quote(finding.spec.typed)} {finding.seed}",
    ]
    return section(headline(finding), "\n".join(lines))


def headline(finding: Finding) -> str:
    return f"{finding.spec.name}: {finding.verdict.kind}: {finding.summary}"


def as_json(tallies: Sequence[Tally], seed: int, seconds: float) -> dict[str, object]:
    return {
        "cases": sum(tally.cases for tally in tallies),
        "seconds": round(seconds, 3),
        "seed": seed,
        "findings": [
            {
                "target": finding.spec.name,
                "kind": finding.verdict.kind,
                "seed": finding.seed,
                "path": str(finding.path),
                "summary": finding.summary,
                "key": finding.verdict.key,
                "count": finding.count,
                "planted": finding.spec.fault,
                "flaky": finding.is_flaky,
                "shrunk": not finding.unshrunk,
            }
            for tally in tallies
            for finding in tally.findings
        ],
        "targets": [
            {
                "target": tally.spec.name,
                "cases": tally.cases,
                "seconds": round(tally.seconds, 3),
                "failures": tally.failures,
                "refusals": dict(tally.refusals),
                "did_not_recur": dict(tally.hiccups),
                "coverage": by_axis(tally.cells),
                "errors": [str(error) for error in tally.errors],
            }
            for tally in tallies
        ],
    }
