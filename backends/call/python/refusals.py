"""Tells an exception that a Python kernel raises on purpose from a slip. Reproducers hold a copy of what follows."""

import ast
import dis
import linecache
import sys
from functools import lru_cache, partial
from itertools import islice
from types import CodeType, FrameType

import numpy as np

# What these raise says that the kernel has misused them.
_BASICS = sys.stdlib_module_names | {"numpy", "ml_dtypes"}
# What bindings make of C++'s std::invalid_argument, std::runtime_error and the like, and JITs of an assertion.
_FROM_BINDINGS = (ValueError, RuntimeError, NotImplementedError, AssertionError)


def is_refusal(error: BaseException) -> bool:
    """A `raise`, an `assert`, or a binding's way of saying no; not a NameError or an error of numpy's."""
    if not _is_basic(type(error).__module__):
        return True
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    if last is None or _is_basic(last.tb_frame.f_globals.get("__name__")):
        return False
    frame, operation = last.tb_frame, dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]]
    if operation == "RAISE_VARARGS":
        return True
    # Cython makes up a frame for each of its functions, without their code.
    is_native = frame.f_code.co_filename.endswith(".pyx") or (
        "CALL" in operation and _calls_binding(frame, last.tb_lasti)
    )
    return is_native and type(error) in _FROM_BINDINGS


def _is_basic(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _BASICS


def _calls_binding(frame: FrameType, offset: int) -> bool:
    """Nothing records what a failed call was to, so the expression before its brackets is evaluated again."""
    # Code that cloudpickle has sent to a worker has lost its file's name, but its module has not.
    callee = _callee(frame.f_globals.get("__file__", frame.f_code.co_filename), frame.f_code, offset)
    if callee is None:
        return False
    if any(isinstance(node, ast.Call | ast.NamedExpr) for node in ast.walk(callee)):
        # That could have effects.
        return not (isinstance(callee, ast.Attribute) and hasattr(np.ndarray, callee.attr))
    try:
        function = eval(ast.unparse(callee), frame.f_globals, frame.f_locals)
    except Exception:
        return False
    while isinstance(function, partial):
        function = function.func
    return not _is_basic(
        getattr(function, "__module__", None) or type(getattr(function, "__self__", function)).__module__
    )


@lru_cache(maxsize=256)
def _callee(file: str, code: CodeType, offset: int) -> ast.expr | None:
    _, line, _, column = next(islice(code.co_positions(), offset // 2, None))
    try:
        nodes = ast.walk(ast.parse("".join(linecache.getlines(file))))
    except SyntaxError:
        return None
    calls = (node for node in nodes if isinstance(node, ast.Call))
    return next((call.func for call in calls if (call.end_lineno, call.end_col_offset) == (line, column)), None)
