"""How a standalone reproducer gets hold of a user's Python function."""

import sys
from pathlib import Path
from types import FunctionType, ModuleType

from stridefuzz.api.kernel import Kernel
from stridefuzz.api.runner import Runner
from stridefuzz.backends.reproducer.loading import Loading, load_from_file, load_from_module


def loading_of(function: object, runner: Runner | None = None) -> Loading | None:
    """There is none for a function that exists only while a test runs."""
    return _by_import(function) or (runner and _by_kernel(runner)) or _by_definition(function)


def _by_import(function: object) -> Loading | None:
    """For a function of a module that has no use for stridefuzz."""
    module, name = sys.modules.get(getattr(function, "__module__", None) or ""), getattr(function, "__name__", "")
    if module is None or vars(module).get(name) is not function or any(map(_is_ours, vars(module).values())):
        return None
    return load_from_module(module.__name__, name)


def _is_ours(value: object) -> bool:
    return isinstance(value, Kernel) or (isinstance(value, ModuleType) and value.__name__ == "stridefuzz")


def _by_kernel(runner: Runner) -> Loading | None:
    """For anything, such as a lambda or a bound method, whose kernel is a variable of a loaded file."""
    for module in list(sys.modules.values()):
        variables = getattr(module, "__dict__", {})
        for name, value in list(variables.items()):
            if type(value) is Kernel and value.runner is runner and variables.get("__file__"):
                return load_from_file(Path(variables["__file__"]), name)
    return None


def _by_definition(function: object) -> Loading | None:
    """For a function at the top of a test file, which `sf.check` sends without loading that file."""
    # A function that came by pickle has lost the file name in its code, but not the one in its globals.
    if isinstance(function, FunctionType) and (file := function.__globals__.get("__file__")):
        name = function.__code__.co_qualname
        return load_from_file(Path(file), name) if name.isidentifier() else None
    return None
