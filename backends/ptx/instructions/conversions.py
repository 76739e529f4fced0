"""Conversions between types."""

from stridefuzz.backends.ptx.instructions.form import Effect, Form, Misfit, defines, each_lane, lanewise
from stridefuzz.backends.ptx.instructions.types import FLOATS, INTEGERS, ROUNDINGS, Type, directed

_TO_WHOLE = {"rni": "nearbyint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}
_SOURCES = (*INTEGERS, "u8", "s8", *FLOATS, "e4m3x2", "e5m2x2")


def _limits(type: Type) -> tuple[str, str]:
    most = f"(s128)ones({type.bits - type.is_signed})"
    return f"(-{most} - 1)" if type.is_signed else "0", most


def _clamped(value: str, type: Type) -> str:
    least, most = _limits(type)
    return f"MAX(MIN((s128){value}, {most}), {least})"


@defines("cvt")
def _convert(form: Form) -> Effect:
    if form.take("pack"):
        return _pack(form)
    result, source = form.type((*_SOURCES, "tf32")), form.type(_SOURCES)
    if result.is_float:
        return _to_float(form, result, source)
    target, operand = form.operands(2)
    if source.count > 1:
        raise Misfit
    value = source.value(operand.word)
    if not source.is_float:
        return Effect(
            lanewise(f"{target.word} = ({result.c}){_clamped(value, result) if form.take('sat') else value};")
        )
    form.take("sat")
    value = f"flush({value}, {source.exponent})" if form.take("ftz") and source.name == "f32" else value
    least, most = _limits(result)
    of_nan = f"(u64)1 << {result.bits - 1}" if 64 in (source.bits, result.bits) else "0"
    whole = f"x != x ? {of_nan} : x <= (f64){least} ? {least} : x >= (f64){most} ? {most} : ({result.c})x"
    return Effect(
        each_lane(f"f64 x = {_TO_WHOLE[form.need(*_TO_WHOLE)]}({value}); {target.word} = ({result.c})({whole});")
    )


def _to_float(form: Form, result: Type, source: Type) -> Effect:
    if source.count > result.count or (not source.is_float and result.count > 1):
        raise Misfit
    target, *operands = form.operands(1 + result.count // source.count)
    # Of two operands, the first makes the upper half.
    values = [source.value(each.word, element) for each in reversed(operands) for element in range(source.count)]
    roundings = ROUNDINGS | ({"rna": "TIES_AWAY"} if result.name == "tf32" else {})
    rounding, to_whole, flushes = form.take(*roundings) or "rn", form.take(*_TO_WHOLE), form.take("ftz")
    finish = "relu" if form.take("relu") else "saturate" if form.take("sat") else ""
    is_finite = bool(form.need("satfinite") if result.bits == 8 else result.is_narrow and form.take("satfinite"))
    if result.name == "f64" and not source.is_float and rounding != "rn" and not finish:
        converted = directed(rounding, f"volatile {source.c} a = {values[0]}; volatile f64 r = a;")
        return Effect(each_lane(f"{converted} {target.word} = f64_bits(r);"))
    elements = []
    for value in values:
        if not source.is_float and source.bits == 64 and result.name != "f64":
            value = f"odd_integer({value})"
        if flushes and source.name == "f32":
            value = f"flush({value}, 8)"
        value = f"{finish}({_TO_WHOLE.get(to_whole, '')}({value}))"
        bits = result.bits_of(value, roundings[rounding], is_finite=is_finite)
        elements.append(f"f32_bits(flush(as_f32({bits}), 8))" if flushes and result.name == "f32" else bits)
    loop = each_lane if result.is_narrow or source.is_narrow else lanewise
    return Effect(loop(f"{target.word} = {result.packed(elements)};"))


def _pack(form: Form) -> Effect:
    form.need("sat")
    element, source = form.type(("u16", "s16", "u8", "s8", "u4", "s4")), form.type(("s32",))
    has_rest = element.bits < 16 and bool(form.type(("b32",)))
    target, high, low, *rest = form.operands(3 + has_rest)
    parts = [f"({_clamped(source.value(each.word), element)} & ones({element.bits}))" for each in (low, high)]
    return Effect(lanewise(f"{target.word} = (u32)({element.packed([*parts, *(each.word for each in rest)])});"))
