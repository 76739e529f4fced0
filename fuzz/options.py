"""Options that several commands share."""

import re
import sys

import click

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "": 1}
_PART = re.compile(r"(\d+\.?\d*|\.\d+)\s*(ms|min|[smhd]|$)\s*")


class Duration(click.ParamType):
    name = "duration"

    def convert(self, value: str | float, param: click.Parameter | None, ctx: click.Context | None) -> float:
        text = str(value).strip().lower()
        seconds = sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(text))
        if len(text) > 40 or _PART.sub("", text) or not seconds:
            self.fail(f"{value!r} is not a time above zero, such as 30s, 5m or 1h30m", param, ctx)
        return seconds


python = click.option(
    "--python",
    default=sys.executable,
    metavar="PATH",
    help="Run the workers with this interpreter, which has stridefuzz installed too.",
)
timeout = click.option(
    "--timeout", type=Duration(), help="The time that one small case may take.  [default: the target's own]"
)
fault = click.option("--fault", metavar="NAME", help="Plant this fault in an embedded backend.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object to the standard output.")
