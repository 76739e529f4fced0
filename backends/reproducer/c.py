"""Standalone C programs that run one call in guarded memory and compare every byte."""

import math
import textwrap
from pathlib import Path

from stridefuzz.backends.memory.layout import block_of, link_targets
from stridefuzz.backends.reproducer.leniency import right_returns, spans_of
from stridefuzz.oracles.case.buffer import Buffer, Placement
from stridefuzz.oracles.case.exchange import Expectation, Returned
from stridefuzz.oracles.case.holes import pieces
from stridefuzz.oracles.case.model import Case


def comment(text: str) -> str:
    """`text` as C comment lines. Nothing in it can end the comment."""
    return "/*\n" + textwrap.indent(text.replace("*/", "* /").replace("\\", "/"), " * ", lambda _: True) + "\n */"


def byte_array(name: str, content: bytes) -> str:
    rows = (content[at : at + 16].hex(" ").replace(" ", ", 0x") for at in range(0, len(content), 16))
    body = "".join(f"    0x{row},\n" for row in rows) or "    0 /* empty */\n"
    return f"static const unsigned char {name}[] = {{\n{body}}};"


def double(value: float) -> str:
    if math.isfinite(value):
        return repr(float(value))
    return '__builtin_nan("")' if math.isnan(value) else "-__builtin_inf()" if value < 0 else "__builtin_inf()"


def c_program(case: Case, expectation: Expectation, heading: str, declarations: str, call: str) -> str:
    """A program that exits 1 on a bug.

    `call` sees each buffer as `unsigned char *NAME_at`. If a value is expected, it declares that as `returned`.
    """
    if expectation.returned:
        call += f"\n{_check_returned(expectation.returned)}"
    if case.may_refuse:
        call = f"may_refuse = 1;\nif (!sigsetjmp(refusal, 1)) {{\n{textwrap.indent(call, '    ')}\n}}\nmay_refuse = 0;"
    body = [
        *(f"unsigned char *{buffer.name}_at = place(&{buffer.name}_buffer);" for buffer in case.buffers),
        *pointing(case, "{}_at"),
        "watch_signals();",
        call,
        *(f"compare(&{buffer.name}_buffer);" for buffer in case.buffers),
        'puts(failed ? "FAILED" : "passed");',
        "return failed;",
    ]
    parts = [
        comment(f"{heading}\n\n{case.describe()}"),
        Path(__file__).with_name("harness.c").read_text().rstrip(),
        declarations,
        *(_buffer(case, expectation, *placed) for placed in case.placed()),
        "int main(void)\n{\n" + textwrap.indent("\n".join(body), "    ") + "\n}\n",
    ]
    return "\n\n".join(parts)


def pointing(case: Case, start: str) -> list[str]:
    """Statements that fill in the tables of pointers. `start` makes a buffer's address of its name."""
    return [
        f"point(&{buffer.name}_buffer, {at}, {start.format(name)} + {offset});"
        for buffer in case.buffers
        for at, name, offset in link_targets(case, buffer.name)
    ]


def _buffer(case: Case, expectation: Expectation, buffer: Buffer, placement: Placement) -> str:
    name, image, before = buffer.name, expectation.images[buffer.name], expectation.initial[buffer.name]
    block = block_of(buffer, len(before), placement)
    lines, after = [byte_array(f"{name}_before", before)], f"{name}_before"
    if image.expected != before:
        lines.append(byte_array(after := f"{name}_after", image.expected))
    fields = [
        f'"{name}", .bits = {image.dtype.bits}, .size = {block.size}, .start = {block.start}, .length = {len(before)}',
        f".before = {name}_before, .after = {after}",
    ]
    if buffer.holes:
        rows = "".join(
            f"    {{{stored}, {at}, {length}}},\n" for stored, at, length in pieces(buffer.holes, block.size)
        )
        lines.append(f"static const struct piece {name}_pieces[] = {{\n{rows}    {{0}},\n}};")
        fields.append(f".pieces = {name}_pieces")
    if image.tolerance is not None:
        lines.append(f"/* Any NaN will do for a NaN, and a number has {image.tolerance}. */")
    for field, spans in spans_of(case, image).items():
        rows = "".join(f"    {{{start}, {stop}, {low:#x}, {high:#x}}},\n" for start, stop, low, high in spans)
        lines.append(f"static const struct span {name}_{field}[] = {{\n{rows}    {{0}},\n}};")
        fields.append(f".{field} = {name}_{field}")
    rows = "".join(f"    {field},\n" for field in fields)
    return "\n".join([*lines, f"static struct buffer {name}_buffer = {{\n{rows}}};"])


def _check_returned(returned: Returned) -> str:
    value, dtype, lines = returned.value, returned.dtype, []
    if dtype:
        bits = "DOUBLE_BITS(returned)" if dtype.is_float else f"(__int128)returned & {(1 << dtype.bits) - 1:#x}"
        lines.append(f"uint64_t returned_bits = {bits};")
        ranges = right_returns(returned, dtype)
        is_right = " || ".join(f"(returned_bits >= {low:#x} && returned_bits <= {high:#x})" for low, high in ranges)
    elif isinstance(value, int):
        is_right = f"EQUALS(returned, {value:d}.0L)"
    else:
        is_right = "returned != returned" if math.isnan(value) else f"EQUALS(returned, {double(value)})"
    complaint = f'printf("the kernel returned %.20Lg, expected {value}\\n", (long double)returned), failed = 1;'
    return "\n".join([*lines, f"if (!({is_right}))", f"    {complaint}"])
