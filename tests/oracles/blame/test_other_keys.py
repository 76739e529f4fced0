"""One bug has one key, and what was stored under another of its names stays known.

The entries in `earlier_keys` are such duplicates. Each must still fail as it says.
"""

import pytest
from inprocess import drawn_cases

from stridefuzz.oracles.case.exchange import Expectation, Kind, Refusal
from stridefuzz.oracles.case.file import FORMAT, Bug, CaseFile, encode, read
from stridefuzz.oracles.judge.judge import judge
from stridefuzz.store.finding import Finding, OpenEntry
from stridefuzz.targets.builtin.c import TARGET
from stridefuzz.targets.names import TargetSpec
from stridefuzz.triage.groups import Groups
from stridefuzz.worker.messages import Drawn, Failure

CASE = next(case for case in drawn_cases(TARGET, 500) if not case.may_refuse)
DYING = """
import dataclasses, os
from stridefuzz.targets.builtin import c

class Generator(type(c.TARGET.generator)):
    def signature(self, case):
        return frozenset({"copy"})

def backend(fault):
    real = c.TARGET.backend(fault)
    real.prepare = lambda cases: os.abort()
    return real

TARGET = dataclasses.replace(c.TARGET, generator=Generator(), backend=backend)
"""


def verdict_on(refusal):
    return judge(CASE, Expectation({}, {}), refusal, TARGET.oracle, None)


@pytest.mark.parametrize(("stored", "is_known"), [("refused: no for zen", True), ("refused: no for arm", False)])
def test_a_campaign_knows_a_bug_that_was_stored_under_another_of_its_keys(stored, is_known):
    file = CaseFile(format=FORMAT, target="c", status="open", bug=Bug(Kind.REFUSED, "", stored), case=CASE)
    groups, verdict = Groups(), verdict_on(Refusal("no for zen", cause="no"))
    groups[stored].findings.append(known := Finding.known(TargetSpec("c"), OpenEntry("entry.json", file)))
    groups.count(verdict.key, frozenset(), 3)
    groups.offer(Failure(0, Drawn(CASE, [], frozenset()), verdict))
    assert (groups.bugs(), bool(groups[verdict.key].waiting)) == (([known], False) if is_known else ([], True))


@pytest.mark.needs("tvm")
def test_a_tvm_refusal_has_one_key_whatever_its_numbers():
    from stridefuzz.backends.program.tvm.backend import _refusal

    errors = [
        f"Check failed: value {check} ({number} vs. 3.40282e+38) : Literal value {number} exceeds {end} of float32"
        for check, number, end in [
            (">= std::numeric_limits<float>::lowest()", "-2.68156e+154", "minimum"),
            (">= std::numeric_limits<float>::lowest()", "-3e+85", "minimum"),
            ("<= std::numeric_limits<float>::max()", "1.5e+200", "maximum"),
        ]
    ]
    assert len({verdict_on(_refusal(ValueError(error))).key for error in errors}) == 1


def test_a_bare_case_that_kills_its_worker_is_stored_with_its_signature(cli, tmp_path):
    """Without one, its entry would hide every other crash."""
    (tmp_path / "dying.py").write_text(DYING)
    file = CaseFile(format=FORMAT, target="dying.py::TARGET", case=CASE)
    (tmp_path / "case.json").write_bytes(encode(file))
    done = cli("corpus", "add", "case.json")
    assert done.returncode == 0, done.output
    (entry,) = tmp_path.glob("corpus/*/*.json")
    assert (read(entry).bug.kind, read(entry).bug.signature) == (Kind.CRASH, ("copy",))
