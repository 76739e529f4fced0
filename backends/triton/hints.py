"""Turns what a kernel tells the compiler of its values into assertions. A GPU relies on it without a check.

Common matmuls give hints that are false for lanes which they clamp or wrap, and along an axis that is not
vectorised. No harm comes of that, so those lanes pass. Each function takes one of Triton's `semantic` objects, so the
rules serve the compiler and the interpreter alike.
"""

from collections.abc import Callable, Iterator
from functools import reduce
from math import gcd
from typing import Any

import triton.language as tl
from msgspec.structs import replace

from stridefuzz.oracles.case.exchange import Access, Incident, Kind, Reason

# No access is wider than 16 bytes, so a hint of more than that is used as one of 16.
_WIDEST = 16
#: For the semantic, the numbers, the step between neighbours and the hint's values: the conditions that must hold.
_Rule = Callable[[Any, Any, int, list[int]], Iterator[Any]]


def _steps(semantic: Any, numbers: Any) -> Iterator[tuple[Any, Any]]:
    """Along each axis: the position of each number, and how far it is from the one before."""
    shape = [int(size) for size in numbers.shape]
    for axis, size in enumerate(shape):
        positions = semantic.reshape(
            semantic.arange(0, size), [size if at == axis else 1 for at in range(len(shape))], False
        )
        positions = semantic.broadcast_impl_shape(positions, shape)
        before = semantic.and_(semantic.sub(positions, 1, False), size - 1)
        yield positions, semantic.sub(numbers, semantic.gather(numbers, before, axis), False)


def _is_multiple(semantic: Any, numbers: Any, unit: int, factors: list[int]) -> Iterator[Any]:
    """The hint is about the first value of each run of neighbours."""
    continues = [
        semantic.and_(
            semantic.not_equal(positions, 0), semantic.or_(semantic.equal(steps, unit), semantic.equal(steps, 0))
        )
        for positions, steps in _steps(semantic, numbers)
    ]
    yield reduce(semantic.or_, continues, semantic.equal(semantic.and_(numbers, gcd(*factors, _WIDEST) - 1), 0))


def _in_groups(holds: Callable[[Any, Any, int], Any]) -> _Rule:
    def rule(semantic: Any, numbers: Any, unit: int, lengths: list[int]) -> Iterator[Any]:
        for (positions, steps), length in zip(_steps(semantic, numbers), lengths, strict=False):
            starts = semantic.equal(semantic.mod(positions, max(length, 1)), 0)
            yield semantic.or_(starts, holds(semantic, steps, unit))

    return rule


RULES: dict[str, _Rule] = {
    "multiple_of": _is_multiple,
    "max_contiguous": _in_groups(lambda semantic, steps, unit: semantic.less_equal(steps, unit)),
    "max_constancy": _in_groups(lambda semantic, steps, unit: semantic.equal(steps, 0)),
}
#: An assertion can carry nothing but its message.
_MESSAGES = {name: f"what the kernel says with tl.{name} is false" for name in RULES}
FALSE_ASSUMPTION = "what the kernel assumes is false"
_PROMISES = {f"an assertion failed: {message}": message for message in (*_MESSAGES.values(), FALSE_ASSUMPTION)}


def check(semantic: Any, name: str, value: Any, given: Any) -> None:
    if isinstance(value, tl.tensor) and not value.dtype.is_floating():
        unit = max(value.dtype.element_ty.primitive_bitwidth // 8, 1) if value.dtype.is_ptr() else 1
        values = [int(each) for each in (given if isinstance(given, list | tuple | tl.tuple) else [given])]
        for condition in RULES[name](semantic, semantic.cast(value, tl.int64), unit, values):
            semantic.builder.create_assert(condition.handle, _MESSAGES[name])


def as_promise(event: Access | Incident) -> Access | Incident:
    """If it is the failure of one of these assertions."""
    if isinstance(event, Incident) and event.text in _PROMISES:
        return replace(event, kind=Kind.PROMISE, text=_PROMISES[event.text], reason=Reason.OTHER)
    return event
