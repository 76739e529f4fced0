"""The call family: a user's kernel against their numpy reference."""

from collections.abc import Sequence

import msgspec
from msgspec import Struct

from stridefuzz.oracles.case.buffer import Buffer, validate_view
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.errors import BadInput, unknown
from stridefuzz.oracles.case.exchange import Tolerance
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.layout import View
from stridefuzz.oracles.case.operation import Operation


class _Argument(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, tag_field="is"):
    pass


class Pointer(_Argument, frozen=True, tag="pointer"):
    """The address of the view's first element. The layout is flat, and its modes are numpy's axes."""

    view: View

    def __str__(self) -> str:
        return str(self.view)


class Scalar(_Argument, frozen=True, tag="constant"):
    value: bool | int | str | tuple[int, ...] | None
    #: Of an integer from `draw.scalar`.
    dtype: str = ""

    def __str__(self) -> str:
        return repr(self.value)


class Real(_Argument, frozen=True, tag="real"):
    #: As Python writes it: JSON has no infinity or NaN, and a float would take -0.0 for 0.0.
    text: str
    #: Of a float from `draw.scalar`.
    dtype: str = ""

    @property
    def value(self) -> float:
        return float(self.text)

    def __str__(self) -> str:
        return self.text


Argument = Pointer | Scalar | Real


class Contract(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What a kernel may do with one buffer."""

    #: The elements that it may access, as the buffer's role allows. All others are gaps.
    view: View
    tolerance: Tolerance | None = None
    #: It may also read, or write anything to, this many bytes before and after any of those elements.
    overread: tuple[int, int] = (0, 0)
    overwrite: tuple[int, int] = (0, 0)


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

    def validate(self, buffers: Sequence[Buffer]) -> None:
        # All else is held against what the user's draw function yields, before a stored case is run.
        if [contract.view.buffer for contract in self.contracts] != [buffer.name for buffer in buffers]:
            raise BadInput("there must be one contract for each buffer, in their order")
        for holder in (*self.contracts, *self.arguments):
            if isinstance(holder, Contract | Pointer):
                validate_view(holder.view, buffers)
        if self.returns and self.returns[0] not in DTYPES:
            raise unknown("dtype", self.returns[0], DTYPES)

    def measures(self, buffers: Sequence[Buffer]) -> dict[str, int | str]:
        """A buffer's own length is none of them, since it grows with its allowances."""
        measures: dict[str, object] = {}
        wholes = {contract.view.buffer: contract.view for contract in self.contracts}
        for position, argument in enumerate(self.arguments, 1):
            name = f"argument {position}"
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
        return f"call with ({', '.join(map(str, self.arguments))})" + (f", built with {defines}" if defines else "")
