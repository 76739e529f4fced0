"""The script that goes with a design in a finding: it holds the data, and checks a run's results."""

import base64
import textwrap
import zlib
from collections.abc import Sequence

import numpy as np

from stridefuzz.backends.aie.design import Design
from stridefuzz.oracles.case.exchange import Expectation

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
print(f"{{len(EXPECTED)}} of the arguments compared; they are right")
'''


def _array(dtype: np.dtype, content: bytes) -> str:
    lines = textwrap.wrap(base64.b64encode(zlib.compress(content)).decode(), 100)
    return f'array("{dtype}", (\n' + "".join(f'        "{line}"\n' for line in lines) + "    )),"


def data_script(design: Design, names: Sequence[str | None], expectation: Expectation) -> str:
    """`names` has the case's buffer for each argument of the design, or None for one that is not used."""
    arguments, expected = [], {}
    for number, (argument, name) in enumerate(zip(design.arguments, names, strict=True)):
        dtype = argument.type.dtype
        saved = dtype.numpy if dtype.numpy.isbuiltin == 1 else dtype.pattern
        arguments.append(f"    {_array(saved, expectation.initial[name] if name else bytes(argument.type.nbytes))}")
        image = expectation.images[name] if name else None
        if image and image.outputs is not None and image.tolerance is None and image.unjudged is None:
            expected[number] = f"    {number}: {_array(dtype.pattern, image.expected)}"
    options = [f"--input {number}=in{number}.npy" for number in range(len(arguments))]
    options += [f"--output {number}=out{number}.npy" for number in expected]
    return _SCRIPT.format(
        outputs=", ".join(f"out{number}.npy" for number in expected) or "no files",
        options=" ".join(options),
        arguments="\n".join(arguments),
        expected="\n".join(expected.values()),
    )
