"""Tells FlyDSL's way of saying no from its errors. Reproducers hold a copy of what follows."""

import re
import traceback
from collections.abc import Callable

QUOTED_IR = re.compile(r"""[(%]|: "|'?!""")
_LOWERED_OPERATION = re.compile(r"\b(?:ub|arith|vector|scf|memref|gpu|llvm|rocdl|builtin)\.\w")


def is_refusal(error: Exception, kernel: Callable[..., None], source: str) -> bool:
    """FlyDSL may decline an operand where a copy is traced, or in a pass that still has its own operations.

    A complaint about what those were lowered to, or a failure without any, is an error that nobody meant.
    """
    for frame, line in traceback.walk_tb(error.__traceback__):
        if frame.f_code is kernel.__code__:
            return "fx.copy(" in source.splitlines()[line - kernel.__code__.co_firstlineno]
    said = [diagnostic.message for diagnostic in getattr(error, "error_diagnostics", ())]
    return bool(said) and not _LOWERED_OPERATION.search(QUOTED_IR.split(said[0])[0])
