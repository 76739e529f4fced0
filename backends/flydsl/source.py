"""Writes the kernel of a case as a FlyDSL user would. Only validated numbers and names of ours go into it."""

from math import prod

from msgspec import Struct

from stridefuzz.backends.flydsl import plan
from stridefuzz.backends.flydsl.plan import ELEMENT_TYPES, FlyKnobs
from stridefuzz.oracles.case.algebra import Complement, Derivation, Divide, Step
from stridefuzz.oracles.case.copy import Copy
from stridefuzz.oracles.case.layout import Layout, Nested, View
from stridefuzz.oracles.case.model import Case


class Kernel(Struct, frozen=True):
    """All that is compiled."""

    #: Defines the Python function `kernel`, given `flydsl.expr` as `fx`.
    source: str
    #: Its parameters, in MLIR.
    signature: str


class Launch(Struct):
    """A kernel takes src, dst, the mask if there is one, and then `numbers`."""

    kernel: Kernel
    #: A byte for each element, which is 0 where the predicate is off.
    mask: bytes
    numbers: dict[str, int]
    blocks: int
    threads: int


def launch_of(case: Case) -> Launch:
    return _Writer(case).launch()


def _tuple(items: list[str]) -> str:
    return f"({', '.join(items)}{',' * (len(items) == 1)})"


def _static(layout: Layout) -> str:
    return f"fx.make_layout({layout.shape}, {layout.stride})"


def _ordered(shape: tuple[int, int], major: int) -> str:
    return _static(Layout(shape, (shape[1], 1) if major else (1, shape[0])))


def _swizzled(layout: str, bits: int, base: int, shift: int) -> str:
    return f"fx.make_composed_layout(fx.static(fx.SwizzleType.get({bits}, {base}, {shift})), {layout})"


class _Writer:
    def __init__(self, case: Case) -> None:
        assert isinstance(case.op, Copy)
        self.case, self.copy, self.knobs = case, case.op, case.knobs.typed(FlyKnobs)
        self.element, self.mlir_element = ELEMENT_TYPES[case.buffers[0].dtype]
        self.lanes = plan.lanes(case, self.knobs)
        sizes = self.copy.src.layout.sizes
        self.covered = self.knobs.covered(sizes) if self.knobs.method == "tiled" else sizes
        self.lines: list[str] = []
        self.numbers: dict[str, int] = {}
        self._keep_static = self.knobs.keep_static

    def launch(self) -> Launch:
        copy, knobs = self.copy, self.knobs
        self._view("source", copy.src, copy.src_derivation)
        self._view("target", copy.dst, copy.dst_derivation)
        if knobs.method == "elements":
            self.lines.append("target[fx.block_idx.x] = source[fx.block_idx.x]")
        elif knobs.method == "vector":
            self.lines.append("target.store(source.load())")
        else:
            self._through_atom()
        types = dict.fromkeys(("src", "dst"), f"!fly.ptr<{self.mlir_element}, global>")
        if copy.predicate:
            types["mask"] = "!fly.ptr<i8, global>"
        types |= dict.fromkeys(self.numbers, f"i{knobs.index_bits}")
        source = "\n    ".join([f"def kernel({', '.join(types)}):", *self.lines]) + "\n"
        signature = ", ".join([f"%{name}: {kind}" for name, kind in types.items()])
        blocks = prod(self.covered) // plan.staged(self.case, knobs)
        return Launch(Kernel(source, signature), self._mask(), self.numbers, blocks, prod(knobs.threads))

    def _mask(self) -> bytes:
        """Where tiles hang over the edge of a matrix, the predicate is off."""
        predicate, layout = self.copy.predicate, self.copy.src.layout
        if not predicate:
            return b""
        mask = (predicate.replace("0", "\0").encode() * (layout.size // len(predicate) + 1))[: layout.size]
        rows = layout.sizes[0]
        columns = (mask[at : at + rows].ljust(self.covered[0], b"\0") for at in range(0, len(mask), rows))
        return b"".join(columns).ljust(prod(self.covered), b"\0")

    def _number(self, name: str, value: int) -> str:
        """A parameter that holds `value`, unless this is one of the numbers that stay static."""
        self._keep_static, is_static = divmod(self._keep_static, 2)
        if is_static:
            return str(value)
        self.numbers[name] = value
        return name

    def _dynamic(self, name: str, nested: Nested, static_mode: int | None) -> str:
        if isinstance(nested, int):
            return str(nested) if static_mode == 0 else self._number(name, nested)
        modes = enumerate(nested)
        return _tuple(
            [str(mode) if at == static_mode else self._dynamic(f"{name}{at}_", mode, None) for at, mode in modes]
        )

    def _layout(self, name: str, layout: Layout) -> str:
        """What the atom is given stays static, or no compiler could know that it fits."""
        knobs, shape, stride = self.knobs, str(layout.shape), str(layout.stride)
        atom_mode = 0 if knobs.method in ("copy", "slices") else None
        if knobs.dynamic == "shapes":
            shape = self._dynamic(f"{name}_size", layout.shape, atom_mode)
        if knobs.dynamic != "none":
            atom_mode = knobs.major if knobs.method == "tiled" and self.lanes > 1 else atom_mode
            stride = self._dynamic(f"{name}_stride", layout.stride, atom_mode)
        return f"fx.make_layout({shape}, {stride})"

    def _step(self, name: str, layout: str, step: Step) -> str:
        operands = [_static(operand) for operand in step.layouts]
        if isinstance(step, Divide) and not isinstance(step.tiler, Layout):
            operands = [f"fx.make_tile({', '.join(operands)})"]
        elif isinstance(step, Complement):
            size = self._number(f"{name}_cover", step.size) if self.knobs.dynamic == "shapes" else step.size
            operands = [f"fx.make_int_tuple({size})"]
        return f"fx.{step.name}({', '.join([layout, *operands])})"

    def _view(self, tensor: str, view: View, derivation: Derivation | None) -> None:
        name, pointer = view.buffer, view.buffer
        if derivation:
            # FlyDSL, like CuTe, must sort the strides of a layout to take its complement.
            is_sorted = any(isinstance(step, Complement) for step in derivation.steps)
            start, layout = derivation.start, f"{name}_layout"
            self.lines.append(f"{layout} = {_static(start) if is_sorted else self._layout(name, start)}")
            self.lines += [f"{layout} = {self._step(name, layout, step)}" for step in derivation.steps]
        else:
            layout = self._layout(name, view.layout)
        if swizzle := view.layout.swizzle:
            self.lines.append(f"{name}_layout = {layout}")
            layout = _swizzled(f"{name}_layout", swizzle.bits, swizzle.base, swizzle.shift)
        offset = str(view.offset) if self.knobs.dynamic == "none" else self._number(f"{name}_offset", view.offset)
        if offset != "0":
            pointer = f"fx.add_offset({name}, fx.make_int_tuple({offset}))"
        self.lines.append(f"{tensor} = fx.make_view({pointer}, {layout})")
        if self.knobs.buffer:
            self.lines.append(f"{tensor} = fx.rocdl.make_buffer_tensor({tensor})")

    def _through_atom(self) -> None:
        knobs, add, shape = self.knobs, self.lines.append, self.copy.src.layout.shape
        operation = "fx.rocdl.BufferCopy" if knobs.buffer else "fx.UniversalCopy"
        add(f"atom = fx.make_copy_atom({operation}({knobs.atom_bits}), fx.{self.element})")
        tensors = ["source", "target"]
        if self.copy.predicate:
            covered = "fx.get_shape(source)"
            if knobs.method == "tiled":
                is_dynamic = knobs.dynamic == "shapes"
                covered = self._dynamic("mask_size", self.covered, None) if is_dynamic else str(self.covered)
            add(f"wanted = fx.make_view(mask, fx.make_ordered_layout({covered}, 0))")
            tensors.append("wanted")
        if knobs.method == "tiled":
            self._tile(tensors)
            return
        if knobs.method == "slices":
            assert isinstance(shape, tuple)
            for tensor in tensors:
                add(f"{tensor} = fx.slice(fx.group({tensor}, 1, {len(shape)}), (None, fx.block_idx.x))")
            shape = (shape[0],)
        predicate = self._predicate("pred", "wanted", 1 if isinstance(shape, int) else (1, *shape[1:]))
        if knobs.via == "shared":
            self._stage("fx.make_ordered_layout(fx.get_shape(source), 0)")
            self._through_shared("stage", "stage", predicate, predicate)
        else:
            self._move(predicate)

    def _tile(self, tensors: list[str]) -> None:
        knobs, add = self.knobs, self.lines.append
        for tensor in tensors:
            add(f"{tensor} = fx.slice(fx.zipped_divide({tensor}, {knobs.block_tile}), (None, fx.block_idx.x))")
        # Through shared memory, one thread loads an element and another stores it.
        orders = (
            {"loader": knobs.major, "storer": 1 - knobs.major} if knobs.via == "shared" else {"loader": knobs.major}
        )
        for name, order in orders.items():
            add(
                f"tile, tv = fx.make_layout_tv({_ordered(knobs.threads, order)}, {_ordered(knobs.values, knobs.major)})"
            )
            add(f"{name} = fx.make_tiled_copy(atom, tv, tile).get_slice(fx.thread_idx.x)")
        add(f"source, target = loader.partition_S(source), {list(orders)[-1]}.partition_D(target)")
        shape = ((1, prod(knobs.values) // self.lanes), *knobs.repeats)
        predicates = [self._predicate(f"{name}_pred", f"{name}.partition_S(wanted)", shape) for name in orders]
        if knobs.via == "shared":
            self._stage(_ordered(knobs.block_tile, knobs.major))
            self._through_shared("loader.partition_D(stage)", "storer.partition_S(stage)", *predicates)
        else:
            self._move(*predicates)

    def _predicate(self, name: str, wanted: str, shape: Nested) -> str:
        """Fills a register with a flag for each atom, and gives the argument that passes it to a copy."""
        if not self.copy.predicate:
            return ""
        self.lines += [
            f"{name}, flags = fx.make_rmem_tensor({shape}, fx.Boolean), {wanted}",
            f"for i in range({Layout(shape, shape).size}):",
            f"    {name}[i] = flags[i * {self.lanes}] != 0",
        ]
        return f", pred={name}"

    def _move(self, predicate: str) -> None:
        if self.knobs.via == "direct":
            self.lines.append(f"fx.copy(atom, source, target{predicate})")
        else:
            self._through_registers(
                f"fx.copy(atom, source, registers{predicate})", f"fx.copy(atom, registers, target{predicate})"
            )

    def _through_registers(self, load: str, store: str) -> None:
        plain = f"fx.make_rmem_tensor(fx.get_shape(source), fx.{self.element})"
        registers = "fx.make_fragment_like(source)" if self.knobs.via == "fragment" else plain
        self.lines += [f"registers = {registers}", load, store]

    def _stage(self, layout: str) -> None:
        if self.knobs.shared_swizzle:
            self.lines.append(f"stage_layout = {layout}")
            layout = _swizzled("stage_layout", *self.knobs.shared_swizzle)
        self.lines.append(f"stage = fx.make_view(fx.recast_iter(fx.{self.element}, fx.get_dyn_shared()), {layout})")

    def _through_shared(self, written: str, read: str, load_predicate: str, store_predicate: str) -> None:
        if not self.knobs.buffer:
            load, store = (
                f"fx.copy(atom, source, {written}{load_predicate})",
                f"fx.copy(atom, {read}, target{store_predicate})",
            )
            self.lines += [load, "fx.gpu.barrier()", store]
            return
        # A buffer atom moves only between global memory and registers.
        self.lines.append(f"plain = fx.make_copy_atom(fx.UniversalCopy({self.knobs.atom_bits}), fx.{self.element})")
        self._through_registers(
            f"fx.copy(atom, source, registers{load_predicate})", f"fx.copy(plain, registers, {written})"
        )
        self.lines.append("fx.gpu.barrier()")
        self._through_registers(
            f"fx.copy(plain, {read}, registers)", f"fx.copy(atom, registers, target{store_predicate})"
        )
