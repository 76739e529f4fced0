"""What a user's kernel can be given."""

from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

from msgspec import Struct

from stridefuzz.oracles.case.layout import View


class Fields(SimpleNamespace):
    """A struct as Python sees it."""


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


class Record(_Argument, frozen=True, tag="struct"):
    """Only the kernel's declaration says how its fields are laid out."""

    fields: tuple[tuple[str, "Argument"], ...]

    def __str__(self) -> str:
        return f"{{{', '.join(f'{name} = {value}' for name, value in self.fields)}}}"


class Items(_Argument, frozen=True, tag="tuple"):
    """A tuple of more than integers."""

    items: tuple["Argument", ...]

    def __str__(self) -> str:
        return f"({', '.join(map(str, self.items))})"


Argument = Pointer | Scalar | Real | Record | Items


def value_of(argument: Argument, buffer: Callable[[View], object]) -> Any:
    """An argument in Python, given what stands for a buffer."""
    # An `isinstance` that fails is slow on these classes.
    if type(argument) is Pointer:
        return buffer(argument.view)
    if type(argument) is Scalar or type(argument) is Real:
        return argument.value
    if isinstance(argument, Record):
        return Fields(**{name: value_of(each, buffer) for name, each in argument.fields})
    assert isinstance(argument, Items)
    return tuple([value_of(each, buffer) for each in argument.items])


def leaves(name: str, argument: Argument) -> Iterator[tuple[str, Pointer | Scalar | Real]]:
    """The buffers and numbers in an argument of that name, each with its own, as in "name.field[2]"."""
    if isinstance(argument, Record):
        yield from (leaf for field, each in argument.fields for leaf in leaves(f"{name}.{field}", each))
    elif isinstance(argument, Items):
        yield from (leaf for at, each in enumerate(argument.items) for leaf in leaves(f"{name}[{at}]", each))
    else:
        yield name, argument
