"""Lets `sf.check` send Triton's functions to a worker. They hold a lock, and find their source by a file's name."""

import copyreg
from typing import Any

from triton.runtime.interpreter import InterpretedFunction
from triton.runtime.jit import ConstexprFunction, JITFunction

_SETTINGS = ("version", "do_not_specialize", "do_not_specialize_on_alignment", "debug", "noinline")


def register() -> None:
    for kind in (JITFunction, InterpretedFunction, ConstexprFunction):
        copyreg.pickle(kind, _reduce)


def _reduce(kernel: Any) -> tuple:
    settings = {name: getattr(kernel, name) for name in _SETTINGS if hasattr(kernel, name)}
    return _rebuild, (type(kernel), kernel.fn, kernel.fn.__code__.co_filename, getattr(kernel, "kwargs", settings))


def _rebuild(kind: type, function: Any, file: str, settings: dict[str, Any]) -> Any:
    # cloudpickle drops the name.
    function.__code__ = function.__code__.replace(co_filename=file)
    return kind(function, **settings)
