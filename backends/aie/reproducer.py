"""The script that goes with a design in a finding: it holds the data, and checks a run's results."""

import base64
import textwrap
import zlib

import numpy as np

from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.exchange import Expectation
from stridefuzz.oracles.case.model import Case

_SCRIPT = '''"""The data for design.mlir. Needs numpy alone.

    python data.py         writes the arguments, as in0.npy and so on
    python data.py check   compares {outputs} with what they must hold

Between the two, run the design on an NPU, or:

    stridefuzz simulate design.mlir {options}
"""

import base64
import sys
import zlib

import numpy as np


def array(dtype, text):
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), dtype)


ARGUMENTS = [
{arguments}
]
#: Bit patterns, by the number of the argument.
EXPECTED = {{
{expected}
}}

if sys.argv[1:] != ["check"]:
    for number, argument in enumerate(ARGUMENTS):
        np.save(f"in{{number}}.npy", argument)
    sys.exit()
for number, expected in EXPECTED.items():
    actual = np.load(f"out{{number}}.npy").ravel().view(expected.dtype)
    if (wrong := np.flatnonzero(actual != expected)).size:
        at = wrong[0]
        sys.exit(f"element {{at}} of argument {{number}} is {{actual[at]:#x}}, not {{expected[at]:#x}}")
print("the results are right")
'''


def _array(dtype: np.dtype, content: bytes) -> str:
    lines = textwrap.wrap(base64.b64encode(zlib.compress(content)).decode(), 100)
    return f'array("{dtype}", (\n' + "".join(f'        "{line}"\n' for line in lines) + "    )),"


def data_script(case: Case, expectation: Expectation) -> str:
    arguments, expected = [], {}
    for number, buffer in enumerate(case.buffers):
        dtype = DTYPES[buffer.dtype]
        saved = dtype.numpy if dtype.numpy.isbuiltin == 1 else dtype.pattern
        arguments.append(f"    {_array(saved, expectation.initial[buffer.name])}")
        if buffer.role in ("output", "inout"):
            expected[number] = f"    {number}: {_array(dtype.pattern, expectation.images[buffer.name].expected)}"
    options = [f"--input {number}=in{number}.npy" for number in range(len(arguments))]
    options += [f"--output {number}=out{number}.npy" for number in expected]
    return _SCRIPT.format(
        outputs=", ".join(f"out{number}.npy" for number in expected),
        options=" ".join(options),
        arguments="\n".join(arguments),
        expected="\n".join(expected.values()),
    )
