"""Goes between numpy and torch, and names a function's results. Reproducers hold a copy of what follows."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from inspect import Parameter
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

#: The names of the gradients of the results.
SEEDS = ("grad", *(f"grad{number}" for number in range(1, 8)))
#: Stands for a gradient where the shape of a result is not that of its own gradient.
NO_GRADIENT = "no gradient"
_SIGNED = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
_TYPES = {str(value): value for value in vars(torch).values() if isinstance(value, torch.dtype)}


@cache
def torch_type(dtype: np.dtype) -> Any:
    """None if torch lacks it. It has names for 4-bit integers, but no tensors of them."""
    return None if dtype.name in ("int4", "uint4") else _TYPES.get(f"torch.{dtype.name}")


@cache
def numpy_type(dtype: Any) -> np.dtype:
    """Raises `TypeError` if numpy lacks it."""
    import ml_dtypes  # noqa: F401 (it makes its types known to numpy)

    return np.dtype(str(dtype).removeprefix("torch."))


def as_tensor(array: np.ndarray) -> Any:
    """On the same memory."""
    return torch.from_numpy(array.view(f"i{array.itemsize}")).view(torch_type(array.dtype))


def as_array(value: Any) -> np.ndarray:
    """Of a tensor or a number; on the same memory where that can be. Complex numbers gain an axis of two."""
    if not isinstance(value, torch.Tensor):
        return np.asarray(value)
    tensor = value.detach().cpu().resolve_conj().resolve_neg()
    tensor = torch.view_as_real(tensor) if tensor.is_complex() else tensor
    return tensor.view(_SIGNED[tensor.element_size()]).numpy().view(numpy_type(tensor.dtype))


def for_torch(value: Any, tensor: Callable[[np.ndarray], Any]) -> Any:
    """Arguments with a `tensor` for each array. A string such as "torch.float16" stands for the type."""
    if isinstance(value, np.ndarray):
        return tensor(value)
    if isinstance(value, tuple | list):
        return type(value)([for_torch(each, tensor) for each in value])
    if isinstance(value, dict):
        return type(value)({name: for_torch(each, tensor) for name, each in value.items()})
    if isinstance(value, SimpleNamespace):
        return type(value)(**for_torch(vars(value), tensor))
    return _TYPES.get(value, value) if isinstance(value, str) else value


def seed_torch() -> None:
    """So that a function and its reference make the same random weights, as when each builds a module."""
    torch.default_generator.manual_seed(0)


class Named(dict):
    """Results that have their names already."""


def leaves(value: Any, name: str = "result") -> dict[str, Any]:
    """All that is in nested tuples, lists and dictionaries, by names such as "result[0]"."""
    if isinstance(value, Named):
        return value
    if not isinstance(value, tuple | list | Mapping):
        return {name: value}
    parts = value.items() if isinstance(value, Mapping) else enumerate(value)
    return {inner: leaf for key, part in parts for inner, leaf in leaves(part, f"{name}[{key!r}]").items()}


class _Alias(torch.autograd.Function):  # type: ignore[misc]
    """The same memory, but no leaf of the graph, which a function could not change in place."""

    @staticmethod
    def forward(context: Any, leaf: Any) -> Any:
        return leaf.detach()

    @staticmethod
    def backward(context: Any, gradient: Any) -> Any:
        return gradient


def with_gradients(function: Callable[..., Any], names: Sequence[str], wanted: Sequence[str]) -> Callable[..., Named]:
    """A function that also returns the gradients of the `wanted` arguments. `names` are those of the parameters.

    It takes the gradients of the results as keywords, named as in `SEEDS`. A result without one takes no part.
    """

    def both_ways(*arguments: Any, **keywords: Any) -> Named:
        seeds, inputs = [keywords.pop(name, None) for name in SEEDS], {}

        def tracked(name: str, value: Any) -> Any:
            if name not in wanted or not torch.is_tensor(value):
                return value
            inputs[f"{name}.grad"] = leaf = value.detach().requires_grad_()
            return _Alias.apply(leaf)

        with torch.enable_grad():
            given = [*map(tracked, names, arguments), *arguments[len(names) :]]
            results = leaves(function(*given, **{name: tracked(name, each) for name, each in keywords.items()}))
        # The backward pass is free to use what was saved as scratch memory.
        named = {name: each.detach().clone() if torch.is_tensor(each) else each for name, each in results.items()}
        pairs = [pair for pair in zip(results.values(), seeds, strict=False) if pair[1] is not None]
        if inputs and pairs and all(torch.is_tensor(result) and result.shape == seed.shape for result, seed in pairs):
            outputs, gradients = zip(*pairs, strict=True)
            found = torch.autograd.grad(outputs, list(inputs.values()), gradients, materialize_grads=True)
            return Named(named | dict(zip(inputs, found, strict=True)))
        return Named(named | dict.fromkeys(inputs, NO_GRADIENT))

    try:
        own = list(inspect.signature(function).parameters.values())
    except ValueError:
        own = [Parameter("arguments", Parameter.VAR_POSITIONAL)]
    seeds = [Parameter(name, Parameter.KEYWORD_ONLY, default=None) for name in SEEDS]
    signature = inspect.Signature(sorted(own + seeds, key=lambda parameter: parameter.kind))
    vars(both_ways).update(__signature__=signature, forward_alone=function)
    both_ways.__name__ = getattr(function, "__name__", "function")
    return both_ways
