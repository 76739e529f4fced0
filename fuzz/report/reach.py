"""The lines and branches of a user's kernel that a campaign has not come to."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import groupby

from stridefuzz.oracles.case.probe import Point

_MOST_SHOWN = 12


class Reach:
    def __init__(self, points: Mapping[Point, bool]) -> None:
        #: Whether each has run, by file and line.
        self.lines = {(point.file, point.line): has_run for point, has_run in sorted(points.items()) if not point.way}
        #: The same for each way out of the branches on a line.
        self.ways: defaultdict[tuple[str, int], list[bool]] = defaultdict(list)
        for point, has_run in sorted(points.items()):
            if point.way and (point.file, point.line) in self.lines:
                self.ways[point.file, point.line].append(has_run)
        self.never_ran = [line for line, has_run in self.lines.items() if not has_run]
        #: The lines that ran, and have a branch that never went one of its ways.
        self.one_way = [line for line, ways in self.ways.items() if self.lines[line] and not all(ways)]

    def counts(self) -> dict[str, int]:
        ways = [has_run for each in self.ways.values() for has_run in each]
        return {
            "lines": len(self.lines),
            "lines_run": sum(self.lines.values()),
            "branches": len(ways),
            "branches_run": sum(ways),
        }

    def headline(self) -> str:
        return "{lines_run:,} of {lines:,} lines and {branches_run:,} of {branches:,} branches ran".format(
            **self.counts()
        )

    def in_brief(self) -> str:
        ran = f"{sum(self.lines.values()):,} of {len(self.lines):,} lines ran"
        return f"{ran}; never ran: {self._places(self.never_ran)}" if self.never_ran else ran

    def gaps(self) -> Iterator[tuple[str, str]]:
        """A title and a few places for each sort."""
        for title, lines in (("never ran", self.never_ran), ("one way only", self.one_way)):
            if lines:
                yield title, self._places(lines)

    def as_json(self) -> dict[str, object]:
        gaps = {"never_ran": self.never_ran, "one_way_only": self.one_way}
        return {**self.counts(), **{name: [f"{file}:{line}" for file, line in lines] for name, lines in gaps.items()}}

    def _places(self, lines: list[tuple[str, int]]) -> str:
        places = list(self._stretches(lines))
        more = f" and {len(places) - _MOST_SHOWN:,} more" if places[_MOST_SHOWN:] else ""
        return ", ".join(places[:_MOST_SHOWN]) + more

    def _stretches(self, lines: list[tuple[str, int]]) -> Iterator[str]:
        """Lines with no other code between them are told of together."""
        wanted = set(lines)
        for (file, is_wanted), group in groupby(self.lines, lambda line: (line[0], line in wanted)):
            numbers = [number for _, number in group]
            if is_wanted:
                yield f"{file.rpartition('/')[2]}:{numbers[0]}" + (f"-{numbers[-1]}" if numbers[1:] else "")
