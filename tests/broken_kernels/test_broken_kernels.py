from itertools import cycle
from math import inf
from pathlib import Path

import pytest
from inprocess import checker

from stridefuzz.backends.toolchain.compiler import host_compiler
from stridefuzz.targets import registry
from stridefuzz.worker.fuzzer import Fuzzer
from stridefuzz.worker.messages import Fuzz

HERE = Path(__file__).parent
BROKEN, CORRECT = (registry.load_file(HERE / name) for name in ("broken.py", "correct.py"))
# Loading a target file lets its neighbours be imported.
from deep_table import DEEP  # noqa: E402
from suite_table import PAIRS  # noqa: E402

# Under two seconds of one worker.
BUDGET = 30_000


def each_pair(*compilers):
    """Building is nearly all of the cost, so the compilers take turns. benchmarks/finding_power.py has no turns."""
    turns = zip(PAIRS, cycle(compilers))
    cases = [pytest.param(pair, cc, id=f"{pair.name}-{cc}", marks=pytest.mark.needs(cc)) for pair, cc in turns]
    return pytest.mark.parametrize(("pair", "compiler"), cases, indirect=["compiler"])


@pytest.fixture
def compiler(request, monkeypatch):
    monkeypatch.setenv("CC", request.param)
    host_compiler.cache_clear()
    yield
    host_compiler.cache_clear()


def fuzz(target, cases):
    """Stops at the first failure."""
    return Fuzzer(checker(target)).fuzz(Fuzz(seed=0, start=0, stop=cases, seconds=inf, deadline=inf))


@each_pair("gcc", "clang")
def test_a_broken_kernel_is_caught_as_its_kind(pair, compiler):
    assert [failure.verdict.kind for failure in fuzz(BROKEN[pair.name], BUDGET).samples] == [pair.kind]


@each_pair("clang", "gcc")
def test_a_correct_twin_passes(pair, compiler):
    progress = fuzz(CORRECT[pair.name], 512)
    assert (progress.stop, progress.failures, progress.refusals) == (512, [], {})


@pytest.mark.slow
@pytest.mark.parametrize("deep", DEEP, ids=lambda deep: deep.name)
def test_a_bug_that_needs_particular_data_is_caught_as_its_kind(deep):
    assert [failure.verdict.kind for failure in fuzz(deep.broken(), 10 * BUDGET).samples] == [deep.kind]
