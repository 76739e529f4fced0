"""The source of a kernel, with that of all it uses, as a module of its own."""

import ast
import inspect
import textwrap
from types import ModuleType
from typing import Any

import triton.language as tl
from triton.runtime.interpreter import InterpretedFunction
from triton.runtime.jit import ConstexprFunction, JITFunction

from stridefuzz.backends.reproducer.python import literal

_DECORATORS = {JITFunction: "jit", InterpretedFunction: "jit", ConstexprFunction: "constexpr_function"}


class Unquotable(Exception):
    """The kernel uses something that has no source of its own, or two things of one name."""


def expression(value: Any) -> str:
    """A compile-time constant as Python source."""
    if isinstance(value, tl.constexpr):
        return f"tl.constexpr({expression(value.value)})"
    if isinstance(value, tl.dtype):
        return repr(value).replace("triton.language", "tl")
    if isinstance(value, tuple | list):
        return f"({', '.join(map(expression, value))}{',' * (len(value) == 1)})"
    if value is None or isinstance(value, int | float | str):
        return literal(value)
    raise Unquotable(repr(value))


class Module:
    def __init__(self) -> None:
        self._imports = ["import triton", "import triton.language as tl"]
        self._definitions: list[str] = []
        self._named: dict[str, Any] = {"tl": tl}

    def __str__(self) -> str:
        return "\n\n\n".join(["\n".join(self._imports), *self._definitions]) + "\n"

    def define(self, name: str, value: Any) -> None:
        if name in self._named:
            known = self._named[name]
            if getattr(known, "fn", known) is not getattr(value, "fn", value):
                raise Unquotable(name)
            return
        self._named[name] = value
        home = (
            value.__name__ if isinstance(value, ModuleType) else getattr(getattr(value, "fn", value), "__module__", "")
        )
        if isinstance(value, ModuleType):
            self._import(f"import {home}" + (f" as {name}" if name != home else ""))
        elif callable(value) and hasattr(value, "__name__") and home.partition(".")[0] == "triton":
            self._import(f"from {home} import {value.__name__} as {name}")
        elif type(value) not in _DECORATORS:
            self._definitions.append(f"{name} = {expression(value)}")
        elif name == value.__name__:
            self._function(value.fn, _DECORATORS[type(value)])
        else:
            self.define(value.__name__, value)
            self._definitions.append(f"{name} = {value.__name__}")

    def _import(self, line: str) -> None:
        self._imports += [line] * (line not in self._imports)

    def _function(self, function: Any, decorator: str) -> None:
        lines = textwrap.dedent(inspect.getsource(function)).splitlines()
        definition = ast.parse("\n".join(lines)).body[0]
        source = "\n".join(lines[definition.lineno - 1 :])
        scope = function.__globals__ | dict(inspect.getclosurevars(function).nonlocals)
        nodes = list(ast.walk(ast.parse(source)))
        for node in nodes:
            if isinstance(node, ast.Name) and node.id in scope and node.id not in function.__code__.co_varnames:
                if not _is_neighbour(scope[node.id]):
                    self.define(node.id, scope[node.id])
            elif isinstance(node, ast.Attribute) and _is_neighbour(owner := scope.get(getattr(node.value, "id", ""))):
                # What a neighbouring module holds moves into this one.
                self.define(node.attr, getattr(owner, node.attr))
                source = source.replace(ast.unparse(node), node.attr)
        self._definitions.append(f"@triton.{decorator}\n{source}")


def _is_neighbour(value: Any) -> bool:
    return isinstance(value, ModuleType) and value.__name__.partition(".")[0] not in ("triton", "math")
