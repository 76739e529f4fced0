"""The closing summary of a run, for people and as JSON."""

import textwrap
from collections.abc import Iterable

from stridefuzz.campaign.results import Results
from stridefuzz.campaign.tally import Tally
from stridefuzz.draw.generator import TRIP_COUNT
from stridefuzz.oracles.case.errors import BadInput, StridefuzzError
from stridefuzz.oracles.judge.elements import count
from stridefuzz.report.reach import Reach
from stridefuzz.report.severity import worst_first
from stridefuzz.store.describing import section
from stridefuzz.store.finding import Finding
from stridefuzz.worker.coverage import by_axis

_MOST_REASONS = 5


def exit_status(errors: Iterable[StridefuzzError], *, failed: bool) -> int:
    statuses = {error.exit_status for error in errors}
    return BadInput.exit_status if BadInput.exit_status in statuses else 1 if failed else max(statuses, default=0)


def summarise(results: Results, *, verbose: bool = False) -> str:
    bugs = worst_first(results.findings + results.known)
    parts = [(_known if bug.entry else _finding)(bug, results.name(bug.spec)) for bug in bugs]
    ran = [tally for tally in results.tallies if tally.cases]
    targets = [(_in_detail if verbose else _in_brief)(tally, results.name(tally.spec)) for tally in ran]
    return "\n\n".join([*parts, ("\n\n" if verbose else "\n").join(targets), closing(results)])


def closing(results: Results) -> str:
    known = f" and {count(len(results.known), 'known bug')}" if results.known else ""
    found = count(len(results.findings), "new finding" if known else "finding")
    has_run = results.cases or results.findings or results.known
    outcome = f"{found}{known} in {count(results.cases, 'case')}" if has_run else "no case ran"
    return f"{outcome}, from --seed {', '.join(map(str, results.seeds))}"


def progress_line(tally: Tally, name: str) -> str:
    seconds = tally.seconds
    rate = tally.cases / max(seconds, 1e-3)
    others = f"{tally.refusals.total():,} refused, {tally.failures:,} failed"
    return f"{name}: {seconds:.0f}s, {count(tally.cases, 'case')} ({rate:,.0f}/s), {others}"


def remarks(tally: Tally) -> list[str]:
    """All that happened on a target besides passes and findings."""
    reasons = tally.refusals.most_common(_MOST_REASONS)
    return _caveats(tally) + [f"refused {count(times, 'time')}, as in: {why}" for why, times in reasons]


def _caveats(tally: Tally) -> list[str]:
    lines = [f"note: {notice}" for notice in tally.notices]
    lines += [f"did not recur, {count(times, 'time')}: {text}" for text, times in tally.did_not_recur.items()]
    if (uncompared := tally.uncompared.total() - tally.refusals.total()) > tally.cases / 2:
        lines.append(
            f"{count(uncompared, 'case')} compared no result; most often, {tally.uncompared.most_common(1)[0][0]}"
        )
    if unexplained := tally.unexplained:
        lines.append(f"{count(unexplained, 'failure')} not shrunk to compare with the findings")
    if tally.skipped:
        lines.append(f"{count(tally.skipped, 'case')} skipped: similar to a known hang or crash")
    return lines


def headline(finding: Finding, name: str) -> str:
    return f"{name}: {finding.verdict.kind}: {finding.summary}"


def _in_brief(tally: Tally, name: str) -> str:
    covered = [tally.description, f"dtypes {', '.join(by_axis(tally.cells)['dtypes'])}"]
    if (reach := Reach(tally.reach)).lines:
        covered.append(reach.in_brief())
    return section(progress_line(tally, name), "\n".join(["; ".join(covered), *_caveats(tally)]))


def _in_detail(tally: Tally, name: str) -> str:
    rows = [(axis, ", ".join(values)) for axis, values in _coverage(tally).items() if values]
    if tally.inputs:
        rows.append(("inputs", f"{tally.inputs:,} distinct sets of arguments and data"))
    if (reach := Reach(tally.reach)).lines:
        rows += [("kernel", reach.headline()), *reach.gaps()]
    lines = [textwrap.fill(text, 100, initial_indent=f"{title:13}", subsequent_indent=" " * 13) for title, text in rows]
    return section(progress_line(tally, name), "\n".join([tally.description, *lines, *remarks(tally)]))


def _coverage(tally: Tally) -> dict[str, dict[str, int]]:
    """The last axis is named for what the target counts along it."""
    *axes, (title, trips) = by_axis(tally.cells).items()
    return {**dict(axes), title if tally.trips_title == TRIP_COUNT else tally.trips_title: trips}


def _finding(finding: Finding, name: str) -> str:
    place = f"the report and reproducer are in {finding.path}" if finding.path else "it could not be saved"
    others = [f"also {bug.kind}: {bug.summary}" for bug in finding.verdict.bugs[1:]]
    lines = [*others, *finding.caveats, f"seen {count(finding.count, 'time')}; {place}", finding.command]
    return section(headline(finding, name), "\n".join(lines))


def _known(bug: Finding, name: str) -> str:
    assert bug.entry
    lines = [f"seen {count(bug.count, 'time')}; open in {bug.entry.path}", bug.entry.file.link]
    return section(f"known: {headline(bug, name)}", "\n".join(filter(None, lines)))


def as_json(results: Results, seconds: float) -> dict[str, object]:
    return {
        "cases": results.cases,
        "inputs": results.inputs,
        "seconds": round(seconds, 3),
        "seed": results.seeds[0] if len(results.seeds) == 1 else None,
        "findings": list(map(_bug_as_json, results.findings)),
        "known": list(map(_bug_as_json, results.known)),
        "errors": [text for text, _ in results.all_errors()],
        "targets": [
            {
                "target": tally.spec.name,
                "cases": tally.cases,
                "inputs": tally.inputs,
                "seconds": round(tally.seconds, 3),
                "failures": tally.failures,
                "unexamined": tally.unexplained,
                "uncompared": tally.uncompared.total(),
                "skipped": tally.skipped,
                "refusals": dict(tally.refusals),
                "did_not_recur": dict(tally.did_not_recur),
                "notices": tally.notices,
                "coverage": _coverage(tally),
                "kernel_coverage": Reach(tally.reach).as_json() if tally.reach else None,
                "errors": [str(error) for error in tally.all_errors],
            }
            for tally in results.tallies
        ],
    }


def _bug_as_json(finding: Finding) -> dict[str, object]:
    return {
        "target": finding.spec.name,
        "kind": finding.verdict.kind,
        "seed": finding.seed,
        "path": finding.entry.path if finding.entry else finding.path and str(finding.path),
        "summary": finding.summary,
        "key": finding.verdict.key,
        "count": finding.count,
        "planted": finding.spec.fault,
        "calls": finding.drawn.case.earlier_calls + 1,
        "flaky": finding.is_flaky,
        "shrunk": not finding.unshrunk,
    }
