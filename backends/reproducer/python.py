"""Standalone Python scripts that make one call between red zones and compare every byte."""

import re
import textwrap
from collections.abc import Iterable, Mapping
from math import ceil
from pathlib import Path

import numpy as np

from stridefuzz.backends.memory.layout import MemoryBlock, block_of, link_targets
from stridefuzz.backends.reproducer.data import MOST_PLAIN, as_differences, file_for, shortest_steps
from stridefuzz.backends.reproducer.leniency import right_returns, spans_of
from stridefuzz.oracles.case.arguments import Argument, Items, Pointer, Record
from stridefuzz.oracles.case.call import Call, Contract
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.exchange import Expectation, Returned
from stridefuzz.oracles.case.holes import pieces
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.structs import StructType

_SCRIPT = """\
{comment}

def call(buffers):
{body}


def make_buffers():
    return {{buffer.name: buffer for buffer in [
{buffers}    ]}}


def test(call=call):
    return faults_of(call, make_buffers(), may_refuse={may_refuse}{returns})

{earlier}
# What follows is the same in all such scripts.
{harness}
{definitions}
if __name__ == "__main__":
    report({test}, seconds={seconds}{then})
"""
_EARLIER = '''
def test_after_earlier_calls():
    """The bug needs them. Each script holds one, and None stands for this one."""
    for script, times in {calls}:
        for _ in range(times):
            signal.alarm({seconds})
            if script:
                __import__(script).test()
            elif faults := test():
                return faults
    return test()

'''
_MOST_SPANS = 16


def python_script(
    case: Case,
    expectation: Expectation,
    heading: str,
    body: str,
    *,
    blocks: Mapping[str, MemoryBlock] | None = None,
    definitions: str = "",
    seconds: float = 60,
    name: str = "repro.py",
    then: str = "",
) -> dict[str, str | bytes]:
    """With the files of its data, a script that needs numpy, and ml_dtypes for views of its types. It exits 1 on a bug.

    `body` is the inside of a function that gets `buffers`, the `harness.GuardedBuffer` of each name. It makes the
    call and returns what that does, or raises `Refused`. `definitions` go at the top level. `blocks` names the images
    that become buffers; by default those are the case's, placed as in guarded memory. `then` is as in `harness.report`.
    """
    if blocks is None:
        blocks = {each.name: block_of(each, each.nbytes, placement) for each, placement in case.placed()}
    files: dict[str, str | bytes] = {name: ""}
    buffers = (f"GuardedBuffer(\n{indent(_buffer(case, expectation, *each, files))}),\n" for each in blocks.items())
    calls = [(each.case and earlier_script(at), each.times) for at, each in enumerate(case.earlier)]
    files[name] = _SCRIPT.format(
        then=f', then="{then}"' if then else "",
        earlier=_EARLIER.format(calls=calls, seconds=ceil(seconds)) if calls else "",
        test="test_after_earlier_calls" if calls else "test",
        comment="".join(f"# {line}".rstrip() + "\n" for line in f"{heading}\n\n{case.describe()}".splitlines()),
        body=indent(body.rstrip()),
        buffers=indent(indent("".join(buffers))),
        may_refuse=case.may_refuse,
        returns=f", returns=({_returns(expectation.returned)})" if expectation.returned else "",
        harness=copy_of(Path(__file__).with_name("harness.py")),
        definitions=f"\n{definitions}\n" if definitions else "",
        seconds=ceil(seconds),
    )
    return files


def deferring_to(script: str, instead: str) -> str:
    """The same script, but unless it is given an option it runs that shell script, if any."""
    return re.sub(r'(, instead="[\w.]+")?\)\n\Z', f', instead="{instead}")\n' if instead else ")\n", script)


def earlier_script(position: int) -> str:
    """The module that makes one of `Case.earlier`. It is the `repro.py` of that case."""
    return f"earlier_{position + 1}"


def without_red_zones(expectation: Expectation, names: Iterable[str]) -> dict[str, MemoryBlock]:
    """For images that the code under test never gets the address of."""
    return {name: MemoryBlock(len(expectation.initial[name]), 0) for name in names}


def copy_of(module: Path) -> str:
    """The source of a module that imports nothing of ours, less its docstring."""
    return module.read_text().partition("\n\n")[2]


def indent(text: str) -> str:
    return textwrap.indent(text, "    ")


def literal(value: object) -> str:
    """A number, a string, None or a tuple of integers, as Python source."""
    return f"float({str(value)!r})" if isinstance(value, float) and not np.isfinite(value) else repr(value)


def numpy_argument(case: Case, argument: Argument) -> str:
    """An expression for an argument, with a numpy view for a pointer; packed bytes for 4-bit elements."""
    if isinstance(argument, Record):
        fields = ", ".join(f"{name!r}: {numpy_argument(case, each)}" for name, each in argument.fields)
        return f"type('struct', (), {{{fields}}})"
    if isinstance(argument, Items):
        return f"({''.join(f'{numpy_argument(case, each)}, ' for each in argument.items)})"
    if not isinstance(argument, Pointer):
        return literal(argument.value)
    view = argument.view
    contract = case.op.contract(view.buffer) if isinstance(case.op, Call) else Contract(view)
    if contract.is_table:
        return repr(contract.entries(view, lambda to: _Source(numpy_argument(case, Pointer(to)))))
    dtype, layout = DTYPES[case.buffer(view.buffer).dtype], view.layout
    if dtype.bits == 4:
        start = dtype.nbytes(view.offset)
        return f"buffers[{view.buffer!r}].packed({start}, {start + dtype.nbytes(layout.reach()[1])})"
    offset = f", offset={view.offset}" if view.offset else ""
    return f"buffers[{view.buffer!r}].view(shape={layout.sizes}, strides={layout.strides}{offset})" + (
        f".view({_struct_dtype(contract.struct)})[..., 0]" if contract.struct else ""
    )


class _Source(str):
    def __repr__(self) -> str:
        return str(self)


def _struct_dtype(struct: StructType) -> dict[str, object]:
    def element(own: str | StructType) -> object:
        if isinstance(own, StructType):
            return _struct_dtype(own)
        name = DTYPES[own].numpy.name
        return name if DTYPES[own].numpy.isbuiltin == 1 else _Source(f"__import__('ml_dtypes').{name}")

    return {
        "names": [field.name for field in struct.fields],
        "formats": [(element(field.dtype), field.shape) for field in struct.fields],
        "offsets": [field.offset for field in struct.fields],
        "itemsize": struct.size,
    }


def _buffer(case: Case, expectation: Expectation, name: str, block: MemoryBlock, files: dict[str, str | bytes]) -> str:
    image, initial = expectation.images[name], expectation.initial[name]
    lines = [
        f"{name!r}, {image.dtype.numpy.name!r}, {image.dtype.bits}, size={block.size}, start={block.start},",
        f"before={_data(name, image.dtype.unpack(initial), files)},",
    ]
    if image.expected != initial:
        lines.append(f"after={_data(name, image.dtype.unpack(image.expected), files)},")
    if image.holes:
        lines.append(f"pieces={pieces(image.holes, block.size)},")
    if links := link_targets(case, name):
        lines.append(f"links={links},")
    if image.tolerance is not None:
        lines.append(f"# Any NaN will do for a NaN, and a number has {image.tolerance}.")
    for keyword, spans in spans_of(case, image).items():
        if len(spans) > _MOST_SPANS:
            lines.append(f"{keyword}=spans({_data(name, as_differences(spans), files)}),")
            continue
        rows = "".join(f"    ({start}, {stop}, {low:#x}, {high:#x}),\n" for start, stop, low, high in spans)
        lines.append(f"{keyword}=[\n{rows}],")
    return "".join(f"{line}\n" for line in lines)


def _data(name: str, patterns: np.ndarray, files: dict[str, str | bytes]) -> str:
    """As `harness.Data`. Adds to the files where it takes one."""
    digits, width = patterns.byteswap().tobytes(), patterns.itemsize
    if len(digits) <= MOST_PLAIN:
        return _hex(digits, width)
    steps, are_differences = shortest_steps(patterns.astype(patterns.dtype.newbyteorder(">")), width)
    if steps is None:
        files[file := file_for(name, digits)] = patterns.tobytes()
        return repr(file)
    rows = (
        (f"{_hex(literal, width)}, " if literal else "") + (f"({back // width}, {count // width})," if count else "")
        for literal, back, count in steps
    )
    listed = "[\n" + indent("\n".join(map(str.rstrip, rows))) + "\n]"
    return f"Differences({listed})" if are_differences else listed


def _hex(digits: bytes, width: int) -> str:
    rows = [digits[at : at + 32].hex(" ", width) for at in range(0, len(digits), 32)]
    return '"""\n' + indent("\n".join(rows)) + '\n"""' if len(rows) > 1 else f'"{"".join(rows)}"'


def _returns(returned: Returned) -> str:
    if not (dtype := returned.dtype):
        return f"{literal(returned.value)},"
    right = ", ".join(f"({low:#x}, {high:#x})" for low, high in right_returns(returned, dtype))
    return f"{literal(returned.value)}, [{right}], {0 if dtype.is_float else dtype.bits}"
