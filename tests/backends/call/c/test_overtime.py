"""A checked build that runs out of time."""

import pytest

from stridefuzz.oracles.case.errors import Untested


def test_a_kernel_that_is_slow_only_with_checks_passes_and_is_still_checked(scenarios):
    kernel = scenarios("slow.c")
    assert kernel.verdict("slow", by=0) is None
    assert [event.kind for event in kernel.outcome("slow").events] == ["overrun"]


def test_a_kernel_hangs_if_the_users_own_build_does_too(scenarios):
    kernel = scenarios("slow.c")
    assert [kernel.verdict("hangs").kind for _ in range(2)] == ["hang", "hang"]
    assert kernel.verdict("hangs", by=0) is None


def test_asking_for_overtime_wakes_no_later_call_from_its_sleep(scenarios):
    assert scenarios("slow.c").verdict("sleeps").kind == "hang"


def test_checks_that_never_finish_are_neither_a_hang_nor_a_pass(scenarios):
    with pytest.raises(Untested, match="returns in time when built with your flags"):
        scenarios("slow.c").verdict("endless_unoptimised")
