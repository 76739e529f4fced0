"""Standalone C programs that run one call in guarded memory and compare every byte."""

import math
import os
import textwrap
from collections.abc import Callable
from pathlib import Path

import numpy as np

from stridefuzz.backends.memory.layout import block_of, link_targets
from stridefuzz.backends.reproducer.data import MOST_PLAIN, as_differences, file_for, shortest_steps
from stridefuzz.backends.reproducer.leniency import Span, right_returns, spans_of
from stridefuzz.oracles.case.buffer import Buffer, Placement
from stridefuzz.oracles.case.exchange import Expectation, Returned
from stridefuzz.oracles.case.holes import pieces
from stridefuzz.oracles.case.model import Case

_MOST_SPANS, _SECONDS = 16, 60


def comment(text: str) -> str:
    """`text` as C comment lines. Nothing in it can end the comment."""
    safe = text.replace("*/", "* /").replace("\\", "/")
    return "/*\n" + textwrap.indent(safe, " * ", lambda _: True) + "\n */" if "\n" in safe else f"/* {safe} */"


def string(text: str) -> str:
    """`text` as a C literal."""
    escaped = (f"\\{byte:03o}" if byte in b'"\\?' or not 32 <= byte < 127 else chr(byte) for byte in os.fsencode(text))
    return f'"{"".join(escaped)}"'


class Arrays:
    """Defines arrays inside a function, and keeps the files that long ones are read from."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}

    def of_bytes(self, name: str, content: bytes, width: int = 1) -> str:
        """`width` is that of an element."""
        if len(content) > MOST_PLAIN:
            return f"static unsigned char {name}[{len(content)}];\n{self._filling(name, content, width)}"
        rows = (content[at : at + 16].hex(" ").replace(" ", ", 0x") for at in range(0, len(content), 16))
        body = "".join(f"    0x{row},\n" for row in rows) or "    0 /* empty */\n"
        return f"static unsigned char {name}[] = {{\n{body}}};"

    def of_spans(self, name: str, spans: list[Span]) -> str:
        if len(spans) > _MOST_SPANS:
            filling = self._filling(name, as_differences(spans).tobytes())
            return f"static struct span {name}[{len(spans) + 1}];\n{filling}\nadd_up({name});"
        rows = "".join(f"    {{{start}, {stop}, {low:#x}, {high:#x}}},\n" for start, stop, low, high in spans)
        return f"static const struct span {name}[] = {{\n{rows}    {{0}},\n}};"

    def _filling(self, name: str, content: bytes, width: int = 1) -> str:
        steps, are_differences = shortest_steps(np.frombuffer(content, f"u{width}"), 1)
        if steps is None:
            self.files[file := file_for(name, content)] = content
            return f'load({name}, {len(content)}, "{file}");'
        rows, adding = [], f"\naccumulate({name}, {len(content)}, {width});" * are_differences
        for literal, back, count in steps:
            digits = '"\n     "'.join(textwrap.wrap(literal.hex(), 96))
            rows.append(f'    {{"{digits}", {back}, {count}}},\n')
        return f"unfold({name}, (struct step[]){{\n{''.join(rows)}    {{0}},\n}});{adding}"


#: Gives the statements that call the kernel, or none for an earlier call that cannot matter. They see each buffer as
#: `unsigned char *NAME_at`. If a value is expected, they declare that as `returned`.
Calling = Callable[[Case, Expectation, Arrays], str]


def double(value: float) -> str:
    if math.isfinite(value):
        return repr(float(value))
    return '__builtin_nan("")' if math.isnan(value) else "-__builtin_inf()" if value < 0 else "__builtin_inf()"


def c_program(
    case: Case, expectation: Expectation, heading: str, declarations: str, calling: Calling
) -> dict[str, str | bytes]:
    """`repro.c`, which exits 1 on a bug, and the files of its data."""
    arrays, functions, calls = Arrays(), [], []
    for number, (earlier, its) in enumerate(zip(case.earlier, expectation.earlier, strict=False), 1):
        name = f"earlier_call_{number}" if earlier.case else "call_and_compare"
        if earlier.case and its:
            if not (call := calling(earlier.case, its, arrays)):
                continue
            functions.append(_function(f"static void {name}(void)", _placed_call(earlier.case, its, call, arrays)))
        calls.append(f"for (long i = 0; i < {earlier.times} && !failed; i++)\n    {name}();")
    call = calling(case, expectation, arrays)
    if expectation.returned:
        call += f"\n{_check_returned(expectation.returned)}"
    comparisons = (f"compare(&{buffer.name}_buffer);" for buffer in case.buffers)
    body = [*_placed_call(case, expectation, call, arrays), *comparisons]
    last = "if (!failed)\n    call_and_compare();" if calls else "call_and_compare();"
    parts = [
        comment(f"{heading}\n\n{case.describe()}"),
        Path(__file__).with_name("harness.c").read_text().rstrip(),
        declarations,
        *functions,
        _function("static void call_and_compare(void)", body),
        _function("int main(void)", [*calls, last, 'puts(failed ? "FAILED" : "passed");', "return failed;"]),
    ]
    return {"repro.c": "\n\n".join(parts) + "\n", **arrays.files}


def _function(head: str, statements: list[str]) -> str:
    return f"{head}\n{{\n" + textwrap.indent("\n".join(statements), "    ") + "\n}"


def _placed_call(case: Case, expectation: Expectation, call: str, arrays: Arrays) -> list[str]:
    if case.may_refuse:
        call = textwrap.indent(call, "    ")
        call = f"may_refuse = 1, refused = 0;\nif (!sigsetjmp(refusal, 1)) {{\n{call}\n}}\nmay_refuse = 0;"
    return [
        *(_buffer(case, expectation, *placed, arrays) + "\n" for placed in case.placed()),
        *(f"unsigned char *{buffer.name}_at = place(&{buffer.name}_buffer);" for buffer in case.buffers),
        *pointing(case, "{}_at"),
        f"watch_signals({expectation.limits[1] if expectation.limits else _SECONDS});",
        call,
    ]


def pointing(case: Case, start: str) -> list[str]:
    """Statements that fill in the tables of pointers. `start` makes a buffer's address of its name."""
    return [
        f"point(&{buffer.name}_buffer, {at}, {start.format(name)} + {offset});"
        for buffer in case.buffers
        for at, name, offset in link_targets(case, buffer.name)
    ]


def _buffer(case: Case, expectation: Expectation, buffer: Buffer, placement: Placement, arrays: Arrays) -> str:
    name, image, before = buffer.name, expectation.images[buffer.name], expectation.initial[buffer.name]
    block = block_of(buffer, len(before), placement)
    width = image.dtype.pattern.itemsize
    lines, after = [arrays.of_bytes(f"{name}_before", before, width)], f"{name}_before"
    if image.expected != before:
        lines.append(arrays.of_bytes(after := f"{name}_after", image.expected, width))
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
        lines.append(arrays.of_spans(f"{name}_{field}", spans))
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
