"""What is learnt of a bug from the cases near it. A rule stands in for the kernel, so the right answer is known."""

from random import Random
from types import SimpleNamespace

import pytest
from inprocess import checker

import stridefuzz as sf
from stridefuzz.draw.neighbours import neighbour
from stridefuzz.draw.sequence import draw_case
from stridefuzz.draw.sources import replay
from stridefuzz.oracles.blame.extent import Extent
from stridefuzz.oracles.blame.verdict import Bug, Verdict
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.judge.symptom import Measure, Symptom
from stridefuzz.triage import survey
from stridefuzz.triage.conditions import Sample, learn
from stridefuzz.worker import messages

MOST = 200


def line(draw):
    n = draw.size(0, MOST)
    return draw.input("u8", n), n, draw.choice(["even", "odd"])


@sf.kernel(sf.Python(print), line)
def target(src, n, mode): ...


def case_of(n, address=0, mode=0, seed=0):
    return draw_case(target.generator, replay([n, mode, address]), seed)


def bug(bits=1, kind=Kind.MISMATCH, **measures):
    measures = {Measure.WRONG_BITS: bits} | {Measure[name]: value for name, value in measures.items()}
    symptoms = (Symptom(each, "wrong", measures=tuple(measures.items())) for each in {Kind.MISMATCH, kind})
    return Bug("key", tuple(symptoms))


def shown(rule, case):
    n, mode = (argument.value for argument in case.op.arguments[1:])
    address, chance = case.buffers[0].page_offset(case.placements[0]), Random(case.seed).random()
    result = rule(SimpleNamespace(n=n, mode=mode, address=address, chance=chance))
    return bug() if result is True else result or None


class RuledWorker:
    def __init__(self, rule):
        self._rule = rule

    def ask(self, request, deadline):
        if isinstance(request, messages.Vary):
            dice = Random(request.seed)
            drawn = (neighbour(target.generator, request.parents, dice) for _ in range(request.count))
            return messages.Draws([(messages.Drawn(case, choices, frozenset()), at) for case, choices, at in drawn])
        return None

    def check(self, request, patience, deadline):
        found = shown(self._rule, request.case)
        return messages.Checked(found and Verdict((found,)))


@pytest.fixture(autouse=True)
def no_time_limit(monkeypatch):
    monkeypatch.setattr(survey, "SECONDS", 1e9)


def extent_of(rule, start, *, splits_on_triggers=False, others=()):
    found = survey.survey(RuledWorker(rule), checker(target).admit(start), shown(rule, start) or bug(), others, 1e18)
    return Extent("key", learn(found.samples, splits_on_triggers=splits_on_triggers))


def sizes_within(extent, **more):
    return [n for n in range(MOST + 1) if extent.holds(case_of(n, **more), bug())]


@pytest.mark.parametrize(
    "fails",
    [
        lambda n: n == 1,
        lambda n: n > 100,
        lambda n: 0 < n < 8,
        lambda n: n % 8 != 0,
        lambda n: n % 16 == 7 and n > 32,
        lambda n: n % 100 == 37,
        lambda n: True,
    ],
)
def test_a_rule_on_one_size_is_learnt_exactly(fails):
    sizes = list(filter(fails, range(MOST + 1)))
    assert sizes_within(extent_of(lambda case: fails(case.n), case_of(sizes[0]))) == sizes


def test_an_address_a_word_and_a_size_are_learnt_together():
    extent = extent_of(lambda case: case.address % 8 == 4 and case.mode == "odd" and case.n > 50, case_of(51, 4, 1))
    assert sizes_within(extent, address=12, mode=1) == list(range(51, MOST + 1))
    assert sizes_within(extent, address=10, mode=1) == sizes_within(extent, address=12, mode=0) == []


@pytest.mark.parametrize("rate", [0.002, 0.02, 0.3])
def test_a_bug_that_depends_on_data_keeps_every_size_at_which_it_can_show(rate):
    extent = extent_of(lambda case: case.chance > (1 - rate) ** case.n, case_of(1))
    assert set(sizes_within(extent)) >= set(range(1, MOST + 1))


def test_a_remainder_is_learnt_where_data_has_a_say_too():
    extent = extent_of(lambda case: case.n % 4 == 1 and case.chance < 0.6, case_of(1))
    assert sizes_within(extent) == list(range(1, MOST + 1, 4))


def test_sizes_far_below_those_at_which_data_has_a_say_are_ruled_out():
    within = sizes_within(extent_of(lambda case: case.n > 100 and case.chance < 0.6, case_of(101)))
    assert set(within) >= set(range(101, MOST + 1)) and min(within) > 40


def test_a_rule_that_has_no_simple_form_is_covered_whole():
    primes = [n for n in range(2, 40) if all(n % divisor for divisor in range(2, n))]
    within = sizes_within(extent_of(lambda case: case.n in primes, case_of(2)))
    assert set(within) >= set(primes) and max(within) < MOST / 2


def test_the_ceilings_of_symptoms_are_those_that_do_not_grow_with_the_case():
    extent = extent_of(lambda case: case.n > 0 and bug(FROM_END=case.n % 8 + 1, FROM_START=case.n), case_of(1))

    def is_known(**changed):
        return extent.holds(case_of(100), bug(**{"FROM_END": 5, "FROM_START": 100} | changed))

    assert is_known() and is_known(FROM_START=100_000)
    assert not (is_known(FROM_END=17) or is_known(bits=2) or is_known(kind=Kind.UNWRITTEN))


@pytest.mark.parametrize(
    ("bits", "splits_on_triggers", "is_apart"), [(9, False, True), (1, True, True), (1, False, False)]
)
def test_two_bugs_that_are_both_there_are_told_apart(bits, splits_on_triggers, is_apart):
    def rule(case):
        return bug() if case.n == 1 else case.n % 16 == 7 and bug(bits)

    within = sizes_within(extent_of(rule, case_of(1), splits_on_triggers=splits_on_triggers))
    assert within == [1] if is_apart else set(within) >= {1, *range(7, MOST, 16)}


@pytest.mark.parametrize(("own", "other"), [(range(30, 70), range(100, 180)), (range(100, 180), range(30, 70))])
def test_a_bug_in_another_range_of_sizes_is_another(own, other):
    extent = extent_of(lambda case: case.n in own or (case.n in other and bug(9)), case_of(own[20]))
    within = sizes_within(extent)
    assert set(within) >= set(own) and not set(within) & set(other)


def test_the_failures_of_another_entry_are_left_to_it():
    first = extent_of(lambda case: case.n == 1, case_of(1))
    assert set(sizes_within(extent_of(lambda case: case.n in (1, 90), case_of(90), others=[first]))) == {90}


def test_an_entry_within_anothers_conditions_learns_its_own_all_the_same():
    first = extent_of(lambda case: case.n % 4 == 1, case_of(1))
    assert extent_of(lambda case: case.n % 4 == 1, case_of(5), others=[first]) == first


def test_a_bug_seen_once_excuses_no_other_symptom_and_no_longer_reach():
    extent = extent_of(
        lambda case: case.n == 9 and case.chance == Random(0).random() and bug(BYTES_BEYOND=4), case_of(9)
    )
    shown_now = bug(BYTES_BEYOND=8), bug(BYTES_BEYOND=9), bug(BYTES_BEFORE=1), bug(kind=Kind.UNWRITTEN)
    assert [extent.holds(case_of(50), each) for each in shown_now] == [True, False, False, False]


def test_a_few_failures_bound_the_reach_even_if_some_have_none():
    samples = [
        Sample({}, frozenset(), 1, measures, frozenset(["mismatch"]))
        for measures in ({Measure.BYTES_BEYOND: 4}, {Measure.ERROR: 1})
    ]
    assert not Extent("key", learn(samples, splits_on_triggers=False)).holds(case_of(1), bug(BYTES_BEYOND=9))


def test_the_cases_kept_with_an_entry_are_a_middling_and_the_largest():
    assert survey.witnesses([case_of(n) for n in (9, 1, 5)]) == [case_of(5), case_of(9)]


def test_sizes_that_must_keep_their_ratio_are_not_taken_for_fixed(monkeypatch):
    def two(draw):
        return draw.input("u8", 1), draw.size(0, 1000), draw.size(0, 1000)

    monkeypatch.setitem(globals(), "target", sf.kernel(sf.Python(print), two)(lambda src, a, b: None))
    extent = extent_of(lambda case: case.n >= 64 and case.mode == 2 * case.n, case_of(64, mode=128))
    assert all(extent.holds(case_of(n, mode=2 * n), bug()) for n in range(64, 501))


def test_a_survey_keeps_the_cases_that_pass_and_those_that_show_its_bug_alone():
    def rule(case):
        return bug() if case.n < 50 else case.n > 150 and Bug("other", bug().symptoms)

    found = survey.survey(RuledWorker(rule), checker(target).admit(case_of(1)), bug(), (), 1e18)
    failing, passing = ({case.buffers[0].length for case in cases} for cases in (found.failing, found.passing))
    assert max(failing) < 50 <= min(passing) and max(passing) <= 150
