"""What the short reproducers of compilers share: small data as literals, and one assertion for each result."""

import json
import textwrap

import numpy as np

from stridefuzz.backends.reproducer.leniency import nans_that_may_differ
from stridefuzz.oracles.case.exchange import Expectation, Image, Kind
from stridefuzz.oracles.case.model import Case

#: These show in a result. Most others take red zones.
WRONG_RESULT = (Kind.MISMATCH, Kind.UNWRITTEN, Kind.UNINITIALISED, Kind.CLOBBER)
#: These show in what the compiler or its runtime says.
STOCK_ERROR = (Kind.CRASH, Kind.REFUSED)
HAS_GPU = "python3 -c 'import torch; assert torch.cuda.is_available()'"
#: In one buffer.
MOST_ELEMENTS = 512
_WIDTH = 116
_SCRIPT = """\
#!/bin/sh
# Exits 1 on the bug, and 3 if something that it needs is missing.
cd "$(dirname "$0")" || exit 2
{has_all} >/dev/null 2>&1 || {{ echo 'this needs {needs}'; exit 3; }}
{command}
"""


def is_enough(case: Case, expectation: Expectation, kind: Kind) -> bool:
    """Whether literals and plain comparisons can show the bug."""
    images = expectation.images.values()
    is_small = all(buffer.length <= MOST_ELEMENTS for buffer in case.buffers)
    is_exact = all(each.tolerance is None and (each.unjudged is None or not each.unjudged.any()) for each in images)
    return is_small and not case.earlier and (kind in STOCK_ERROR or (kind in WRONG_RESULT and is_exact))


def shell_script(command: str, needs: str, has_all: str) -> str:
    return _SCRIPT.format(command=command, needs=needs, has_all=has_all)


NUMPY_SCRIPT = shell_script("exec python3 repro.py", "numpy", "python3 -c 'import numpy'")


def python_files(source: str, *packages: str) -> dict[str, str]:
    """A `repro.py`, and the script that gives it the exit statuses of all reproducers."""
    has_all = (
        f"""python3 -c 'from importlib.util import find_spec; assert all(map(find_spec, {json.dumps(packages)}))'"""
    )
    return {"repro.py": source, "repro.sh": shell_script("python3 repro.py || exit 1", " and ".join(packages), has_all)}


def has_exact_nan(image: Image, patterns: np.ndarray) -> bool:
    """Whether some NaN's very bits matter, so that numbers cannot stand for the patterns."""
    is_nan = np.isnan(image.dtype.numbers(patterns))
    is_nan[nans_that_may_differ(image)] = False
    return bool(is_nan.any())


def listed(image: Image, patterns: np.ndarray, *, as_bits: bool) -> str:
    """A list in Python."""
    if as_bits:
        words = [f"{each:#x}" for each in patterns.tolist()]
    else:
        values = image.dtype.numbers(patterns).tolist()
        if image.is_input and len(values) > 3 and (np.diff(values) == 1).all() and values[0] == int(values[0]):
            return f"list(range({int(values[0])}, {int(values[-1]) + 1}))"
        words = [repr(each) if np.isfinite(each) else f'float("{each}")' for each in values]
    if len(line := ", ".join(words)) <= _WIDTH // 2:
        return f"[{line}]"
    return "[\n" + textwrap.indent(textwrap.fill(line, _WIDTH, break_on_hyphens=False), "    ") + "\n]"


def assertion(image: Image, patterns: np.ndarray, numbers: str, bits: str) -> str:
    """The two expressions give a result as a flat list. As text, NaN equals NaN and -0.0 differs from 0.0."""
    as_bits = has_exact_nan(image, patterns)
    expected = listed(image, patterns, as_bits=as_bits)
    test = "str(got) == str(expected)" if image.dtype.is_float and not as_bits else "got == expected"
    if expected.startswith("list") and image.dtype.is_float:
        test = "got == expected"
    return f'got, expected = {bits if as_bits else numbers}, {expected}\nassert {test}, f"{{got}} != {{expected}}"'
