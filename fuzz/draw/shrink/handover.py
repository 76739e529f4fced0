"""Hands recorded choices over to Hypothesis's shrinker, through its public calls."""

import contextlib
from collections.abc import Callable, Sequence
from unittest import SkipTest

from hypothesis import HealthCheck, Phase, Verbosity, given, seed, settings
from hypothesis import strategies as st
from hypothesis.database import InMemoryExampleDatabase
from hypothesis.errors import HypothesisException

from stridefuzz.draw.sources import Choice, RecordingDraw
from stridefuzz.oracles.case.errors import Untested


class _StillFails(Exception):
    pass


def _as_bytes(choices: Sequence[Choice]) -> bytes:
    """The input on which `fuzz_one_input` makes these choices. Hypothesis does not document the format."""
    return b"".join(index.to_bytes((highest.bit_length() + 7) // 8, "big") for index, highest in choices)


def hand_to_hypothesis(start: list[Choice], still_fails: Callable[[RecordingDraw], bool]) -> None:
    """`still_fails` draws a case and runs it. It must keep the best one itself."""
    drawn: list[list[Choice]] = []

    @settings(
        database=InMemoryExampleDatabase(),
        derandomize=False,
        deadline=None,
        phases=[Phase.reuse, Phase.shrink],
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    # Its shrinker rolls dice too. `derandomize`, or a seed outside the settings, would take the database away.
    @seed(0)
    @given(st.data())
    def test(source: st.DataObject) -> None:
        draw = RecordingDraw(lambda highest: source.draw(st.integers(0, highest)) if highest else 0)
        drawn[:] = [draw.choices]
        if still_fails(draw):
            raise _StillFails

    with contextlib.suppress(_StillFails):
        test.hypothesis.fuzz_one_input(_as_bytes(start))  # type: ignore[attr-defined]
    if drawn != [start]:
        raise Untested("this release of Hypothesis does not take over recorded choices, so it was not shrunk")
    # If a flaky case passed just now, Hypothesis has nothing to shrink and says so with SkipTest.
    with contextlib.suppress(_StillFails, HypothesisException, SkipTest):
        test()
