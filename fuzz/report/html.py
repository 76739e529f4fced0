"""One self-contained page on a campaign. It has no scripts, and loads nothing."""

from pathlib import Path

import jinja2

from stridefuzz.backends.source_lines import source_line
from stridefuzz.campaign.results import Results
from stridefuzz.campaign.tally import Tally
from stridefuzz.report import cells
from stridefuzz.report.cards import cards
from stridefuzz.report.heat import Heat
from stridefuzz.report.markdown import WEB_LINK
from stridefuzz.report.reach import Reach
from stridefuzz.report.summary import closing, remarks
from stridefuzz.worker.sources import digest


def render(results: Results) -> str:
    bugs = cards(results)
    # Shards run side by side, and each counts its own seconds.
    seconds = [target.seconds for run in results.runs for target in run.targets]
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": "{:,}".format, "duration": _duration, "remarks": remarks, "heat": _heat}
    environment.filters |= {"groups": cells.groups, "origin": cells.origin, "tip": cells.tip}
    environment.filters |= {"reach": Reach, "quoted": _quoted, "target_name": results.name}
    environment.tests |= {"web_link": WEB_LINK.fullmatch, "bad": cells.is_bad}
    return environment.get_template("page.html.jinja").render(
        results=results,
        headline=closing(results),
        bugs=bugs,
        longest=max([1.0, *seconds, *(bug.finding.found_after for bug in bugs)]),
    )


def _heat(tally: Tally) -> Heat:
    return Heat(tally.cells, tally.drawable.cells, tally.trips_title)


def _quoted(lines: list[tuple[str, int]], tally: Tally) -> str:
    """With their text, from the files that are here and are still those that ran."""
    same = {file for file in {file for file, _ in lines} & tally.sources.keys() if digest(file) == tally.sources[file]}
    return "\n".join(source_line(file, line) if file in same else f"{Path(file).name}:{line}" for file, line in lines)


def _duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    if seconds < 600:
        return f"{seconds:.1f} s" if 0 < seconds < 10 else f"{seconds:.0f} s"
    return f"{minutes} min" if minutes < 120 else f"{minutes // 60} h {minutes % 60} min"
