"""Writes kernels out as C: a function for each form of instruction, and a table of each kernel's instructions."""

import re
from collections.abc import Iterator, Sequence

from stridefuzz.backends.ptx.library import NativeArea, NativeKernel
from stridefuzz.backends.ptx.module import PtxKernel
from stridefuzz.backends.reproducer.c import comment, string
from stridefuzz.backends.reproducer.python import indent

_FUNCTION = "static void {}(Warp *warp, const Instruction *instruction, u32 lanes)\n{{\n{}\n}}\n"
_KERNEL = """\
{heading}
Kernel kernel{number} = {{
    .code = (const Instruction[]){{
{code}    }},
    .constants = (const u8 *)(const u64[][LANES]){{{constants}}},
    .register_bytes = {native.register_bytes}, .poisoned_bytes = {native.poisoned_bytes},
    .variables = (const Area[]){{{variables}}}, .variable_count = {native.variable_count},
    .parameters = {parameters},
    .most_threads = {native.most_threads}, .required_block = {{{required}}}, .acquires = {native.acquires},
    .marks = (u8[{count} + 1]){{0}},
}};

const char *const lines{number}[{count} + 1] = {{
{lines}}};
"""


def kernels_source(kernels: Sequence[PtxKernel]) -> str:
    """Defines `kernel0` and its `lines0`, and so on."""
    names: dict[str, str] = {}
    tables = [_table(number, kernel, names) for number, kernel in enumerate(kernels)]
    functions = (_FUNCTION.format(name, indent(body)) for body, name in names.items())
    return "\n".join(['#include "engine.h"\n', *functions, *tables])


def _table(number: int, kernel: PtxKernel, names: dict[str, str]) -> str:
    native, rows = NativeKernel.from_address(kernel.address), []
    for opcode, body, operands, fields in kernel.instructions():
        name = names.setdefault(body, f"{re.sub('[^a-z0-9]+', '_', opcode)}_{len(names)}") if body else "0"
        rows.append(f"        {{{name}, (u32[]){{{_listed(operands) or 0}}}, {_listed(fields)}}},\n")
    variables = (NativeArea * native.variable_count).from_address(native.variables)
    return _KERNEL.format(
        heading=comment(kernel.name),
        number=number,
        native=native,
        count=len(rows),
        code="".join(rows),
        constants=", ".join(f"{{[0 ... LANES - 1] = {each:#x}}}" for each in kernel.constants()),
        variables=", ".join(map(_area, variables)),
        parameters=_area(native.parameters),
        required=_listed(native.required_block),
        lines="".join(_lines(kernel, len(rows))),
    )


def _lines(kernel: PtxKernel, count: int) -> Iterator[str]:
    """Only where the line changes."""
    latest = None
    for pc in range(count):
        if latest != (latest := kernel.place_of(pc)[0]):
            yield f"    [{pc}] = {string(latest)},\n"


def _area(area: NativeArea) -> str:
    return f"{{{area.start:#x}, {area.size}, {area.allowed}, .name = {string(area.name.decode())}, {area.space}}}"


def _listed(numbers: Sequence[int]) -> str:
    return ", ".join("-1" if each == 0xFFFFFFFF else str(each) for each in numbers)
