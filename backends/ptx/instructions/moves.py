"""Moves between registers, conversions of addresses, and the special registers."""

from stridefuzz.backends.ptx.instructions.form import (
    Effect,
    Form,
    Misfit,
    assign,
    defines,
    each_lane,
    generic,
    lanewise,
)
from stridefuzz.backends.ptx.instructions.types import BITS, INTEGERS

_BY_AXIS = {
    "tid": "ptx_thread_index[{}][warp->number * LANES + lane]",
    "ntid": "ptx_shape.block[{}]",
    "ctaid": "warp->block_index[{}]",
    "nctaid": "ptx_shape.grid[{}]",
    "clusterid": "warp->block_index[{}]",
    "nclusterid": "ptx_shape.grid[{}]",
    "cluster_ctaid": "0",
    "cluster_nctaid": "1",
}
_SPECIAL = {
    "laneid": "lane",
    "warpid": "warp->number",
    "lanemask_eq": "1u << lane",
    "lanemask_lt": "(1u << lane) - 1",
    "lanemask_le": "(2u << lane) - 1",
    "lanemask_gt": "~((2u << lane) - 1)",
    "lanemask_ge": "~((1u << lane) - 1)",
    "cluster_ctarank": "0",
    "cluster_nctarank": "1",
    "dynamic_smem_size": "ptx_shape.shared",
}
_CLOCKS = ("clock", "clock64", "globaltimer", "globaltimer_lo")
_WINDOWS = {"shared": "{} >> 60 == 1", "local": "{} >> 60 == 2", "global": "!({} >> 60)"}


@defines("mov")
def _move(form: Form) -> Effect:
    type, vector = form.type(("pred", *BITS, *INTEGERS, "f32", "f64")), int(form.take("v2", "v4", "v8")[1:] or 0)
    targets, sources = (each.words(vector) if vector else each.words(1, 2, 4) for each in form.operands(2))
    bits = type.bits // max(len(targets), len(sources))
    if len(targets) == len(sources):
        values = sources
    elif len(targets) == 1:
        values = [" | ".join(f"({source} & ones({bits})) << {bits * at}" for at, source in enumerate(sources))]
    elif len(sources) == 1:
        values = [f"{sources[0]} >> {bits * at} & ones({bits})" for at in range(len(targets))]
    else:
        raise Misfit
    return Effect(lanewise(assign(targets, values)))


@defines("cvta")
def _convert_address(form: Form) -> Effect:
    form.type(("u64",))
    (target, source), space = form.operands(2), form.space("global", "shared", "local", "const")
    if not space:
        raise Misfit
    back = f"(u32){source.word}" if space in ("shared", "local") else source.word
    return Effect(lanewise(f"{target.word} = {back if form.take('to') else generic(source.word, space)};"))


@defines("isspacep")
def _is_in_space(form: Form) -> Effect:
    (target, address), space = form.operands(2), form.space(*_WINDOWS)
    if not space:
        raise Misfit
    return Effect(lanewise(f"{target.word} = {_WINDOWS[space].format(address.word)};"))


@defines("sf")
def _our_own(form: Form) -> Effect:
    """No part of PTX: what special registers and calls of `__assertfail` become, and a value that is undefined."""
    (operand,), name = form.operands(1), form.need("special", "assertion", "undefined")
    if name == "assertion":
        read = f"u64 message; ptx_read(ACCESS(0), lane, {operand.address('local')}, sizeof message, &message);"
        return Effect(each_lane(f"{read} ptx_assertion_failed(ACCESS(0), lane, message);"), writes=False)
    if name == "undefined":
        # The compiler takes it to be the same in all threads.
        return Effect(f"u64 value = ptx_undefined(ACCESS(0), 0); {each_lane(f'{operand.word} = value;')}")
    if form.take(*_CLOCKS):
        return Effect(f"u64 time = ptx_clock(); {each_lane(f'{operand.word} = time;')}")
    register = form.need(*_BY_AXIS, *_SPECIAL)
    value = _SPECIAL.get(register) or _BY_AXIS[register].format("xyz".index(form.need("x", "y", "z")))
    return Effect(lanewise(f"{operand.word} = {value};"))
