"""Options that several commands share."""

import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

#: The exit status after Ctrl-C.
INTERRUPTED = 130

F = TypeVar("F", bound=Callable[..., None])

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "": 1}
_REPORTS = {
    "lcov": "the kernels' coverage for lcov",
    "html": "an HTML page",
    "markdown": "a summary for a CI job's page",
    "junit": "JUnit XML",
}
_PART = re.compile(r"(\d+\.?\d*|\.\d+)\s*(ms|min|[smhd]|$)\s*")


class Duration(click.ParamType):
    name = "duration"

    def convert(self, value: str | float, param: click.Parameter | None, ctx: click.Context | None) -> float:
        text = str(value).strip().lower()
        seconds = sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(text))
        if len(text) > 40 or _PART.sub("", text) or not seconds:
            self.fail(f"{value!r} is not a time above zero, such as 30s, 5m or 1h30m", param, ctx)
        return seconds


class Number(click.ParamType):
    """Like `click.IntRange`, but its bounds are too wide to be worth a place in the help."""

    name = "N"

    def __init__(self, least: int, most: int) -> None:
        self._range = click.IntRange(least, most)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        return self._range.convert(value, param, ctx)


class Shard(click.ParamType):
    name = "I/N"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> tuple[int, int]:
        from stridefuzz.store.record import MOST_SHARDS

        parts = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", value)
        if not parts or not int(parts[1]) <= int(parts[2]) <= MOST_SHARDS or not int(parts[2]):
            self.fail(f"{value!r} is not a shard such as 2/4, with I up to N and N up to {MOST_SHARDS:,}", param, ctx)
        # Shard 0 is shard N, so that a matrix may count from 0 or from 1.
        return int(parts[1]) or int(parts[2]), int(parts[2])


def reports(command: F) -> F:
    """Adds --junit, --markdown, --html and --lcov."""
    for name, what in _REPORTS.items():
        path = click.Path(dir_okay=False, path_type=Path)
        command = click.option(f"--{name}", type=path, metavar="FILE", help=f"Write {what}.")(command)
    return command


jobs = click.option("-j", "--jobs", type=Number(1, 1024), help="[default: the cores, up to 8]")
python = click.option(
    "--python",
    default=sys.executable,
    metavar="PATH",
    help="Run the workers with this interpreter, which has stridefuzz installed too.",
)
timeout = click.option(
    "--timeout", type=Duration(), help="The time that one small case may take.  [default: the target's own]"
)
target = click.option(
    "--target",
    "target_file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="FILE.py",
    help="Run stored cases on the kernels in this file. Without it, their file must be in the current project.",
)
fault = click.option("--fault", metavar="NAME", help="Plant this fault in an embedded backend.")
verbose = click.option("-v", "--verbose", is_flag=True, help="List all that each target covered, and why it refused.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object to the standard output.")
