"""Every planted bug: the broken kernels of tests/broken_kernels, and the faults of the embedded backends."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from stridefuzz.targets import registry
from stridefuzz.targets.target import Target

TESTS = Path(__file__).resolve().parents[1] / "tests"
SUITE = TESTS / "broken_kernels" / "broken.py"
EMBEDDED = ("c", "aie", "tensix")


class Bug(NamedTuple):
    group: str
    name: str
    target: Target
    fault: str | None = None


def planted_bugs(wanted: Sequence[str]) -> list[Bug]:
    """Those whose group or name is wanted, or else all."""
    bugs = [Bug("kernels", name, target) for name, target in registry.load_file(SUITE).items()]
    for name in EMBEDDED:
        target = registry.load_backend(name)
        bugs += [Bug(name, fault, target, fault) for fault in target.faults]
    if unknown := set(wanted) - {name for bug in bugs for name in (bug.group, bug.name)}:
        sys.exit(f"there is no such bug or group: {', '.join(sorted(unknown))}")
    return [bug for bug in bugs if not wanted or bug.group in wanted or bug.name in wanted]
