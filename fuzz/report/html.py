"""One self-contained page on a campaign. It has no scripts, and loads nothing."""

import re
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import jinja2

from stridefuzz.backends.source_lines import source_line
from stridefuzz.campaign.results import Results
from stridefuzz.campaign.tally import Tally
from stridefuzz.oracles.judge.memory_map import ROW, ByteState, Element, RegionMap
from stridefuzz.report.heat import Heat
from stridefuzz.report.markdown import WEB_LINK
from stridefuzz.report.reach import Reach
from stridefuzz.report.summary import closing, remarks
from stridefuzz.store.finding import Finding
from stridefuzz.worker.sources import digest

_STANDINGS = ("new", "flaky", "known")
_ORIGIN_NUMBER = re.compile(r" element (-?\d{1,4})\b")


@dataclass
class _Bug:
    finding: Finding
    number: int
    standing: str


@dataclass
class _Row:
    first: int
    follows_gap: bool
    #: None where the region has no element.
    elements: list[Element | None]


def render(results: Results) -> str:
    findings = sorted(results.findings + results.known, key=lambda each: _STANDINGS.index(_standing(each)))
    bugs = [_Bug(finding, number, _standing(finding)) for number, finding in enumerate(findings, 1)]
    # Shards run side by side, and each counts its own seconds.
    longest = max([target.seconds for run in results.runs for target in run.targets] + [1.0])
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": "{:,}".format, "duration": _duration, "rows": _rows, "tip": _tip}
    environment.filters |= {"origin_number": _origin_number, "remarks": remarks, "heat": Heat}
    environment.filters |= {"reach": Reach, "quoted": _quoted}
    environment.tests["web_link"] = WEB_LINK.fullmatch
    return environment.get_template("page.html.jinja").render(
        results=results,
        headline=closing(results),
        bugs=bugs,
        in_order=sorted(bugs, key=lambda bug: bug.finding.found_after),
        longest=max([longest, *(finding.found_after for finding in findings)]),
    )


def _quoted(lines: list[tuple[str, int]], tally: Tally) -> str:
    """With their text, from the files that are here and are still those that ran."""
    same = {file for file in {file for file, _ in lines} & tally.sources.keys() if digest(file) == tally.sources[file]}
    return "\n".join(source_line(file, line) if file in same else f"{Path(file).name}:{line}" for file, line in lines)


def _standing(finding: Finding) -> str:
    return "known" if finding.entry else "flaky" if finding.is_flaky else "new"


def _duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    if seconds < 600:
        return f"{seconds:.1f} s" if 0 < seconds < 10 else f"{seconds:.0f} s"
    return f"{minutes} min" if minutes < 120 else f"{minutes // 60} h {minutes % 60} min"


def _rows(region: RegionMap) -> list[_Row]:
    rows: list[_Row] = []
    for number, elements in groupby(region.elements, key=lambda element: element.index // ROW):
        by_index, first = {element.index: element for element in elements}, number * ROW
        follows_gap = bool(rows) and rows[-1].first + ROW != first
        rows.append(_Row(first, follows_gap, [by_index.get(index) for index in range(first, first + ROW)]))
    return rows


def _origin_number(element: Element) -> str:
    found = _ORIGIN_NUMBER.search(element.origin)
    return found[1] if found else ""


def _tip(element: Element, region: RegionMap) -> str:
    is_inside = 0 <= element.index < region.length
    place = "" if is_inside or not region.length else ", before its start" if element.index < 0 else ", past its end"
    lines = [f"{region.name} element {element.index}{place}: {element.state}", f"holds {element.holds}"]
    if element.origin:
        lines.append(f"from {element.origin}")
    elif element.state in (ByteState.WRONG, ByteState.STRAY):
        lines.append("a copy of no element")
    if element.expected:
        lines.append(f"expected {element.expected}")
    return "\n".join(lines)
