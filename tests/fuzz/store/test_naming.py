import json

from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.store.corpus import find_entries
from stridefuzz.store.finding import Finding
from stridefuzz.store.runs import read_findings


def test_a_new_finding_takes_the_name_of_the_kind_that_it_shrinks_to(night):
    overrun, mismatch = (Finding.load(night / f"out/two_bugs-{kind}-1") for kind in ("overrun", "mismatch"))
    finding = Finding(overrun.spec, overrun.drawn, overrun.drawn, overrun.verdict)
    finding.save(night / "new")
    finding.verdict = mismatch.verdict
    finding.save(night / "new")
    assert list((night / "new").iterdir()) == [finding.path] == [night / "new/two_bugs-mismatch-1"]


def test_a_name_that_was_printed_still_leads_to_its_finding(night, quick):
    out = night / "out"
    (out / "two_bugs-overrun-1").rename(night / "elsewhere")
    old = (out / "two_bugs-mismatch-1").rename(out / "two_bugs-overrun-1")
    assert "are in out/two_bugs-mismatch-1" in quick("shrink", "out/two_bugs-overrun-1").stdout
    assert old.is_symlink() and Finding.load(old).verdict.kind == Kind.MISMATCH
    Finding.load(old).save(out)
    assert [each.path for each in read_findings(out, [])] == list(find_entries(out)) == [out / "two_bugs-mismatch-1"]
    resumed = json.loads(quick("run", "--resume", "--out", "out", "--json").stdout)
    assert [each["path"] for each in resumed["findings"] if each["kind"] == "mismatch"] == ["out/two_bugs-mismatch-1"]


def test_a_name_of_the_users_own_stays(night):
    finding = Finding.load((night / "out/two_bugs-mismatch-1").rename(night / "out/ticket-7"))
    finding.save(night / "out")
    assert finding.path == night / "out/ticket-7" and not finding.path.is_symlink()
