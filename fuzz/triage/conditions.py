"""Works out, from the cases near a failure, under which conditions its bug shows.

A failure outside them is reported as new, so each condition needs evidence.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from math import gcd
from statistics import fmean

from msgspec import Struct
from msgspec.structs import replace

from stridefuzz.oracles.blame.extent import KINDS, REACH, are_met
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.case.file import Condition
from stridefuzz.oracles.case.model import ADDRESS
from stridefuzz.oracles.judge.symptom import Measure

# Cases are ruled out only if this many of them would have failed, were they like the others.
_EXPECTED = 12
_LEAST_FAILURES = 24
# Chance makes a wrong byte right now and then, so a bug that always shows fails this often.
_ALWAYS = 0.97
_MODULI = (*range(1, 17), 32, 64, 128, 256)
_JOINED = [kind for kind in Kind if kind not in (Kind.REFUSED, Kind.ACCEPTED)]
_POSITIONS = (Measure.FROM_START, Measure.FROM_END)


class Sample(Struct):
    """A case that was made by changing one choice of a failing one, and its data."""

    case: dict[str, int | str]
    #: The measures in which the two differ.
    changed: frozenset[str]
    nbytes: int
    #: The measures of the bug and the kinds of its symptoms, if it showed.
    bug: dict[str, int] | None = None
    kinds: frozenset[str] = frozenset()

    def meets(self, *conditions: Condition) -> bool:
        return are_met(conditions, {**self.case, **(self.bug or {}), KINDS: self.kinds})


class _Table:
    """How often the bug showed at each value of one measure, when nothing else had been changed on purpose."""

    def __init__(self, name: str, samples: Sequence[Sample]) -> None:
        self.name = name
        self.tries, self.failures = Counter[int | str](), Counter[int | str]()
        for sample in samples:
            if name in sample.case and (
                name in sample.changed or (sample.bug is not None and not self.failures[sample.case[name]])
            ):
                self.tries[sample.case[name]] += 1
                self.failures[sample.case[name]] += sample.bug is not None
        self.failing = [value for value, failures in self.failures.items() if failures]
        self.numbers = sorted(value for value in self.tries if isinstance(value, int))

    def rate(self, condition: Condition) -> float:
        """Each value counts once, however often it came up."""
        return fmean(self.failures[value] / tries for value, tries in self.tries.items() if condition.holds(value))

    def ruled_out(self, condition: Condition) -> int:
        return sum(tries for value, tries in self.tries.items() if not condition.holds(value))


def learn(samples: Sequence[Sample], *, splits_on_triggers: bool) -> tuple[Condition, ...]:
    """The first sample is the failure itself.

    Two bugs with one key may both be there. They are told apart if their cases and their symptoms differ, or with
    `splits_on_triggers` if their cases alone do.
    """
    samples = _without_another_bug(samples, splits_on_triggers=splits_on_triggers)
    if sum(sample.bug is not None for sample in samples) < _LEAST_FAILURES:
        return _no_worse_than_seen(samples)
    # What the first half suggests and the second refutes is not settled, and would soon be refuted again.
    failures = [sample for sample in samples if sample.bug is not None]
    early = samples[: len(samples) // 2]
    unsettled = {
        condition.of
        for condition in (*_on_cases(early), *_on_symptoms(early))
        if not all(each.meets(condition) for each in failures)
    }
    on_cases = [condition for condition in _on_cases(samples) if condition.of not in unsettled]
    return (*_needed(on_cases, samples), *(each for each in _on_symptoms(samples) if each.of not in unsettled))


def _no_worse_than_seen(samples: Sequence[Sample]) -> tuple[Condition, ...]:
    """Too few failures say nothing of which cases fail, and excuse no symptom that they lack."""
    kinds, bugs = {kind for each in samples for kind in each.kinds}, [each.bug for each in samples if each.bug]
    ceilings = (
        Condition(side.value, at_most=2 * max(bug.get(side, 0) for bug in bugs))
        for side in REACH
        if any(side in bug for bug in bugs)
    )
    return (Condition(KINDS, none_of=tuple(kind.value for kind in _JOINED if kind not in kinds)), *ceilings)


def _on_cases(samples: Sequence[Sample]) -> Iterator[Condition]:
    usual = _usual_rate(samples)
    for name in samples[0].case:
        table = _Table(name, samples)
        condition = (
            _excluding_words(table) if len(table.numbers) < len(table.tries) else _exact(table, usual) or _loose(table)
        )
        if condition and table.ruled_out(condition) * table.rate(condition) >= _EXPECTED:
            yield condition


def _usual_rate(samples: Sequence[Sample]) -> float:
    """How often the bug shows again on other data."""
    return fmean([sample.bug is not None for sample in samples if not sample.changed] or [0])


def _excluding_words(table: _Table) -> Condition:
    rate = fmean(table.failures[value] / table.tries[value] for value in table.failing)
    never = [value for value, tries in table.tries.items() if value not in table.failing and tries * rate >= _EXPECTED]
    return Condition(table.name, none_of=tuple(sorted(value for value in never if isinstance(value, str))))


def _exact(table: _Table, usual: float) -> Condition | None:
    """The simplest range and remainders within which the bug shows as often as it usually does."""
    failing = sorted(value for value in table.failing if isinstance(value, int))
    period = gcd(*(value - failing[0] for value in failing))
    for modulo in (*_MODULI, *[period] * (period > max(_MODULI[:16]))):
        condition = _with_remainders(table, failing, modulo, usual)
        if condition is None:
            continue
        if not table.name.endswith(ADDRESS):
            condition = (
                _with_range(table, failing, condition)
                if usual >= _ALWAYS
                else _with_wide_range(table, failing, condition)
            )
        if table.rate(condition) >= (_ALWAYS if usual >= _ALWAYS else 0.85) * usual:
            return condition
    return None


def _with_remainders(table: _Table, failing: list[int], modulo: int, usual: float) -> Condition | None:
    values = Counter(value % modulo for value in failing)
    if modulo > 1 and min(values.values()) < 2:
        # One value says nothing of its remainder.
        return None
    if modulo not in _MODULI:
        return Condition(table.name, modulo=modulo, remainders=tuple(values))
    tries: Counter[int] = Counter()
    for value in table.numbers:
        tries[value % modulo] += table.tries[value]
    enough = 1 if usual >= _ALWAYS else _EXPECTED / max(usual, 1e-9)
    remainders = tuple(each for each in range(modulo) if each in values or tries[each] < enough)
    return Condition(table.name, modulo=modulo, remainders=remainders)


def _with_range(table: _Table, failing: list[int], condition: Condition) -> Condition:
    """It reaches up to the nearest values that passed."""
    below = [value + 1 for value in table.numbers if value < failing[0] and condition.holds(value)]
    above = [value - 1 for value in table.numbers if value > failing[-1] and condition.holds(value)]
    return replace(condition, at_least=max(below, default=None), at_most=min(above, default=None))


def _with_wide_range(table: _Table, failing: list[int], condition: Condition) -> Condition:
    """Where data or other sizes have a say, the bug fades out and may yet show beyond where it was seen."""
    low, high = failing[0] - abs(failing[0]) // 2 - 1, failing[-1] + abs(failing[-1]) + 1
    rate = table.rate(replace(condition, at_least=low, at_most=high))
    below, above = (
        rate * sum(table.tries[value] for value in table.numbers if is_beyond(value) and condition.holds(value))
        for is_beyond in (low.__gt__, high.__lt__)
    )
    return replace(
        condition, at_least=low if below >= _EXPECTED else None, at_most=high if above >= _EXPECTED else None
    )


def _loose(table: _Table) -> Condition | None:
    failing = sorted(value for value in table.failing if isinstance(value, int))
    return None if table.name.endswith(ADDRESS) else _with_wide_range(table, failing, Condition(table.name))


def _needed(conditions: list[Condition], samples: Sequence[Sample]) -> list[Condition]:
    """Less those that rule out nothing which the others do not. Of equals, the earlier measure stays."""
    ruled_out = {
        condition: {at for at, each in enumerate(samples) if not are_met([condition], each.case)}
        for condition in conditions
    }
    for condition in sorted(conditions, key=lambda each: (len(ruled_out[each]), -conditions.index(each))):
        by_others = set[int]().union(*(cases for other, cases in ruled_out.items() if other != condition))
        if len(ruled_out[condition] - by_others) < _EXPECTED:
            del ruled_out[condition]
    return list(ruled_out)


def _on_symptoms(samples: Sequence[Sample]) -> Iterator[Condition]:
    """A ceiling counts only if it is reached often, and in small cases as well as in large ones."""
    failures = sorted((each for each in samples if each.bug is not None), key=lambda each: each.nbytes)
    if len(failures) < _LEAST_FAILURES:
        return
    kinds = Counter(kind for each in failures for kind in each.kinds)
    # Where one kind is rare, another may be rarer.
    if min(kinds.values()) >= _EXPECTED:
        yield Condition(KINDS, none_of=tuple(kind.value for kind in _JOINED if kind not in kinds))
    bugs = [each.bug or {} for each in failures]
    longest = max(bug.get(position, 0) for bug in bugs for position in _POSITIONS)
    for name in dict.fromkeys(name for bug in bugs for name in bug):
        values = [bug[name] for bug in bugs if name in bug]
        most = max(values)
        ceiling = most if min(values) == most else 2 * most
        is_firm = values.count(most) >= max(len(values) / 16, _EXPECTED) and most in values[: len(values) // 2]
        # Outputs that are no longer than the ceiling had no room to pass it.
        if is_firm and (name not in _POSITIONS or longest > ceiling):
            yield Condition(name, at_most=ceiling)


def _without_another_bug(samples: Sequence[Sample], *, splits_on_triggers: bool) -> Sequence[Sample]:
    """If one measure divides the failures cleanly in two, those on the far side from the first count as passes."""
    for name, own in samples[0].case.items() if _usual_rate(samples) >= _ALWAYS else ():
        table = _Table(name, samples)
        is_a_size = not name.endswith(ADDRESS) and len(table.numbers) == len(table.tries)
        for near in _around(table, own) if isinstance(own, int) and is_a_size and not _exact(table, 1) else ():
            far = [each for each in samples if not are_met([near], each.case)]
            failures = [each for each in far if each.bug is not None]
            if len(failures) < _EXPECTED or not _exact(_Table(name, far), 1):
                continue
            mine = [
                each if are_met([near], each.case) else Sample(each.case, frozenset([name]), each.nbytes)
                for each in samples
            ]
            ceilings = list(_on_symptoms(mine))
            if splits_on_triggers or fmean(not each.meets(*ceilings) for each in failures) >= _ALWAYS:
                return mine
    return samples


def _around(table: _Table, own: int) -> list[Condition]:
    """The widest ranges round a value, with each of its remainders, in which all values fail. Fullest first."""
    found: defaultdict[int, list[Condition]] = defaultdict(list)
    for modulo in _MODULI:
        condition = Condition(table.name, modulo=modulo, remainders=(own % modulo,))
        values = [value for value in table.numbers if condition.holds(value)]
        low = max((value + 1 for value in values if value < own and not table.failures[value]), default=None)
        high = min((value - 1 for value in values if value > own and not table.failures[value]), default=None)
        condition = replace(condition, at_least=low, at_most=high)
        count = sum(map(condition.holds, values))
        # Any two values share a remainder.
        if modulo == 1 or count > 2:
            found[count].append(condition)
    return [found[count][0] for count in sorted(found, reverse=True)]
