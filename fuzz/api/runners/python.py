"""`sf.Python`."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

from stridefuzz.api.loading import loading_of
from stridefuzz.api.runner import Runner
from stridefuzz.backends.base import Backend, Files
from stridefuzz.backends.call.python.backend import PythonBackend
from stridefuzz.backends.call.python.reproducer import python_reproducer
from stridefuzz.generators.call.function import UserFunction
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.errors import Untested
from stridefuzz.oracles.case.exchange import Expectation, Kind
from stridefuzz.oracles.case.model import Case
from stridefuzz.targets.extras import require_supported


class Python(Runner):
    """A Python function, such as a simulator, a binding or a JIT, on numpy views of guarded memory."""

    blind_to = (Kind.PROMISE, Kind.RACE, Kind.ACCEPTED)
    # A JIT compiles on its first call.
    timeout = 10.0
    repeats = True

    def __init__(self, function: Callable[..., object]) -> None:
        self._function = UserFunction(function, "the kernel")
        self.name = self._function.name
        self.description = f"The Python function {self._function.name}, on views of guarded memory"

    def backend(self, home: Path, samples: Callable[[], list[Case[Call]]]) -> Backend:
        if _interprets_triton():
            from stridefuzz.backends.triton.within_python import LaunchingPythonBackend

            return LaunchingPythonBackend(self._function, self._reproducer)
        return PythonBackend(self._function, self._reproducer)

    def stand_in(self) -> Callable[..., object]:
        return self._function.function

    def _reproducer(self, case: Case[Call], expectation: Expectation) -> Files:
        load = loading_of(self._function.function, self)
        if load and _interprets_triton():
            from stridefuzz.backends.triton.reproducer import on_checked_interpreter

            load = on_checked_interpreter(load, case)
        by_position, named = case.op.split(list(case.op.arguments))
        keywords = self._function.keyword_names(len(by_position), named)
        return python_reproducer(load, keywords, case, expectation) if load else {}


def _interprets_triton() -> bool:
    """Whether the function may launch kernels on torch's tensors, with a release of Triton that we can check."""
    if os.environ.get("TRITON_INTERPRET") != "1" or not sys.modules.keys() >= {"torch", "triton"}:
        return False
    try:
        require_supported("triton")
    except Untested:
        return False
    return True
