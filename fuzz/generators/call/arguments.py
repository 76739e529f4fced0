"""Turns what a draw function returns into the arguments of a call, and names its buffers."""

from collections.abc import Iterator, Sequence
from operator import index
from typing import Any

import numpy as np

from stridefuzz.generators.call.buffers import Declared, DrawnView, is_address
from stridefuzz.oracles.case.arguments import Argument, Fields, Items, Pointer, Real, Record, Scalar
from stridefuzz.oracles.case.errors import BadInput


def buffer_names(parameters: Sequence[str], arguments: Sequence[object]) -> dict[Declared, str]:
    """A buffer is named after the parameters that take it, or else after the first place that points to it."""
    passed_as: dict[Declared, list[str]] = {}
    holders: list[tuple[str, object]] = []
    for name, argument in zip(parameters, arguments, strict=True):
        if isinstance(argument, DrawnView):
            passed_as.setdefault(argument.declared, []).append(name)
            if not argument.declared.links:
                continue
        elif type(argument) is int or not isinstance(argument, (Fields, tuple, list)):
            continue
        holders.append((name, argument))
    names = {declared: "_".join(taking) for declared, taking in passed_as.items()}
    for name, holder in holders:
        for place, part in _parts(name, holder):
            if not isinstance(part, DrawnView):
                holders.append((place, part))
            elif part.declared not in names:
                while place in names.values():
                    place += "_"
                names[part.declared] = place
                holders.append((place, part))
    return names


def _parts(name: str, holder: object) -> Iterator[tuple[str, object]]:
    if isinstance(holder, Fields):
        yield from ((f"{name}_{field}", part) for field, part in vars(holder).items())
    elif isinstance(holder, DrawnView):
        targets = {target.declared: target for _, target, _ in holder.declared.links}
        yield from ((f"{name}_{at}", target) for at, target in enumerate(targets.values()))
    elif isinstance(holder, tuple | list):
        yield from ((f"{name}_{at}", part) for at, part in enumerate(holder) if not isinstance(part, int | float))


def as_plain(value: Any) -> Any:
    """A case holds a number of numpy's as Python's, and a dtype of torch's by its name."""
    if isinstance(value, np.generic):
        return value.item()
    return str(value) if type(value).__name__ == "dtype" and type(value).__module__ == "torch" else value


def argument(value: object, names: dict[Declared, str]) -> Argument:
    if isinstance(value, DrawnView):
        return Pointer(value.view(names[value.declared]))
    if type(value) is int and -(1 << 63) <= value < 1 << 64:
        return Scalar(value)
    dtype = getattr(value, "dtype_name", "")
    value = as_plain(value)
    if isinstance(value, float):
        return Real(repr(float(value)), dtype)
    if value is None or isinstance(value, (bool, str)):
        return Scalar(value)
    if is_address(value):
        raise BadInput("the draw function returned a data_ptr(), which is only for values=; return the buffer itself")
    if isinstance(value, int) and -(1 << 63) <= value < 1 << 64:
        return Scalar(int(value), dtype)
    if isinstance(value, Fields):
        return Record(tuple([(name, argument(each, names)) for name, each in vars(value).items()]))
    if isinstance(value, tuple | list):
        items = tuple([argument(each, names) for each in value])
        are_integers = all(isinstance(each, int | np.integer) for each in value)
        return Scalar(tuple(map(index, value))) if are_integers else Items(items)
    advice = "; make a struct with draw.struct(name=value)" if isinstance(value, dict) else ""
    raise BadInput(
        f"the draw function returned {value!r}, "
        f"but an argument is a buffer, a number, a string, a tuple, a struct or None{advice}"
    )
