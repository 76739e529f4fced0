"""Loads, stores, atomics and fences.

Memory is sequentially consistent here, so a fence does nothing, and any strong write that a strong read sees orders
the two threads.
"""

from stridefuzz.backends.ptx.instructions.form import Effect, Form, Misfit, defines, each_lane, lanewise
from stridefuzz.backends.ptx.instructions.types import BITS, BYTES, FLOATS, INTEGERS, Type
from stridefuzz.backends.ptx.routine import Role

_MOVED = (*BYTES, *BITS, *INTEGERS, "f32", "f64")
_SCOPES = ("cta", "cluster", "gpu", "sys")
_WORDS = ("u32", "s32", "u64", "s64")
#: The types, and what `old` becomes with the operands `a` and `b`.
_UPDATES = {
    "add": ((*_WORDS, *FLOATS), "old + a"),
    "min": ((*_WORDS, *FLOATS[2:]), "MIN(old, a)"),
    "max": ((*_WORDS, *FLOATS[2:]), "MAX(old, a)"),
    "inc": (("u32",), "old >= a ? 0 : old + 1"),
    "dec": (("u32",), "!old || old > a ? a : old - 1"),
    "and": (BITS, "old & a"),
    "or": (BITS, "old | a"),
    "xor": (BITS, "old ^ a"),
    "exch": (BITS, "a"),
    "cas": (BITS, "old == a ? b : old"),
}
_FLOAT_UPDATES = {"add": "odd_sum(old, a)", "min": "lesser(old, a)", "max": "greater(old, a)"}


def _strong(form: Form, *manners: str) -> str:
    return " | ".join(["STRONG", *manners, *["BLOCK_SCOPE"] * (form.take(*_SCOPES) in ("cta", "cluster"))])


def _vector(form: Form) -> int:
    return int(form.take("v2", "v4", "v8")[1:] or 1)


def _addresses(address: str) -> str:
    return f"u64 addresses[LANES]; FOR_ALL_LANES(lane) addresses[lane] = {address};"


@defines("ld", "ldu")
def _load(form: Form) -> Effect:
    form.drop_cache_hints()
    type, count, space = form.type(_MOVED), _vector(form), form.space("global", "shared", "local", "const")
    (target, source), is_strong = form.operands(2), bool(form.take("volatile", "relaxed", "acquire"))
    form.take("nc")
    # `cv` fetches anew each time, which is how older code polls.
    is_strong |= form.take("ca", "cg", "cs", "lu", "cv") == "cv"
    form.take("weak")
    access = f"ACCESS({_strong(form, 'ACQUIRES') if is_strong else 0})"
    taken = " ".join(f"{word} = values[lane][{at}];" for at, word in enumerate(target.words(count)))
    code = (
        f"{type.storage} values[LANES][{count}]; {_addresses(source.address(space))}\n"
        f"ptx_load({access}, lanes, addresses, sizeof *values, values);\n{lanewise(taken)}"
    )
    return Effect(code, acquires=is_strong)


@defines("st")
def _store(form: Form) -> Effect:
    form.drop_cache_hints()
    type, count, space = form.type(_MOVED), _vector(form), form.space("global", "shared", "local")
    (target, source), is_strong = form.operands(2), form.take("volatile", "relaxed", "release")
    form.take("wb", "cg", "cs", "wt")
    form.take("weak")
    access = f"ACCESS({_strong(form, 'RELEASES') if is_strong else 0})"
    given = " ".join(f"values[lane][{at}] = {word};" for at, word in enumerate(source.words(count)))
    code = (
        f"u{type.bits} values[LANES][{count}]; {_addresses(target.address(space))} FOR_ALL_LANES(lane) {{ {given} }}\n"
        f"ptx_store({access}, lanes, addresses, sizeof *values, values);"
    )
    return Effect(code, writes=False)


@defines("atom", "red")
def _atomic(form: Form) -> Effect:
    form.drop_cache_hints()
    operation, count, space = form.need(*_UPDATES), _vector(form), form.space("global", "shared")
    type, has_result = form.type(_UPDATES[operation][0]), form.name == "atom"
    operands = form.operands(has_result + 2 + (operation == "cas"))
    address, *inputs = operands[has_result:]
    form.take("relaxed", "acquire", "release", "acq_rel")
    if type.is_narrow:
        form.need("noftz")
    # A thread that never looks at the old value learns nothing from it.
    acquires = has_result and operands[0].role is not Role.DROPPED
    manner = _strong(form, "UPDATE", "RELEASES", *["ACQUIRES"] * acquires)
    updates = [
        f"after[{at}] = {_updated(type, operation, space, f'before[{at}]', list(words))};"
        for at, words in enumerate(zip(*(each.words(count) for each in inputs), strict=True))
    ]
    results = [f"{word} = before[{at}];" for at, word in enumerate(operands[0].words(count))] if has_result else []
    code = (
        f"u{8 * type.size} before[{count}], after[{count}]; u64 address = {address.address(space)};\n"
        f"ptx_peek(access, lane, address, sizeof before, before); {' '.join(updates)}\n"
        f"ptx_write(access, lane, address, sizeof after, after); {' '.join(results)}"
    )
    return Effect(f"Access *access = ACCESS({manner}); {each_lane(code)}", has_result, acquires=acquires)


def _updated(type: Type, operation: str, space: str, old: str, inputs: list[str]) -> str:
    expression = _FLOAT_UPDATES[operation] if type.is_narrow else _UPDATES[operation][1]
    if type.name == "f32" and space != "shared":
        # The adders for global memory flush subnormals.
        expression = "address >> 60 ? old + a : flush((f32)flush(old, 8) + (f32)flush(a, 8), 8)"
    elements = []
    for element in range(type.count):
        named = zip(("old", "a", "b"), (old, *inputs), strict=False)
        values = "".join(f"{type.c} {name} = {type.value(word, element)}; " for name, word in named)
        elements.append(f"({{ {values}{type.bits_of(expression)}; }})")
    return type.packed(elements)


@defines("fence", "membar")
def _fence(form: Form) -> Effect:
    if form.take("proxy"):
        form.need("async", "alias", "tensormap::generic")
        form.space("global", "shared")
    form.take("mbarrier_init")
    form.take("sc", "acq_rel", "acquire", "release")
    form.take("gl", *_SCOPES)
    form.operands(0, 2)
    return Effect(";", writes=False)


@defines("prefetch", "prefetchu")
def _prefetch(form: Form) -> Effect:
    """A prefetch never faults."""
    form.drop_cache_hints()
    form.take("L1", "L2", "tensormap")
    form.operands(1)[0].address(form.space("global", "local", "const"))
    return Effect(";", writes=False)


@defines("createpolicy")
def _create_policy(form: Form) -> Effect:
    form.drop_cache_hints()
    if not (form.take("fractional") and form.take("b64")):
        raise Misfit
    return Effect(lanewise(f"{form.operands(1, 2)[0].word} = 0;"))
