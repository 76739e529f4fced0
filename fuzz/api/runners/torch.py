"""`sf.Torch`."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from stridefuzz.api.loading import loading_of
from stridefuzz.api.runner import Runner
from stridefuzz.backends.base import Backend, Files
from stridefuzz.generators.call.draw import KernelDraw
from stridefuzz.generators.call.function import UserFunction
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.errors import BadInput, unknown
from stridefuzz.oracles.case.exchange import Expectation, Kind
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.results import CONFIGURATION, FIRST_CALL
from stridefuzz.oracles.case.tolerances import Tolerances
from stridefuzz.oracles.meaning.base import Meaning

# More than any autotuner has, and a multiple of most of their numbers.
_CONFIGURATIONS = range(240)


class Torch(Runner):
    """An unmodified function of torch tensors, with all the Triton kernels that it launches.

    Its reference gets CPU tensors, and returns what the function must return. `backward` names those of the
    reference's parameters whose gradients are compared too. The draw function then gives the gradient of the result
    as `draw.define(grad=...)`, and those of later results as `grad1`, `grad2` and so on.
    """

    extra, modules = "torch", ("torch", "triton")
    blind_to = (Kind.ACCEPTED,)
    # Libraries import much on their first call.
    timeout = 20.0
    placements = 4
    specialised_to = 16

    def __init__(self, function: Callable[..., object], *, backward: str | Sequence[str] = ()) -> None:
        self._function = UserFunction(function, "the function")
        self._backward = backward.replace(",", " ").split() if isinstance(backward, str) else backward
        if not (isinstance(self._backward, Sequence) and all(isinstance(name, str) for name in self._backward)):
            raise BadInput(
                f'backward= names the arguments that get a gradient, as in ["x", "weight"]; not {backward!r}'
            )
        self.name = self._function.name
        self.description = f"The torch function {self.name}" + " and its backward pass" * bool(backward)

    def reference_from(self, given: Any) -> Any:
        if isinstance(given, Runner):
            raise BadInput(f"the reference of {self.name} must be a function of CPU tensors, and not a runner")
        function = getattr(given, "forward_alone", given)
        if not (self._backward and callable(function)):
            return function
        from stridefuzz.oracles.case.tensors import with_gradients

        names = list(inspect.signature(function).parameters)
        if strangers := [name for name in self._backward if name not in names]:
            raise BadInput(f"backward= of {self.name}: {unknown('parameter of the reference', strangers[0], names)}")
        return with_gradients(function, names, self._backward)

    def stand_in(self) -> Callable[..., object]:
        raise BadInput("sf.Torch cannot be a reference")

    def meaning(self, tolerances: Tolerances) -> Meaning:
        from stridefuzz.oracles.case.tensors import SEEDS
        from stridefuzz.oracles.meaning.torch import TorchMeaning

        return TorchMeaning(partial(_as_reference, self._reference), tolerances, SEEDS if self._backward else ())

    def places_sparse(self) -> bool:
        from stridefuzz.backends.torch.choice import torch_device

        return torch_device().device != "gpu"

    def draw(self, draw: KernelDraw) -> None:
        from stridefuzz.oracles.case.tensors import SEEDS

        if self._backward and not draw.named.keys() & SEEDS:
            raise BadInput(
                f"with backward=, the draw function of {self.name} must call draw.define(grad=draw.input(...))"
            )
        if number := draw.choice(_CONFIGURATIONS):
            draw.defines[CONFIGURATION] = number
        if draw.choice((False, False, False, True)):
            draw.defines[FIRST_CALL] = True

    def backend(self, home: Path, samples: Callable[[], list[Case[Call]]]) -> Backend:
        from stridefuzz.backends.torch.backend import TorchBackend

        return TorchBackend(partial(_call, self._under_test()), self.name, samples, self._reproducer)

    def _under_test(self) -> UserFunction:
        from stridefuzz.oracles.case.tensors import with_gradients

        if not self._backward:
            return self._function
        return UserFunction(with_gradients(self._function.function, self._parameters(), self._backward), "the function")

    def _parameters(self) -> list[str]:
        return list(inspect.signature(self._reference.function).parameters)

    def _reproducer(self, case: Case[Call], expectation: Expectation) -> Files:
        from stridefuzz.backends.torch.reproducer import reproducer

        if not (load := loading_of(self._function.function, self)):
            return {}
        if self._backward:
            load.statements += (
                f"kernel = launcher.with_gradients(kernel, {self._parameters()}, {list(self._backward)})\n"
            )
        arguments, named = case.op.split(list(case.op.arguments))
        return reproducer(load, self._under_test().keyword_names(len(arguments), _users(named)), case, expectation)


def _users(defines: Knobs) -> Knobs:
    return Knobs({name: value for name, value in defines.items() if name not in (CONFIGURATION, FIRST_CALL)})


def _call(function: UserFunction, arguments: list[Any], defines: Knobs) -> object:
    return function(arguments, _users(defines))


def _as_reference(reference: UserFunction, arguments: list[Any], defines: Knobs) -> object:
    from stridefuzz.backends.torch.choice import torch_device

    with torch_device().on_the_cpu():
        return reference.call_as_reference(arguments, _users(defines))
