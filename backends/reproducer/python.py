"""Standalone Python scripts that make one call between red zones and compare every byte."""

import textwrap
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from stridefuzz.oracles.case.buffer import PAGE, Buffer, Placement
from stridefuzz.oracles.case.call import Argument, Pointer
from stridefuzz.oracles.case.dtypes import DTYPES, DType
from stridefuzz.oracles.case.exchange import Expectation, Returned, Tolerance
from stridefuzz.oracles.case.model import Case

_INDENT = "    "


def python_script(
    case: Case, expectation: Expectation, heading: str, body: str, seconds: float = 60, margin: int = 0
) -> str:
    """A script that needs numpy, and ml_dtypes for its types. It exits 1 on a bug.

    `body` is the inside of a function that gets `buffers`, the `harness.Buffer` of each name, makes the call and
    returns what that does. If it runs the kernel on copies, it must copy each buffer's `memory` back, and since
    no guard page goes with a copy, ask for red zones of at least `margin` bytes.
    """
    buffers = "".join(
        f"{buffer.name!r}: Buffer(\n{_indent(_buffer(buffer, placement, margin, expectation))}),\n"
        for buffer, placement in case.placed()
    )
    returned = expectation.returned
    test = [
        f"buffers = {{\n{_indent(buffers)}}}",
        "returned = call(buffers)" if returned else "call(buffers)",
        "faults = [fault for buffer in buffers.values() for fault in buffer.faults()]",
        f"return faults + {_return_check(returned)}" if returned else "return faults",
    ]
    dtypes = [DTYPES[buffer.dtype] for buffer in case.buffers] + ([returned.dtype] if returned else [])
    harness = Path(__file__).with_name("harness.py").read_text().partition("\n\n")[2].rstrip()
    if any(dtype and spelling(dtype).startswith("ml_dtypes") for dtype in dtypes):
        harness = harness.replace("import numpy", "import ml_dtypes\nimport numpy", 1)
    comment = "".join(f"# {line}".rstrip() + "\n" for line in f"{heading}\n\n{case.describe()}".splitlines())
    parts = [
        f"{comment}\n{harness}",
        f"def call(buffers):\n{_indent(body.rstrip())}",
        "def test():\n" + _indent("\n".join(test)),
        f'if __name__ == "__main__":\n{_INDENT}report(test, seconds={max(round(seconds), 1)})\n',
    ]
    return "\n\n\n".join(parts)


def spelling(dtype: DType) -> str:
    """The scalar type in a script."""
    return f"{'np' if dtype.numpy.type.__module__ == 'numpy' else 'ml_dtypes'}.{dtype.numpy.name}"


def literal(value: object) -> str:
    """A number, a string, None or a tuple of integers, as Python source."""
    return f"float({str(value)!r})" if isinstance(value, float) and not np.isfinite(value) else repr(value)


def numpy_argument(case: Case, argument: Argument) -> str:
    """An expression for an argument, with a numpy view for a pointer; packed bytes for 4-bit elements."""
    if not isinstance(argument, Pointer):
        return literal(argument.value)
    view = argument.view
    dtype, layout = DTYPES[case.buffer(view.buffer).dtype], view.layout
    if dtype.bits == 4:
        start = dtype.nbytes(view.offset)
        return f"buffers[{view.buffer!r}].packed({start}, {start + dtype.nbytes(layout.reach()[1])})"
    offset = f", offset={view.offset}" if view.offset else ""
    return f"buffers[{view.buffer!r}].view(shape={layout.sizes}, strides={layout.strides}{offset})"


def _buffer(buffer: Buffer, placement: Placement, margin: int, expectation: Expectation) -> str:
    dtype, image, initial = DTYPES[buffer.dtype], expectation.images[buffer.name], expectation.initial[buffer.name]
    lines = [
        f"{buffer.name!r}, {spelling(dtype)}, {dtype.bits}",
        f"align={buffer.align}, placement={None if placement == 'end' else placement}",
        f"before={_patterns(dtype, initial)}",
    ]
    if margin:
        lines[1] += f", margin={-(-margin // PAGE) * PAGE}"
    if image.expected != initial:
        lines.append(f"after={_patterns(dtype, image.expected)}")
    if image.unjudged is not None:
        lines.append(f"unjudged={list(ranges(np.flatnonzero(image.unjudged)))}")
    if image.tolerance is not None:
        lines.append(f"outputs={list(ranges(np.unique(image.output_offsets())))}")
        lines.append(f"tolerance={_bounds(image.tolerance)}")
    elif image.any_nan is not None and image.any_nan.any():
        lines.append(f"outputs={list(ranges(np.flatnonzero(image.any_nan)))}")
        lines.append(f"tolerance={_bounds(Tolerance())}")
    return "".join(f"{line},\n" for line in lines)


def _patterns(dtype: DType, content: bytes) -> str:
    digits = dtype.bits // 4
    words = [f"{pattern:0{digits}x}" for pattern in dtype.unpack(content).tolist()]
    per_row = min(32, 64 // digits)
    rows = [" ".join(words[at : at + per_row]) for at in range(0, len(words), per_row)]
    return '"""\n' + _indent("\n".join(rows)) + '\n"""' if len(rows) > 1 else f'"{"".join(rows)}"'


def ranges(ascending: np.ndarray) -> Iterator[tuple[int, int]]:
    """The start and the stop of each run of consecutive numbers."""
    for run in np.split(ascending, np.flatnonzero(np.diff(ascending) > 1) + 1):
        if run.size:
            yield int(run[0]), int(run[-1]) + 1


def _bounds(tolerance: Tolerance) -> tuple[int, float, float]:
    return tolerance.ulps, tolerance.atol, tolerance.rtol


def _return_check(returned: Returned) -> str:
    dtype = returned.dtype
    rule = f", ({spelling(dtype)}, {dtype.bits}, {_bounds(returned.tolerance)})" if dtype else ""
    return f"return_faults(returned, {literal(returned.value)}{rule})"


def _indent(text: str) -> str:
    return textwrap.indent(text, _INDENT)
