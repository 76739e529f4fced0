"""Standalone C programs that run one call in guarded memory and compare every byte."""

import math
import textwrap
from pathlib import Path

import ml_dtypes
import numpy as np

from stridefuzz.oracles.case.dtypes import DType
from stridefuzz.oracles.case.exchange import Expectation, Image, Tolerance
from stridefuzz.oracles.case.model import Case

_CLOSE = """\
static void check_close(const char *name, long element, double got, double want, double bound)
{
    if (got == want || (got != got && want != want) || (got - want <= bound && want - got <= bound))
        return;
    printf("%s: element %ld is %.17g, expected %.17g within %g\\n", name, element, got, want, bound);
    failed = 1;
}"""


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
    return '__builtin_nan("")' if math.isnan(value) else f"{'-' * (value < 0)}__builtin_inf()"


def close_enough(name: str, element: int, got: str, want: float, dtype: DType | None, tolerance: Tolerance) -> str:
    """The statement that holds the expression `got` to `want`."""
    bound = 0.0
    if math.isfinite(want):
        step = 1.0
        if dtype and dtype.is_float:
            limits = ml_dtypes.finfo(dtype.numpy)
            step = math.ldexp(float(limits.eps), math.frexp(max(abs(want), float(limits.tiny)))[1] - 1)
        bound = max(tolerance.atol + tolerance.rtol * abs(want), tolerance.ulps * step)
    return f'check_close("{name}", {element}, {got}, {double(want)}, {double(bound)});'


def c_program(case: Case, expectation: Expectation, heading: str, declarations: str, call: str) -> str:
    """A program whose `call` sees each buffer as `unsigned char *NAME_at`. It exits 1 on a bug."""
    arrays, places, checks = [], [], []
    for slot, (buffer, placement) in enumerate(case.placed()):
        name, image, before = buffer.name, expectation.images[buffer.name], expectation.initial[buffer.name]
        arrays.append(byte_array(f"{name}_before", before))
        after, exact = f"{name}_before", "0"
        if image.expected != before:
            after = f"{name}_after"
            arrays.append(byte_array(after, image.expected))
        by_value = _compared_by_value(image)
        if by_value.size or image.unjudged is not None:
            exact = f"{name}_exact"
            arrays.append(byte_array(exact, _exact_bits(image, by_value)))
        offset = -1 if placement == "end" else placement
        places.append(
            f"unsigned char *{name}_at = place({slot}, {name}_before, {len(before)}, {offset}, {buffer.align});"
        )
        checks.append(f'compare({slot}, "{name}", {name}_at, {after}, {exact}, {len(before)});')
        if by_value.size:
            arrays.append(_value_function(name, image.dtype))
            for element, want in zip(by_value.tolist(), _values(image)[by_value].tolist(), strict=True):
                got = f"{name}_value({name}_at, {element})"
                checks.append(close_enough(name, element, got, want, image.dtype, image.tolerance or Tolerance()))
    body = "\n".join([*places, call, *checks, 'puts(failed ? "FAILED" : "passed");', "return failed;"])
    harness = [Path(__file__).with_name("harness.c").read_text().rstrip(), *[_CLOSE] * ("check_close(" in body)]
    main = f"int main(void)\n{{\n{textwrap.indent(body, '    ')}\n}}\n"
    return "\n\n".join([comment(f"{heading}\n\n{case.describe()}"), *harness, declarations, *arrays, main])


def _values(image: Image) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return image.dtype.unpack(image.expected).view(image.dtype.numpy).astype(np.float64)


def _compared_by_value(image: Image) -> np.ndarray:
    elements = np.zeros(0, np.intp) if image.any_nan is None else np.flatnonzero(image.any_nan)
    if image.tolerance is not None:
        elements = image.output_offsets().ravel()
    if image.unjudged is not None:
        elements = elements[~image.unjudged[elements]]
    return elements[np.isnan(_values(image)[elements])] if image.tolerance == Tolerance() else elements


def _exact_bits(image: Image, by_value: np.ndarray) -> bytes:
    bits = np.full_like(image.dtype.unpack(image.expected), (1 << image.dtype.bits) - 1)
    bits[by_value] = 0
    if image.unjudged is not None:
        bits[image.unjudged] = 0
    return image.dtype.pack(bits)


def _value_function(name: str, dtype: DType) -> str:
    if dtype.bits <= 8:
        values = np.arange(1 << dtype.bits, dtype=np.uint8).view(dtype.numpy).astype(np.float64)
        table = textwrap.fill(", ".join(map(double, values)), 100, initial_indent=" " * 8, subsequent_indent=" " * 8)
        pattern = "at[i]" if dtype.bits == 8 else "at[i / 2] >> i % 2 * 4 & 15"
        body = f"static const double values[] = {{\n{table}}};\n    return values[{pattern}];"
    elif dtype.name == "bf16":
        body = "return (union { uint32_t bits; float value; }){(uint32_t)((const uint16_t *)at)[i] << 16}.value;"
    elif dtype.name == "f16":
        body = (
            "int bits = ((const uint16_t *)at)[i], exponent = bits >> 10 & 31, fraction = bits & 1023;\n"
            "    double size = exponent ? (1024.0 + fraction) * (1u << exponent) / (1 << 25) : fraction / 16777216.0;\n"
            '    if (exponent == 31)\n        size = fraction ? __builtin_nan("") : __builtin_inf();\n'
            "    return bits >> 15 ? -size : size;"
        )
    else:
        element = {"f32": "float", "f64": "double"}.get(dtype.name, f"{dtype.numpy.name}_t")
        body = f"return ((const {element} *)at)[i];"
    return f"static double {name}_value(const unsigned char *at, long i)\n{{\n    {body}\n}}"
