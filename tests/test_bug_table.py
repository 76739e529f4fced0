"""docs/bugs.md says what the corpus says."""

import pytest
from bug_table import HARMS, rows
from checkout import ROOT

from stridefuzz.oracles.case import file as case_file

ROWS = list(rows())
# What each harm may show as. A kernel that strays may crash, and an entry's input may be spoilt by a stray write.
KINDS = {
    "memory error": {"overrun", "overread", "clobber", "promise", "unwritten", "crash"},
    "wrong data": {"mismatch", "unwritten", "uninitialised", "race"},
    "crash": {"crash", "hang"},
    "refusal": {"refused"},
}


@pytest.mark.parametrize("backend", ["flydsl", "iree", "tvm", "triton", "ttnn"])
def test_each_entry_has_one_row(backend):
    entries = [path.relative_to(ROOT).as_posix() for path in (ROOT / "corpus" / backend).rglob("*.json")]
    assert entries
    assert sorted(entry for row in ROWS if row.backend == backend for entry in row.entries) == sorted(entries)


def test_the_worst_come_first():
    ranks = [HARMS.index(row.harm) for row in ROWS]
    assert ranks == sorted(ranks)


def test_each_row_has_the_harm_links_and_status_of_its_entries():
    for row in (row for row in ROWS if row.entries):
        files = [case_file.read(ROOT / entry) for entry in row.entries]
        assert not any(file.fault for file in files), row
        assert set(row.links) == {file.link for file in files if file.link}, row
        assert {file.status for file in files} == {"fixed" if row.limits.startswith("Fixed") else "open"}, row
        # An entry that was added as fixed may not say how it failed.
        assert files[0].bug is None or files[0].bug.kind in KINDS[row.harm], row
