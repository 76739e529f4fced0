"""How a layout is reached through the layout algebra of CuTe, for backends that have one to test."""

from typing import ClassVar, Literal

from msgspec import Struct

from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.layout import Layout

#: The oracle lists every offset of every layout on the way.
MAX_ALGEBRA_ELEMENTS = 1 << 16
MAX_STEPS = 16

Arrangement = Literal["logical", "zipped", "tiled", "flat"]
#: Of a product. These two pair each mode of the layout with the tiler's: the layout's first, or the tiler's.
Interleaving = Literal["blocked", "raked"]
#: One layout for the whole, or one for each mode. None leaves its mode alone.
Tiler = Layout | tuple[Layout | None, ...]


class _Step(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, tag_field="step"):
    #: It goes through the modes of its operand in the order of their strides.
    sorts_strides: ClassVar[bool] = False

    @property
    def name(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def operand(self) -> Tiler | None:
        return None

    @property
    def layouts(self) -> list[Layout]:
        operands = self.operand if isinstance(self.operand, tuple) else (self.operand,)
        return [layout for layout in operands if layout]

    def show(self, operand: str) -> str:
        if isinstance(self.operand, tuple):
            return f"{self.name}({operand}, [{', '.join(map(str, self.operand))}])"
        return f"{self.name}({', '.join([operand, *map(str, self.layouts)])})"


class Coalesce(_Step, frozen=True, tag="coalesce"):
    """The same offsets in the same order, from as few modes as can give them."""


class Compose(_Step, frozen=True, tag="composition"):
    """The elements at the positions that `inner` lists: in the whole, or in each mode."""

    inner: Tiler

    @property
    def operand(self) -> Tiler:
        return self.inner


class Complement(_Step, frozen=True, tag="complement"):
    """Where to lay the layout down again and again so that it covers the offsets below `size`."""

    sorts_strides = True

    size: int

    def show(self, operand: str) -> str:
        return f"{self.name}({operand}, {self.size})"


class Divide(_Step, frozen=True, tag="divide"):
    """Splits into a tile and the places of the tiles: the whole by one layout, or each mode by its own."""

    arrangement: Arrangement
    tiler: Tiler

    @property
    def name(self) -> str:
        return f"{self.arrangement}_divide"

    @property
    def operand(self) -> Tiler:
        return self.tiler


class Product(_Step, frozen=True, tag="product"):
    """The layout laid down again and again, at those of its complement's places that `tiler` lists."""

    sorts_strides = True

    arrangement: Literal[Arrangement, Interleaving]
    tiler: Layout

    @property
    def name(self) -> str:
        return f"{self.arrangement}_product"

    @property
    def operand(self) -> Layout:
        return self.tiler


class Inverse(_Step, frozen=True, tag="inverse"):
    """The position of offset 0, of offset 1, and so on to the first that is missing. A left inverse may miss none."""

    sorts_strides = True

    side: Literal["right", "left"]

    @property
    def name(self) -> str:
        return f"{self.side}_inverse"


class Select(_Step, frozen=True, tag="select"):
    """Some of the modes, in any order."""

    modes: tuple[int, ...]

    def show(self, operand: str) -> str:
        return f"{self.name}({operand}, {list(self.modes)})"


Step = Coalesce | Compose | Complement | Divide | Product | Inverse | Select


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
