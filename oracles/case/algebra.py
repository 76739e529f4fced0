"""How a layout is reached through the layout algebra of CuTe, for backends that have one to test."""

from typing import Literal

from msgspec import Struct

from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.layout import Layout

#: The oracle lists every offset of every layout on the way.
MAX_ALGEBRA_ELEMENTS = 1 << 16
MAX_STEPS = 16

Arrangement = Literal["logical", "zipped", "tiled", "flat"]


class _Step(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, tag_field="step"):
    @property
    def name(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def layouts(self) -> tuple[Layout, ...]:
        return ()

    def show(self, operand: str) -> str:
        return f"{self.name}({', '.join([operand, *map(str, self.layouts)])})"


class Coalesce(_Step, frozen=True, tag="coalesce"):
    """The same offsets in the same order, from as few modes as can give them."""


class Compose(_Step, frozen=True, tag="composition"):
    """The elements at the positions that `inner` lists."""

    inner: Layout

    @property
    def layouts(self) -> tuple[Layout, ...]:
        return (self.inner,)


class Complement(_Step, frozen=True, tag="complement"):
    """Where to lay the layout down again and again so that it covers the offsets below `size`."""

    size: int

    def show(self, operand: str) -> str:
        return f"{self.name}({operand}, {self.size})"


class Divide(_Step, frozen=True, tag="divide"):
    """Splits into a tile and the places of the tiles: the whole by one layout, or each mode by its own."""

    arrangement: Arrangement
    tiler: Layout | tuple[Layout, ...]

    @property
    def name(self) -> str:
        return f"{self.arrangement}_divide"

    @property
    def layouts(self) -> tuple[Layout, ...]:
        return (self.tiler,) if isinstance(self.tiler, Layout) else self.tiler

    def show(self, operand: str) -> str:
        tiler = self.tiler if isinstance(self.tiler, Layout) else f"[{', '.join(map(str, self.tiler))}]"
        return f"{self.name}({operand}, {tiler})"


Step = Coalesce | Compose | Complement | Divide


class Derivation(Struct, frozen=True, forbid_unknown_fields=True):
    """Steps that lead from `start` to the offsets of a view's layout, before its swizzle."""

    start: Layout
    steps: tuple[Step, ...]

    def validate(self) -> None:
        if len(self.steps) > MAX_STEPS:
            raise BadInput(f"a derivation has {len(self.steps)} steps; the limit is {MAX_STEPS}")
        for layout in (self.start, *(layout for step in self.steps for layout in step.layouts)):
            layout.validate()
            if layout.swizzle or not 0 < layout.size <= MAX_ALGEBRA_ELEMENTS:
                raise BadInput(f"{layout} in a derivation needs 1 to {MAX_ALGEBRA_ELEMENTS:,} elements and no swizzle")

    def __str__(self) -> str:
        text = str(self.start)
        for step in self.steps:
            text = step.show(text)
        return text
