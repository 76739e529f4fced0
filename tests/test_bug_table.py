"""docs/bugs.md says what the corpus says."""

import re

import pytest
from checkout import ROOT

from stridefuzz.oracles.case import file as case_file

ROW = re.compile(
    r"^\| (?P<backend>\w+) \| (?P<release>[^|]+) \| (?P<kind>\w+) \| \[.+\]\(\.\./(?P<entry>corpus/\S+)\) \|"
    r"(?: \[.+\]\((?P<link>\S+)\))? \|$",
    re.MULTILINE,
)
ROWS = list(ROW.finditer((ROOT / "docs" / "bugs.md").read_text()))


@pytest.mark.parametrize("backend", ["flydsl", "iree", "tvm", "triton", "ttnn"])
def test_each_entry_has_one_row(backend):
    entries = [path.relative_to(ROOT).as_posix() for path in (ROOT / "corpus" / backend).rglob("*.json")]
    assert entries
    assert sorted(row["entry"] for row in ROWS if row["backend"] == backend) == sorted(entries)


def test_each_row_has_the_kind_link_and_status_of_its_entry():
    for row in ROWS:
        file = case_file.read(ROOT / row["entry"])
        assert not file.fault, row["entry"]
        assert (row["link"] or "") == (file.link or ""), row["entry"]
        assert ("fixed" in row["release"]) == (file.status == "fixed"), row["entry"]
        # An entry that was added as fixed may not say how it failed.
        assert file.bug is None or row["kind"] == file.bug.kind, row["entry"]
