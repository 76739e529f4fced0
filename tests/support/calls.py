"""Runs users' kernels inside the test's own process, up to a shrunk failure and its reproducer."""

import subprocess
import sys

from folders import write
from inprocess import checker

from stridefuzz.draw.sequence import Sequence
from stridefuzz.draw.shrink import Shrinker


def shapes(target, count, seed=0):
    """One case of each of a campaign's first sets of arguments, with its choices."""
    for shape, _ in zip(Sequence(target.generator, seed).shapes(0, 1 << 30), range(count), strict=False):
        yield shape.cases[0], [chosen for chosen, _ in shape.choices(shape.start)]


def cases(target, count, seed=0):
    return [case for case, _ in shapes(target, count, seed)]


def verdicts(target, count):
    runner = checker(target)
    return [verdict for case in cases(target, count) if (verdict := runner.check(case).verdict)]


def shrunk(target, count=400):
    """The first failure, made small, and its verdict."""
    runner = checker(target)
    for case, choices in shapes(target, count):
        if first := runner.probe(case).verdict:

            def fails(candidate, key=first.key):
                verdict = runner.probe(candidate).verdict
                return verdict if verdict and key in verdict.keys else None

            shrinker = Shrinker(target.generator, case, choices, fails, target.spare_builds)
            shrinker.run()
            return shrinker.case, runner.check(shrinker.case).verdict
    raise AssertionError("no case failed")


def reproduced(target, case, folder):
    """The exit status and the output of the standalone reproducer."""
    files = target.backend(None).reproducer(case, target.meaning.expect(case))
    write(folder, files)
    command = ["sh", folder / "repro.sh"] if "repro.sh" in files else [sys.executable, folder / "repro.py"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    return done.returncode, done.stdout + done.stderr
