"""What each instruction of PTX does, as C. Each module adds its opcodes to the table in `form.py`."""

from functools import cache

from msgspec.structs import replace

from stridefuzz.backends.ptx.errors import Unsupported
from stridefuzz.backends.ptx.instructions import (  # noqa: F401
    arithmetic,
    comparisons,
    conversions,
    copies,
    matrices,
    memory,
    moves,
    threads,
)
from stridefuzz.backends.ptx.instructions.form import TABLE, Effect, Form, Misfit
from stridefuzz.backends.ptx.routine import Role


@cache
def effect_of(opcode: str, shape: tuple[tuple[Role, int], ...]) -> Effect:
    """`shape` has the role and the number of parts of each operand. Raises `Unsupported` unless all is understood."""
    form = Form(opcode, shape)
    try:
        effect = TABLE[form.name](form) if form.name in TABLE else None
    except Misfit:
        effect = None
    if effect is None or form.modifiers or not form.has_given_operands:
        is_special = opcode.startswith("sf.special.")
        raise Unsupported(f"the register %{opcode[11:]}" if is_special else f"the instruction {opcode[:100]}")
    count = sum(parts for _, parts in shape)
    pointers = "".join(f"u64 *o{at} = operand(warp, instruction->operands[{at}]);\n" for at in range(count))
    return replace(effect, code=pointers + effect.code) if effect.code else effect
