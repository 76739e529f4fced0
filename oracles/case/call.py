"""The call family: a user's kernel against their numpy reference."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, islice
from typing import Any, TypeVar

import msgspec
import numpy as np
from msgspec import Struct

from stridefuzz.oracles.case.arguments import Argument as Argument
from stridefuzz.oracles.case.arguments import Pointer as Pointer
from stridefuzz.oracles.case.arguments import Real as Real
from stridefuzz.oracles.case.arguments import Scalar as Scalar
from stridefuzz.oracles.case.arguments import leaves, value_of
from stridefuzz.oracles.case.buffer import Buffer, validate_view
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.errors import BadInput, unknown
from stridefuzz.oracles.case.exchange import Tolerance
from stridefuzz.oracles.case.holes import MAX_SPAN
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.layout import View
from stridefuzz.oracles.case.operation import Operation
from stridefuzz.oracles.case.structs import StructType

T = TypeVar("T")

MAX_STRIDE = MAX_SPAN
_MOST_DESCRIBED, _LONGEST_RUN = 16, 4


class Link(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The eight bytes from `at` on hold the address of a view's first element, plus `shift` bytes."""

    at: int
    view: View
    shift: int = 0


class Contract(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What a kernel may do with one buffer."""

    #: The elements that it may access, as the buffer's role allows. All others are gaps.
    view: View
    tolerance: Tolerance | None = None
    #: It may also read, or write anything to, this many bytes before and after any of those elements.
    overread: tuple[int, int] = (0, 0)
    overwrite: tuple[int, int] = (0, 0)
    struct: StructType | None = None
    #: The buffer's values have a mark in these places, and only the backend knows the addresses.
    links: tuple[Link, ...] = ()
    #: It holds only pointers, so Python gets it as a list of views.
    is_table: bool = False
    #: Its values follow from `Call.drawn`, so a stored case with others is stale.
    is_drawn: bool = False

    def entries(self, view: View, target: Callable[[View], object]) -> Any:
        """Part of a table as nested lists, given what stands for each view that it points to."""
        entries = np.full(self.view.layout.size, None)
        for link in self.links:
            entries[link.at // 8] = target(link.view)
        strides = [stride * entries.itemsize for stride in view.layout.strides]
        return np.lib.stride_tricks.as_strided(entries[view.offset :], view.layout.sizes, strides).tolist()

    def contents(self, buffer: Buffer) -> str:
        """What else a description says of its buffer: its structs, pointers or values."""
        if self.links:
            shown = [f"{link.view}{f' + {link.shift} bytes' if link.shift else ''}" for link in self.links]
        elif buffer.values and not self.struct and len(buffer.values) in (1, self.view.layout.size):
            shown = list(islice(_runs(buffer), _MOST_DESCRIBED + 1))
        else:
            return f", as structs of {self.struct.size} bytes" if self.struct else ""
        if len(buffer.values) == 1 < buffer.length and not self.links:
            return f", all {shown[0]}"
        shown[_MOST_DESCRIBED:] = ["..."] * (len(shown) > _MOST_DESCRIBED)
        return f", {'pointing to' if self.links else 'holding'} [{', '.join(shown)}]"


def _runs(buffer: Buffer) -> Iterator[str]:
    """Its values, with a long run as one item."""
    dtype = DTYPES[buffer.dtype]
    for pattern, run in groupby(buffer.values):
        value, count = str(np.array(pattern, dtype.pattern).view(dtype.numpy)), len(list(run))
        yield from [f"{count} x {value}"] if count > _LONGEST_RUN else [value] * count


class Call(Operation, frozen=True, tag="call"):
    arguments: tuple[Argument, ...]
    #: One for each buffer of the case.
    contracts: tuple[Contract, ...]
    #: Compile-time constants.
    defines: Knobs = msgspec.field(default_factory=Knobs)
    #: The dtype that the returned value is compared in, and how closely. By default it must be equal.
    returns: tuple[str, Tolerance] | None = None
    #: What the user's draw function was given, which shows later whether it still yields this case.
    drawn: tuple[int | str, ...] = ()
    #: The names by which the last arguments are passed.
    keywords: tuple[str, ...] = ()

    def contract(self, buffer: str) -> Contract:
        return next(each for each in self.contracts if each.view.buffer == buffer)

    def split(self, values: list[Any]) -> tuple[list[Any], Knobs]:
        """Of a value for each argument: those that go by position, and the rest by name among the defines."""
        if not self.keywords:
            return values, self.defines
        count = len(values) - len(self.keywords)
        return values[:count], Knobs(zip(self.keywords, values[count:], strict=True), **self.defines)

    def in_order(self, values: Sequence[T], parameters: Sequence[str]) -> Sequence[T]:
        """A value for each argument, in the order of the kernel's parameters. Without names for them, as it is."""
        if not self.keywords or len(parameters) != len(values) or not all(parameters):
            return values
        count = len(values) - len(self.keywords)
        for name in self.keywords:
            if name not in parameters[count:]:
                raise unknown("parameter of the kernel", name, parameters[count:])
        return [*values[:count], *(values[count + self.keywords.index(name)] for name in parameters[count:])]

    def as_numpy(self, elements: Callable[[View], np.ndarray]) -> list[Any]:
        """The arguments as a reference gets them, given the array of a view's elements."""
        for each in self.contracts:
            if each.struct or each.is_table:
                return self._with_structs_and_tables(elements)
        return [value_of(argument, elements) for argument in self.arguments]

    def _with_structs_and_tables(self, elements: Callable[[View], np.ndarray]) -> list[Any]:
        def buffer(view: View) -> Any:
            if (contract := self.contract(view.buffer)).struct:
                return elements(view).view(contract.struct.numpy)[..., 0]
            return contract.entries(view, buffer) if contract.is_table else elements(view)

        return [value_of(argument, buffer) for argument in self.arguments]

    def views(self) -> list[View]:
        """All that the kernel is given, also in structs and tables."""
        linked = (link.view for contract in self.contracts for link in contract.links)
        return [*(leaf.view for _, leaf in self.leaves() if isinstance(leaf, Pointer)), *linked]

    def leaves(self) -> Iterator[tuple[str, Pointer | Scalar | Real]]:
        for position, argument in enumerate(self.arguments, 1):
            yield from leaves(f"argument {position}", argument)

    def validate(self, buffers: Sequence[Buffer]) -> None:
        # All else is held against what the user's draw function yields, before a stored case is run.
        if [contract.view.buffer for contract in self.contracts] != [buffer.name for buffer in buffers]:
            raise BadInput("there must be one contract for each buffer, in their order")
        for view in (*(contract.view for contract in self.contracts), *self.views()):
            validate_view(view, buffers, MAX_STRIDE)
        for contract in self.contracts:
            if contract.struct:
                contract.struct.validate()
        if len(self.keywords) > len(self.arguments):
            raise BadInput("there are more keywords than arguments")
        if self.returns and self.returns[0] not in DTYPES:
            raise unknown("dtype", self.returns[0], DTYPES)

    def measures(self, buffers: Sequence[Buffer]) -> dict[str, int | str]:
        """A buffer's own length is none of them, since it grows with its allowances."""
        measures: dict[str, object] = {}
        wholes = {contract.view.buffer: contract.view for contract in self.contracts}
        for name, argument in self.leaves():
            if not isinstance(argument, Pointer):
                measures[name] = argument.value
            elif argument.view != (whole := wholes[argument.view.buffer]):
                measures |= View(name, argument.view.layout).measures()
                measures[f"{name}.offset"] = argument.view.offset - whole.offset
        for whole in wholes.values():
            measures |= whole.measures()
        return {name: value if type(value) is int else str(value) for name, value in (measures | self.defines).items()}

    def describe(self) -> str:
        defines = ", ".join(f"{name}={value}" for name, value in self.defines.items())
        names = [""] * (len(self.arguments) - len(self.keywords)) + [f"{name}=" for name in self.keywords]
        arguments = ", ".join(f"{name}{argument}" for name, argument in zip(names, self.arguments, strict=True))
        return f"call with ({arguments})" + (f", built with {defines}" if defines else "")
