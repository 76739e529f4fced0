"""`sf.Python`."""

import sys
from collections.abc import Callable
from pathlib import Path
from types import FunctionType, ModuleType

from stridefuzz.api.kernel import Kernel
from stridefuzz.api.runner import Runner
from stridefuzz.backends.base import Backend
from stridefuzz.backends.call.python.backend import PythonBackend
from stridefuzz.backends.call.python.reproducer import load_from_file, load_from_module, python_reproducer
from stridefuzz.generators.call.function import UserFunction
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.exchange import Expectation, Kind
from stridefuzz.oracles.case.model import Case


class Python(Runner):
    """A Python function, such as a simulator, a binding or a JIT, on numpy views of guarded memory."""

    blind_to = (Kind.PROMISE, Kind.RACE, Kind.ACCEPTED)
    # A JIT compiles on its first call.
    timeout = 10.0

    def __init__(self, function: Callable[..., object]) -> None:
        self._function = UserFunction(function, "the kernel")
        self.name = self._function.name
        self.description = f"The Python function {self._function.name}, on views of guarded memory"

    def backend(self, home: Path, samples: Callable[[], list[Case[Call]]]) -> Backend:
        return PythonBackend(self._function, self._reproducer)

    def stand_in(self) -> Callable[..., object]:
        return self._function.function

    def _reproducer(self, case: Case[Call], expectation: Expectation) -> dict[str, str]:
        """There is none for a function that exists only while a test runs."""
        function = self._function.function
        load = _by_import(function) or _by_kernel(self) or _by_definition(function)
        keywords = self._function.keyword_names(len(case.op.arguments), case.op.defines)
        return {"repro.py": python_reproducer(load, keywords, case, expectation)} if load else {}


def _by_import(function: object) -> str | None:
    """For a function of a module that has no use for stridefuzz."""
    module, name = sys.modules.get(getattr(function, "__module__", None) or ""), getattr(function, "__name__", "")
    if module is None or vars(module).get(name) is not function or any(map(_is_ours, vars(module).values())):
        return None
    file = getattr(module, "__file__", None)
    root = Path(file).parents[module.__name__.count(".") + hasattr(module, "__path__")] if file else None
    is_installed = root is None or root.is_relative_to(sys.prefix) or root.is_relative_to(sys.base_prefix)
    return load_from_module(module.__name__, name, None if is_installed else root)


def _is_ours(value: object) -> bool:
    return isinstance(value, Kernel) or (isinstance(value, ModuleType) and value.__name__ == "stridefuzz")


def _by_kernel(runner: Runner) -> str | None:
    """For anything, such as a lambda or a bound method, whose kernel is a variable of a loaded file."""
    for module in list(sys.modules.values()):
        variables = getattr(module, "__dict__", {})
        for name, value in list(variables.items()):
            if type(value) is Kernel and value.runner is runner and variables.get("__file__"):
                return load_from_file(Path(variables["__file__"]), name)
    return None


def _by_definition(function: object) -> str | None:
    """For a function at the top of a test file, which `sf.check` sends without loading that file."""
    # A function that came by pickle has lost the file name in its code, but not the one in its globals.
    if isinstance(function, FunctionType) and (file := function.__globals__.get("__file__")):
        name = function.__code__.co_qualname
        return load_from_file(Path(file), name) if name.isidentifier() else None
    return None
