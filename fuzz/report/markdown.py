"""A summary in Markdown, for the page of a CI job."""

import html
import re

from stridefuzz.campaign.results import Results
from stridefuzz.oracles.judge.elements import count
from stridefuzz.report.severity import worst_first
from stridefuzz.report.summary import closing, headline, remarks
from stridefuzz.store.finding import Finding

# GitHub drops a job's summary that is larger than 1 MiB.
_MOST_SHOWN, _MOST_CHARACTERS = 40, 6000
_MARKUP = re.compile(r"[\\`*_\[\]|~$@#!]|:(?=/|\w+:)|(?<=www)\.")
WEB_LINK = re.compile(r"https?://[^\s<>\"'`|\\()]+", re.IGNORECASE)


def render(results: Results) -> str:
    parts = [f"## stridefuzz: {closing(results)}"]
    for text, _ in results.all_errors()[:_MOST_SHOWN]:
        parts += ["**Error:**", _block(text)]
    findings = worst_first(results.findings)
    for finding in findings[:_MOST_SHOWN]:
        parts += _finding(finding, results.name(finding.spec))
    if len(findings) > _MOST_SHOWN:
        parts.append(f"And {count(len(findings) - _MOST_SHOWN, 'more finding')}.")
    if known := [_known(bug, results.name(bug.spec)) for bug in worst_first(results.known)]:
        parts += ["### Known bugs", _table(["Bug", "Seen", "Entry", "Note"], known)]
    rows = [
        [
            _text(results.name(tally.spec)),
            f"{tally.seconds:,.0f} s",
            *(f"{number:,}" for number in (tally.cases, tally.refusals.total(), tally.failures)),
        ]
        for tally in results.tallies
    ]
    parts += ["### Targets", _table(["Target", "Time", "Cases", "Refused", "Failed"], rows)]
    notes = [
        f"- {_text(f'{results.name(tally.spec)}: {line}')}" for tally in results.tallies for line in remarks(tally)
    ]
    return "\n\n".join(filter(None, [*parts, "\n".join(notes)])) + "\n"


def _finding(finding: Finding, name: str) -> list[str]:
    place = f", in {finding.path}" if finding.path else ""
    return [
        f"### {'Flaky' if finding.is_flaky else 'New'}: {_text(headline(finding, name))}",
        _text("; ".join([f"Seen {count(finding.count, 'time')}{place}", *finding.caveats])),
        "<details><summary>Report and seed</summary>",
        _block(finding.report()),
        "</details>",
    ]


def _known(bug: Finding, name: str) -> list[str]:
    assert bug.entry
    file = bug.entry.file
    link = f"[link]({file.link})" if WEB_LINK.fullmatch(file.link) else _text(file.link)
    return [_text(headline(bug, name)), f"{bug.count:,}", _text(bug.entry.path), f"{_text(file.note)} {link}".strip()]


def _table(titles: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (titles, ["---"] * len(titles), *rows))


def _text(text: str) -> str:
    """On one line, and with no character that Markdown or HTML would act on."""
    escaped = html.escape(" ".join(text[:_MOST_CHARACTERS].split()), quote=False)
    return _MARKUP.sub(r"\\\g<0>", escaped)


def _block(text: str) -> str:
    """As HTML, since no text can end an escaped `pre`, whereas it can end a fence."""
    shown = text if len(text) <= _MOST_CHARACTERS else text[:_MOST_CHARACTERS] + "\n[cut short]"
    return f"<pre>{html.escape(shown.rstrip(), quote=False)}</pre>"
