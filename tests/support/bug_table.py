"""The rows of docs/bugs.md."""

import re
from typing import NamedTuple

from checkout import ROOT

#: The worst first.
HARMS = ["memory error", "wrong data", "crash", "refusal"]


class Row(NamedTuple):
    harm: str
    backend: str
    cause: str
    limits: str
    entries: list[str]
    links: list[str]


def rows():
    table = (ROOT / "docs" / "bugs.md").read_text().partition("| Harm |")[2].partition("\n\n")[0]
    for line in table.splitlines()[2:]:
        *words, entries, links = (cell.strip() for cell in line.split("|")[1:-1])
        yield Row(*words, re.findall(r"\]\(\.\./(\S+?)\)", entries), re.findall(r"\]\((\S+?)\)", links))
