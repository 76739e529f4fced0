import sys
from collections import Counter
from math import inf

import pytest
from hypothesis import given
from hypothesis import strategies as st
from inprocess import checker, drawn_cases

from stridefuzz.campaign.cases import Cases, shard_of
from stridefuzz.campaign.stalls import Stalls
from stridefuzz.campaign.tally import Tally
from stridefuzz.oracles.blame.verdict import Bug, Verdict
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.judge.symptom import Symptom
from stridefuzz.store.finding import Finding
from stridefuzz.targets.builtin.c import TARGET
from stridefuzz.targets.names import TargetSpec
from stridefuzz.triage.groups import Groups
from stridefuzz.triage.schedule import Schedule
from stridefuzz.worker.fuzzer import Fuzzer
from stridefuzz.worker.messages import Drawn, Fuzz, Stall, Thinning


@given(st.integers(1, 3000), st.integers(1, 9), st.integers(1, 400), st.integers(1, 5))
def test_shards_claim_each_case_once(cases, shards, per_kernel, batches):
    claimed = []
    for number in range(1, shards + 1):
        todo = Cases([shard_of(cases, (number, shards), per_kernel)], cases)
        while part := todo.claim(batches, 7 * per_kernel):
            claimed += part
    assert claimed == list(range(cases))


def test_cases_that_a_lane_holds_count_as_left():
    todo = Cases([range(sys.maxsize)])
    first, second = todo.claim(1, 10), todo.claim(1, 10)
    todo.finish(second, [range(14, 20)])
    assert todo.left() == [(0, 10), (14, 20), (20, sys.maxsize)]
    todo.give_back([first])
    assert todo.claim(5, 10) == range(10)


def finding(key, *signature):
    drawn = Drawn(drawn_cases(TARGET, 1)[0], [], frozenset(signature))
    return Finding(TargetSpec("c"), drawn, drawn, Verdict((Bug(key, (Symptom(Kind.HANG, "it hung"),)),)))


def test_ever_new_failures_are_counted_in_bounded_memory():
    groups = Groups()
    groups.add(bug := finding("old", "slice"))
    for number in range(5000):
        groups.count("old", frozenset({"slice", str(number)}), 1)
        groups.count("old", frozenset({str(number)}), 1)
        groups.count(f"key {number}", frozenset(), 1)
    assert (groups.bugs(), bug.count, groups.unexplained()) == ([bug], 5000, 10_000)
    assert sum(len(group.counts) for group in groups.by_key.values()) < 2000


def test_an_old_bugs_stalls_thin_its_class_and_a_new_ones_only_cases_just_like_it():
    tally = Tally(TargetSpec("c"))
    tally.add_findings([finding("old"), finding("made of", "slice")])
    stalls = Stalls(tally, 1, Schedule(tally, inf, 1))
    stalls.record([Stall(key, frozenset({"slice", "pad"}), (key, 4), 5.0) for key in ("old", "made of", "new")])
    assert stalls.thinning() == Thinning({("old", 4)}, {frozenset({"slice"}), frozenset({"slice", "pad"})})


def fuzz(fault, cases, thinned=frozenset()):
    fuzzer, reports, start = Fuzzer(checker(TARGET, fault)), [], 0
    while start < cases:
        reports.append(fuzzer.fuzz(Fuzz(0, start, cases, inf, inf, Thinning(thinned))))
        start = reports[-1].stop
    return reports


def test_a_thinned_class_is_sampled_and_the_others_run_in_full():
    def by_class(reports):
        counts = Counter()
        for cell, cases in (pair for report in reports for pair in report.cells):
            counts[cell.layout, cell.trips] += cases
        return counts

    full = by_class(fuzz(None, 1500))
    ((commonest, cases),) = full.most_common(1)
    reports = fuzz(None, 1500, frozenset({commonest}))
    thinned = by_class(reports)
    assert 0 < thinned[commonest] < cases / 8
    assert full - thinned == {commonest: sum(report.skipped for report in reports)}


@pytest.mark.parametrize("fault", ["width", "stride", "tail"])
def test_reusing_a_verdict_at_another_address_gives_the_keys_that_the_judge_gives(fault):
    cases, slow = drawn_cases(TARGET, 1200), checker(TARGET, fault)
    slow.prepare(cases)
    verdicts = [slow.judge(case, slow.expect(case))[0] for case in cases]
    counted = Counter()
    for key, _, failures in (each for report in fuzz(fault, 1200) for each in report.failures):
        counted[key] += failures
    assert counted and counted == Counter(key for verdict in verdicts if verdict for key in verdict.keys)
