"""Writes the lines of a kernel that make its tensors, and gathers the numbers that they take at run time."""

import re
import struct

from stridefuzz.backends.flydsl.plan import FlyKnobs
from stridefuzz.oracles.case.algebra import Complement, Derivation, Product, Select, Step
from stridefuzz.oracles.case.layout import Layout, Nested, View


def static(layout: Layout) -> str:
    return f"fx.make_layout({layout.shape}, {layout.stride})"


def swizzled(layout: str, bits: int, base: int, shift: int) -> str:
    return f"fx.make_composed_layout(fx.static(fx.SwizzleType.get({bits}, {base}, {shift})), {layout})"


def _tuple(items: list[str]) -> str:
    return f"({', '.join(items)}{',' * (len(items) == 1)})"


def _scaled(nested: Nested, factor: int) -> Nested:
    return nested * factor if isinstance(nested, int) else tuple([_scaled(mode, factor) for mode in nested])


def _in_bits(layout: Layout, bits: int) -> Layout:
    """An operand whose first mode is contiguous, as a layout of single bits."""
    shape, stride = layout.shape, _scaled(layout.stride, bits)
    if isinstance(shape, int) or isinstance(stride, int):
        return Layout(_scaled(shape, bits), 1)
    return Layout((_scaled(shape[0], bits), *shape[1:]), (1, *stride[1:]))


class Views:
    def __init__(self, knobs: FlyKnobs, element_bits: int) -> None:
        self._knobs, self._element_bits = knobs, element_bits
        self._keep_static = knobs.keep_static
        self.numbers: dict[str, int] = {}
        #: By tensor, where the atoms add its offset.
        self.soffsets: dict[str, str] = {}

    def lines(self, tensor: str, view: View, derivation: Derivation | None, end: int) -> list[str]:
        name, pointer, knobs = view.buffer, view.buffer, self._knobs
        lines, layout = [], f"{name}_layout"
        unit = self._element_bits if knobs.recast else 1
        steps = derivation.steps if derivation else ()
        if derivation:
            # FlyDSL, like CuTe, must know the strides of a layout to sort them.
            is_sorted = any(step.sorts_strides for step in steps)
            lines.append(
                f"{layout} = {static(derivation.start) if is_sorted else self._layout(name, derivation.start)}"
            )
            lines += [f"{layout} = {self._step(name, layout, step)}" for step in steps if not knobs.on_tensor]
        else:
            layout = self._layout(name, _in_bits(view.layout, unit) if knobs.recast else view.layout)
        if swizzle := view.layout.swizzle:
            lines.append(f"{name}_layout = {layout}")
            layout = swizzled(f"{name}_layout", swizzle.bits, swizzle.base + unit.bit_length() - 1, swizzle.shift)
        if knobs.recast:
            lines.append(f"{name}_layout = fx.recast_layout({layout}, 1, {unit})")
            layout = f"{name}_layout"
        offset = str(view.offset) if knobs.dynamic == "none" else self._number(f"{name}_offset", view.offset)
        if knobs.soffset:
            self.soffsets[tensor] = offset
        elif offset != "0":
            pointer = f"fx.add_offset({name}, fx.make_int_tuple({offset}))"
        lines.append(f"{tensor} = fx.make_view({pointer}, {layout})")
        lines += self.describing(tensor, end)
        return lines + [f"{tensor} = {self._step(name, tensor, step)}" for step in steps if knobs.on_tensor]

    def describing(self, tensor: str, end: int) -> list[str]:
        """Makes a tensor's buffer descriptor, if it has one. `end` is in elements."""
        bounds = {"none": "", "layout": ", max_size=False"}.get(self._knobs.bounds)
        if bounds is None:
            size, is_static = -(-end * self._element_bits // 8), self._knobs.dynamic == "none"
            bounds = f", num_records_bytes={size if is_static else self._number(f'{tensor}_bytes', size)}"
        return [f"{tensor} = fx.rocdl.make_buffer_tensor({tensor}{bounds})"] if self._knobs.buffer else []

    def as_argument(self, layout: Layout, lanes: int) -> tuple[str, bytes]:
        """The layout of a tensor's type, and its dynamic numbers as `flydsl.compiler` packs them."""
        knobs, earlier = self._knobs, self.numbers
        self.numbers = {}
        text, packed = ":".join(self._shape_and_stride("", layout)), b""
        for name, value in self.numbers.items():
            is_wide = name.startswith("_stride") and knobs.index_bits == 64
            known = ["i64"] * is_wide + [f"div={lanes}"] * (
                name.startswith("_stride") and lanes > 1 and not value % lanes
            )
            text = re.sub(rf"\b{name}\b", f"?{{{' '.join(known)}}}" if known else "?", text)
            packed += struct.pack("<q" if is_wide else "<i", value)
        self.numbers = earlier
        return text.replace(",)", ")"), packed

    def dynamic(self, name: str, nested: Nested, static_mode: int | None = None) -> str:
        if isinstance(nested, int):
            return str(nested) if static_mode == 0 else self._number(name, nested)
        modes = enumerate(nested)
        return _tuple([str(mode) if at == static_mode else self.dynamic(f"{name}{at}_", mode) for at, mode in modes])

    def _number(self, name: str, value: int) -> str:
        """A parameter that holds `value`, unless this is one of the numbers that stay static."""
        self._keep_static, is_static = divmod(self._keep_static, 2)
        if is_static:
            return str(value)
        self.numbers[name] = value
        return name

    def _layout(self, name: str, layout: Layout) -> str:
        return f"fx.make_layout({', '.join(self._shape_and_stride(name, layout))})"

    def _shape_and_stride(self, name: str, layout: Layout) -> tuple[str, str]:
        """What the atom is given stays static, or no compiler could know that it fits."""
        knobs, shape, stride = self._knobs, str(layout.shape), str(layout.stride)
        atom_mode = 0 if knobs.method in ("copy", "slices") else None
        if knobs.dynamic == "shapes":
            shape = self.dynamic(f"{name}_size", layout.shape, atom_mode)
        if knobs.dynamic != "none":
            if knobs.method == "tiled" and knobs.atom_bits > self._element_bits:
                atom_mode = knobs.major
            stride = self.dynamic(f"{name}_stride", layout.stride, atom_mode)
        return shape, stride

    def _step(self, name: str, layout: str, step: Step) -> str:
        operands = [static(operand) for operand in step.layouts]
        if isinstance(step.operand, tuple):
            operands = [f"fx.make_tile({', '.join([static(tile) if tile else 'None' for tile in step.operand])})"]
        elif isinstance(step, Complement):
            size = self._number(f"{name}_cover", step.size) if self._knobs.dynamic == "shapes" else step.size
            operands = [f"fx.make_int_tuple({size})"]
        elif isinstance(step, Product):
            operands = [self._layout(f"{name}_tiler{len(self.numbers)}", step.tiler)]
        elif isinstance(step, Select):
            operands = [str(list(step.modes))]
        return f"fx.{step.name}({', '.join([layout, *operands])})"
