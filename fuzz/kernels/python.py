"""`sf.Python`."""

from collections.abc import Callable
from pathlib import Path

from stridefuzz.backends.base import Backend
from stridefuzz.backends.call.python import PythonBackend
from stridefuzz.kernels.function import UserFunction
from stridefuzz.kernels.runner import Runner
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.case.model import Case


class Python(Runner):
    """A Python function, such as a simulator, a binding or a JIT, on numpy views of guarded memory."""

    blind_to = (Kind.PROMISE, Kind.ACCEPTED)
    # A JIT compiles on its first call.
    timeout = 10.0

    def __init__(self, function: Callable[..., object]) -> None:
        self._function = UserFunction(function, "the kernel")
        self.description = f"The Python function {self._function.name}, on views of guarded memory"

    def backend(self, home: Path, samples: Callable[[], list[Case]]) -> Backend:
        return PythonBackend(self._function)
