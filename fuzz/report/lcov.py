"""Kernel coverage as a tracefile of lcov. A count is 1 for whatever ran, however often."""

import re
from collections.abc import Iterator
from itertools import groupby

from stridefuzz.campaign.results import Results
from stridefuzz.report.reach import Reach


def render(results: Results) -> str:
    return "".join(f"{line}\n" for tally in results.tallies for line in _records(tally.spec.name, Reach(tally.reach)))


def _records(name: str, reach: Reach) -> Iterator[str]:
    for file, group in groupby(reach.lines.items(), lambda each: each[0][0]):
        lines = {number: has_run for (_, number), has_run in group}
        ways = [(number, *way) for number in lines for way in enumerate(reach.ways.get((file, number), ()))]
        yield "TN:" + re.sub(r"\W", "_", name, flags=re.ASCII)
        yield "SF:" + file.replace("\n", " ")
        yield from (f"BRDA:{number},0,{way},{int(has_run) if lines[number] else '-'}" for number, way, has_run in ways)
        yield from (f"BRF:{len(ways)}", f"BRH:{sum(has_run for _, _, has_run in ways)}")
        yield from (f"DA:{number},{int(has_run)}" for number, has_run in lines.items())
        yield from (f"LF:{len(lines)}", f"LH:{sum(lines.values())}", "end_of_record")
