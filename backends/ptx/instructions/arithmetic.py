"""Arithmetic and logic. Expressions have the operands as `a`, `b`, `c` and `d`, and the width of the type as BITS."""

from collections.abc import Collection, Sequence

from stridefuzz.backends.ptx.instructions.form import Effect, Form, Misfit, defines, each_lane, lanewise
from stridefuzz.backends.ptx.instructions.types import BITS, FLOATS, HALVES, INTEGERS, ROUNDINGS, TYPES, Type, directed

_LOGIC, _PAIRS, _WORDS = ("pred", *BITS), ("u16x2", "s16x2"), ("u32", "u64", "s32", "s64")
#: The types, the number of inputs, and the result.
_INTEGER = {
    "add": ((*INTEGERS, *_PAIRS), 2, "a + b"),
    "sub": (INTEGERS, 2, "a - b"),
    "min": ((*INTEGERS, *_PAIRS), 2, "MIN(a, b)"),
    "max": ((*INTEGERS, *_PAIRS), 2, "MAX(a, b)"),
    "abs": (INTEGERS, 1, "a < 0 ? -a : a"),
    "neg": (INTEGERS, 1, "-a"),
    "sad": (INTEGERS, 3, "c + (a < b ? b - a : a - b)"),
    # What comes of a zero divisor is up to the card. The host must not trap, as it also would on the least / -1.
    "div": (INTEGERS, 2, "!b ? -1 : b < 0 && b == -1 ? -a : a / b"),
    "rem": (INTEGERS, 2, "!b ? -1 : b < 0 && b == -1 ? 0 : a % b"),
    "and": (_LOGIC, 2, "a & b"),
    "or": (_LOGIC, 2, "a | b"),
    "xor": (_LOGIC, 2, "a ^ b"),
    "not": (_LOGIC, 1, "~a"),
    "cnot": (BITS, 1, "!a"),
    "popc": (BITS, 1, "__builtin_popcountll(a)"),
    "clz": (BITS, 1, "BITS - 1 - top_bit(a)"),
    "brev": (BITS, 1, "reverse_bits(a, BITS)"),
    "bfe": (_WORDS, 3, "extract_field(a, b, c, BITS, IS_SIGNED)"),
    "bfi": (BITS, 4, "insert_field(a, b, c, d)"),
    "lop3": (("b32",), 4, "apply_truth_table(a, b, c, d)"),
}
#: The same, and the modifiers of which it must have one.
_FLOAT = {
    "add": (FLOATS, 2, "a + b", ()),
    "sub": (FLOATS, 2, "a - b", ()),
    "mul": (FLOATS, 2, "a * b", ()),
    "fma": (FLOATS, 3, "FMA(a, b, c)", tuple(ROUNDINGS)),
    "mad": (("f32", "f64"), 3, "FMA(a, b, c)", tuple(ROUNDINGS)),
    "div": (("f32", "f64"), 2, "a / b", (*ROUNDINGS, "approx", "full")),
    "rcp": (("f32", "f64"), 1, "1 / a", (*ROUNDINGS, "approx")),
    "sqrt": (("f32", "f64"), 1, "sqrt(a)", (*ROUNDINGS, "approx")),
    "rsqrt": (("f32", "f64"), 1, "1 / sqrt(a)", ("approx",)),
    "ex2": (("f32", *HALVES), 1, "exp2(a)", ("approx",)),
    "lg2": (("f32",), 1, "log2(a)", ("approx",)),
    "sin": (("f32",), 1, "sin(a)", ("approx",)),
    "cos": (("f32",), 1, "cos(a)", ("approx",)),
    "tanh": (("f32", *HALVES), 1, "tanh(a)", ("approx",)),
    "min": (FLOATS, 2, "lesser(a, b)", ()),
    "max": (FLOATS, 2, "greater(a, b)", ()),
    "abs": (FLOATS, 1, "fabs(a)", ()),
    "neg": (FLOATS, 1, "-a", ()),
    "copysign": (("f32", "f64"), 2, "copysign(b, a)", ()),
}
# In double, a sum of narrow floats could be rounded onto a tie.
_NARROW = {"add": "odd_sum(a, b)", "sub": "odd_sum(a, -b)", "fma": "odd_sum(a * b, c)"}


def _integer(form: Form, inputs: Sequence[Type], expression: str, result: Type | None = None) -> Effect:
    """The result has the type of the first input, unless one is given."""
    (target, *operands), type = form.operands(1 + len(inputs)), inputs[0]
    expression = expression.replace("BITS", str(type.bits)).replace("IS_SIGNED", f"{type.is_signed:d}")
    elements = []
    for element in range(type.count):
        named = zip("abcd", inputs, operands, strict=False)
        values = "".join(f"{own.c} {name} = {own.value(operand.word, element)}; " for name, own, operand in named)
        elements.append(f"({{ {values}{(result or type).bits_of(expression)}; }})")
    return Effect(lanewise(f"{target.word} = {type.packed(elements)};"))


def _float(form: Form, name: str) -> Effect:
    allowed, count, expression, needed = _FLOAT[name]
    type, (target, *operands) = form.type(allowed), form.operands(1 + count)
    rounding = form.need(*needed) if needed else form.take(*ROUNDINGS) if name in ("add", "sub", "mul") else ""
    is_directed, flushes = rounding in ("rz", "rm", "rp"), form.take("ftz")
    if type.is_narrow and is_directed:
        raise Misfit
    expression = _NARROW.get(name, expression) if type.is_narrow else expression
    expression = expression.replace("FMA", "fmaf" if type.name == "f32" else "fma")
    if (name, rounding) == ("div", "approx"):
        expression = "fabs(b) > 0x1p126 ? a * copysign(0, b) : a / b"
    if name in ("min", "max") and form.take("xorsign") and form.need("abs"):
        expression = f"copysign({expression.replace('a, b', 'fabs(a), fabs(b)')}, copysign(1, a) * copysign(1, b))"
    if name in ("min", "max") and form.take("NaN"):
        expression = f"a != a || b != b ? NAN : {expression}"
    finish = "relu" if name == "fma" and form.take("relu") else "saturate" if form.take("sat") else ""
    qualified, elements = f"{'volatile ' * is_directed}{type.c}", []

    def flushed(value: str) -> str:
        return f"flush({value}, {type.exponent})" if flushes else value

    for element in range(type.count):
        named = zip("abc", operands, strict=False)
        code = "".join(f"{qualified} {name} = {flushed(type.value(each.word, element))}; " for name, each in named)
        computed = f"{qualified} r = {expression};"
        code += directed(rounding, computed) if is_directed else computed
        elements.append(f"({{ {code} {type.bits_of(flushed(f'{finish}(r)'))}; }})")
    loop = each_lane if is_directed or type.is_narrow else lanewise
    return Effect(loop(f"{target.word} = {type.packed(elements)};"), is_approximate=rounding in ("approx", "full"))


def _has(form: Form, types: Collection[str]) -> bool:
    return any(modifier in types for modifier in form.modifiers)


@defines(*{*_INTEGER, *_FLOAT})
def _plain(form: Form) -> Effect:
    name = form.name
    if name in _FLOAT and _has(form, FLOATS):
        return _float(form, name)
    if name in ("mul", "mad"):
        return _product(form)
    if name not in _INTEGER:
        raise Misfit
    if name in ("add", "sub") and "cc" in form.modifiers:
        return _with_carry(form)
    allowed, count, expression = _INTEGER[name]
    type = form.type(allowed)
    if name in ("add", "sub") and type.name == "s32" and form.take("sat"):
        expression = f"MAX(MIN((s64){expression}, INT32_MAX), INT32_MIN)"
    if name in ("min", "max") and type.is_signed and form.take("relu"):
        expression = f"MAX({expression}, 0)"
    return _integer(form, [type] * count, expression)


def _doubled(type: Type) -> str:
    return f"({type.c[0]}{2 * type.bits})"


def _product(form: Form) -> Effect:
    if "cc" in form.modifiers:
        return _with_carry(form)
    type, part = form.type(INTEGERS), form.need("lo", "hi", "wide")
    if part == "wide" and type.bits == 64:
        raise Misfit
    result = TYPES[f"{type.name[0]}{2 * type.bits}"] if part == "wide" else type
    product = {"lo": "a * b", "wide": f"{_doubled(type)}a * b", "hi": f"({_doubled(type)}a * b >> BITS)"}[part]
    if form.name == "mul":
        return _integer(form, [type] * 2, product, result)
    return _integer(form, [type, type, result], f"{product} + c", result)


@defines("addc", "subc", "madc")
def _with_carry(form: Form) -> Effect:
    """The flag holds the carry of an addition. A subtraction adds the complement, so no borrow sets it."""
    type, name = form.type(_WORDS), form.name[:3]
    target, *operands = form.operands(4 if name == "mad" else 3)
    a, b, *c = (type.value(operand.word) for operand in operands)
    unsigned = f"(u128)(u{type.bits})"
    if name == "mad":
        a, b = f"({_doubled(type)}{a} * {b} >> {type.bits * (form.need('lo', 'hi') == 'hi')})", c[0]
    carried = "(warp->carry >> lane & 1)" if form.name != name else f"{name == 'sub':d}"
    code = (
        f"u128 sum = {unsigned}{a} + {unsigned}{'~' * (name == 'sub')}{b} + {carried}; {target.word} = {unsigned}sum;"
    )
    if form.take("cc"):
        code += f" warp->carry = (warp->carry & ~(1u << lane)) | (u32)(sum >> {type.bits}) << lane;"
    return Effect(each_lane(code))


@defines("mul24", "mad24")
def _product_of_24_bits(form: Form) -> Effect:
    type, adds = form.type(("u32", "s32")), form.name == "mad24"
    a, b = (f"(s64)extract_field({name}, 0, 24, 32, IS_SIGNED)" for name in "ab")
    return _integer(form, [type] * (2 + adds), f"({a} * {b} >> {16 * (form.need('lo', 'hi') == 'hi')})" + " + c" * adds)


@defines("dp4a", "dp2a")
def _dot_product(form: Form) -> Effect:
    left, right = form.type(("u32", "s32")), form.type(("u32", "s32"))
    bits, first = (8, 0) if form.name == "dp4a" else (16, 2 * (form.need("lo", "hi") == "hi"))
    terms = (
        f"({left.c[0]}{bits})(a >> {bits * at}) * ({right.c[0]}8)(b >> {8 * (first + at)})" for at in range(32 // bits)
    )
    return _integer(form, [left, right, left], f"c + {' + '.join(terms)}")


@defines("shl", "shr")
def _shift(form: Form) -> Effect:
    type = form.type((*BITS, *INTEGERS))
    operator = "<<" if form.name == "shl" else ">>"
    beyond = "a >> (BITS - 1)" if type.is_signed and form.name == "shr" else "0"
    return _integer(form, [type, TYPES["u32"]], f"b < BITS ? a {operator} b : {beyond}")


@defines("shf")
def _funnel_shift(form: Form) -> Effect:
    amount = "c % 32" if form.need("wrap", "clamp") == "wrap" else "MIN(c, 32)"
    shifted = f"<< {amount} >> 32" if form.need("l", "r") == "l" else f">> {amount}"
    return _integer(form, [form.type(("b32",))] * 3, f"((u64)b << 32 | a) {shifted}")


@defines("bfind")
def _find_top_bit(form: Form) -> Effect:
    position = "top_bit(a < 0 ? ~a : a)"
    if form.take("shiftamt"):
        position = f"{position} < 0 ? -1 : BITS - 1 - {position}"
    return _integer(form, [form.type(_WORDS)], position, TYPES["u32"])


@defines("bmsk")
def _bit_mask(form: Form) -> Effect:
    mask = "ones(b % 32) << a % 32" if form.need("wrap", "clamp") == "wrap" else "a < 32 ? ones(MIN(b, 32)) << a : 0"
    return _integer(form, [form.type(("b32",))] * 2, mask)


@defines("szext")
def _extend(form: Form) -> Effect:
    length = "b % 32" if form.need("wrap", "clamp") == "wrap" else "MIN(b, 32)"
    return _integer(form, [form.type(("u32", "s32")), TYPES["u32"]], f"extract_field(a, 0, {length}, 32, IS_SIGNED)")


@defines("prmt")
def _permute(form: Form) -> Effect:
    return _integer(form, [form.type(("b32",))] * 3, "permute_bytes((u64)b << 32 | a, c)")
