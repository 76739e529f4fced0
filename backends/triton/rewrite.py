"""Turns a `@triton.jit` function into Python that the interpreter runs.

Triton's own rewriting loses closures, and leaves `and`, `or`, `not`, `min`, `max`, `assert` and loop
counters with Python's meaning, which is not the compiler's.
"""

import ast
import builtins
import inspect
import textwrap
from collections.abc import Callable, Iterator, Mapping
from functools import partial, reduce
from typing import Any

import triton.language as tl
from triton.runtime import interpreter
from triton.runtime.interpreter import interpreter_semantic as semantic

from stridefuzz.backends.triton.internals import REWRITTEN_SCOPE

#: A global of each rewritten function, which is true unless the function is part of Triton.
KERNEL_MARK = "__is_kernel_code__"


def rewrite(function: Any, replacements: Mapping[int, Any]) -> Callable[..., Any]:
    """`replacements` go by `id`, for what the function's module has imported by name."""
    lines, first_line = inspect.getsourcelines(function)
    tree = ast.parse(textwrap.dedent("".join(lines)))
    definition = tree.body[0]
    assert isinstance(definition, ast.FunctionDef)
    # These were evaluated when the function was defined, perhaps in a scope that is gone.
    definition.decorator_list, definition.returns, definition.args.defaults = [], None, []
    definition.args.kw_defaults = [None] * len(definition.args.kwonlyargs)
    for node in ast.walk(definition.args):
        if isinstance(node, ast.arg):
            node.annotation = None
    tree = ast.increment_lineno(ast.fix_missing_locations(_Transformer().visit(tree)), first_line - 1)
    captured = function.__globals__ | dict(inspect.getclosurevars(function).nonlocals)
    scope = _HELPERS | {name: replacements.get(id(value), value) for name, value in captured.items()}
    scope[KERNEL_MARK] = not function.__module__.startswith("triton.")
    defined: dict[str, Any] = {}
    exec(compile(tree, function.__code__.co_filename, "exec"), scope, defined)
    rewritten = defined[definition.name]
    rewritten.__defaults__, rewritten.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
    return rewritten


def _call(helper: str, node: ast.AST, *arguments: ast.expr) -> ast.Call:
    return ast.copy_location(ast.Call(ast.Name(helper, ast.Load()), list(arguments), []), node)


class _Transformer(interpreter.ASTTransformer):  # type: ignore[misc]
    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        nothing = ast.arguments([], [], None, [], [], None, [])
        operands = [ast.Lambda(nothing, self.visit(value)) for value in node.values]
        return _call("__all_of__" if isinstance(node.op, ast.And) else "__any_of__", node, *operands)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        return _call("__negate__", node, node.operand) if isinstance(node.op, ast.Not) else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        self.generic_visit(node)
        return (
            _call("__value_of__", node, node.value) if node.attr == "value" and isinstance(node.ctx, ast.Load) else node
        )

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        self.generic_visit(node)
        return ast.copy_location(ast.Expr(_call("__check__", node, node.test, node.msg or ast.Constant(""))), node)


def _logical(method: str, decisive: bool, *operands: Callable[[], Any]) -> Any:
    """Only a constant cuts the evaluation short."""
    tensors = []
    for operand in operands:
        value = operand()
        if isinstance(value, tl.tensor):
            tensors.append(value)
        elif bool(value) == decisive:
            return value
    return reduce(getattr(semantic, method), tensors) if tensors else value


def _negate(value: Any) -> Any:
    return semantic.not_(value) if isinstance(value, tl.tensor) else not value


def _extreme(name: str, *values: Any, **options: Any) -> Any:
    if any(isinstance(value, tl.tensor) for value in values):
        return reduce(partial(getattr(tl, f"{name}imum"), **options), values)
    return getattr(builtins, name)(*values)


def counted_range(*bounds: Any, **hints: Any) -> Iterator[Any]:
    """The counter of a loop is a tensor, of the widest type among the bounds."""
    bounds += tuple(hints[name] for name in ("arg1", "arg2") if hints.get(name) is not None)
    if hints.get("step") is not None:
        bounds = (*(0, *bounds)[-2:], hints["step"])
    dtype = reduce(semantic.integer_promote_impl, [semantic.to_tensor(bound).dtype for bound in bounds], tl.int32)
    return (semantic.scalar_constant(counter, dtype) for counter in range(*bounds))


_HELPERS = {
    **REWRITTEN_SCOPE,
    "__all_of__": partial(_logical, "logical_and", False),
    "__any_of__": partial(_logical, "logical_or", True),
    "__negate__": _negate,
    # A constexpr arrives as its bare value.
    "__value_of__": lambda constant: getattr(constant, "value", constant),
    "__check__": lambda condition, message: tl.device_assert(condition, message),
    "min": partial(_extreme, "min"),
    "max": partial(_extreme, "max"),
    "range": counted_range,
}
