"""Comparisons and selections."""

from stridefuzz.backends.ptx.instructions.form import Effect, Form, Misfit, Part, assign, defines, lanewise
from stridefuzz.backends.ptx.instructions.types import BITS, FLOATS, HALVES, INTEGERS, Type

_ORDERED = {"eq": "a == b", "ne": "a < b || a > b", "lt": "a < b", "le": "a <= b", "gt": "a > b", "ge": "a >= b"}
_UNSIGNED = {"lo": "a < b", "ls": "a <= b", "hi": "a > b", "hs": "a >= b"}
_UNORDERED = {
    **{f"{name}u": f"{test} || a != a || b != b" for name, test in _ORDERED.items()},
    "num": "a == a && b == b",
    "nan": "a != a || b != b",
}
_JOINS = {"and": "&", "or": "|", "xor": "^"}
_PLAIN = (*BITS, *INTEGERS, "f32", "f64")
_CLASSES = {
    "finite": "isfinite(a)",
    "infinite": "isinf(a)",
    "number": "a == a",
    "notanumber": "a != a",
    "normal": "isnormal(a) || a == 0",
    "subnormal": "fpclassify(a) == FP_SUBNORMAL",
}


def _compare(form: Form, type: Type) -> tuple[Part, list[str], str]:
    """The target, the test of each element, and what follows a test to join it with a further predicate."""
    tests = _ORDERED | (_UNORDERED if type.is_float else {} if type.is_signed else _UNSIGNED)
    test, join, flushes = tests[form.need(*tests)], form.take(*_JOINS), type.is_float and form.take("ftz")
    target, left, right, *further = form.operands(4 if join else 3)
    results = []
    for element in range(type.count):
        values = (type.value(each.word, element) for each in (left, right))
        a, b = (f"flush({value}, {type.exponent})" if flushes else value for value in values)
        results.append(f"({{ {type.c} a = {a}, b = {b}; {test}; }})")
    return target, results, f" {_JOINS[join]} ({further[0].word} & 1)" if join else ""


@defines("setp")
def _set_predicate(form: Form) -> Effect:
    type = form.type((*_PLAIN, *HALVES))
    target, tests, joined = _compare(form, type)
    targets = target.words(type.count, 2)
    tests = [*tests, f"!{tests[0]}"][: len(targets)]
    return Effect(lanewise(assign(targets, [test + joined for test in tests])), compared=type.size)


@defines("set")
def _set(form: Form) -> Effect:
    result, type = form.type(("u16", "s16", "u32", "s32", "f32", *HALVES)), form.type((*_PLAIN, *FLOATS))
    if result.is_float and result.count != type.count:
        raise Misfit
    target, tests, joined = _compare(form, type)
    bits = result.size * 8 // type.count
    true = result.bits_of("1.0") if result.is_float else f"ones({bits})"
    parts = (f"(u64)({test}{joined} ? {true} : 0) << {bits * at}" for at, test in enumerate(tests))
    return Effect(lanewise(f"{target.word} = {' | '.join(parts)};"))


@defines("selp")
def _select(form: Form) -> Effect:
    form.type(_PLAIN)
    target, one, other, predicate = (each.word for each in form.operands(4))
    return Effect(lanewise(f"u64 a = {one}, b = {other}; {target} = {predicate} & 1 ? a : b;"))


@defines("slct")
def _select_by_sign(form: Form) -> Effect:
    form.type(_PLAIN)
    target, one, other, chooser = (each.word for each in form.operands(4))
    value = form.type(("s32", "f32")).value(chooser)
    return Effect(lanewise(f"{target} = {f'flush({value}, 8)' if form.take('ftz') else value} >= 0 ? {one} : {other};"))


@defines("testp")
def _test_class(form: Form) -> Effect:
    type, (target, operand) = form.type(("f32", "f64")), form.operands(2)
    test = _CLASSES[form.need(*_CLASSES)]
    return Effect(lanewise(f"{type.c} a = {type.value(operand.word)}; {target.word} = !!({test});"))
