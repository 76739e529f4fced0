"""Writes the kernel of a case as a FlyDSL user would. Only validated numbers and names of ours go into it."""

from math import prod

import numpy as np
from msgspec import Struct

from stridefuzz.backends import mlir
from stridefuzz.backends.flydsl import plan
from stridefuzz.backends.flydsl.plan import ELEMENT_TYPES, FlyKnobs
from stridefuzz.backends.flydsl.views import Views, static, swizzled
from stridefuzz.oracles.case.algebra import Derivation
from stridefuzz.oracles.case.copy import Copy
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.layout import Layout, Nested, View
from stridefuzz.oracles.case.model import Case


class FlyKernel(Struct, frozen=True):
    """All that is compiled."""

    #: Defines the Python function `kernel`, given `flydsl.expr` as `fx`, and MLIR's dialect `scf`.
    source: str
    #: Its parameters, in MLIR.
    signature: str


#: A number; the name of a buffer, or "mask", and an offset in bytes; or the dynamic part of a tensor's layout.
Argument = int | tuple[str, int] | bytes
_BLOCK = "fx.block_idx.x"


class FlyLaunch(Struct):
    kernel: FlyKernel
    #: A byte for each element, which is 0 where the predicate is off.
    mask: bytes
    #: Of the kernel once it is lowered.
    arguments: dict[str, Argument]
    blocks: int
    threads: int


def launch_of(case: Case[Copy]) -> FlyLaunch:
    return _Writer(case).launch()


def _ordered(shape: tuple[int, int], major: int) -> str:
    return static(Layout(shape, (shape[1], 1) if major else (1, shape[0])))


class _Writer:
    def __init__(self, case: Case[Copy]) -> None:
        self.case, self.copy, self.knobs = case, case.op, case.knobs.typed(FlyKnobs)
        self.element = ELEMENT_TYPES[case.buffers[0].dtype]
        self.element_bits, self.lanes = DTYPES[case.buffers[0].dtype].bits, plan.lanes(case, self.knobs)
        sizes = self.copy.src.layout.sizes
        self.covered = self.knobs.covered(sizes) if self.knobs.method == "tiled" else sizes
        self.lines: list[str] = []
        self.types: dict[str, str] = {}
        self.arguments: dict[str, Argument] = {}
        #: Bounds may do a predicate's work.
        self.is_masked = bool(self.copy.predicate) and self.knobs.bounds != "predicate"
        self.views = Views(self.knobs, self.element_bits)

    def launch(self) -> FlyLaunch:
        copy, knobs = self.copy, self.knobs
        end = copy.dst.layout.reach()[1]
        if knobs.bounds == "predicate":
            end = int(plan.offsets_of(copy.dst.layout)[plan.flags(copy)].max(initial=-1)) + 1
        self._tensor("source", copy.src, copy.src_derivation, copy.src.layout.reach()[1])
        self._tensor("target", copy.dst, copy.dst_derivation, end)
        if knobs.method == "elements" and knobs.coordinates:
            for tensor in ("source", "target"):
                compact = f"fx.make_ordered_layout(fx.get_shape({tensor}), 0)"
                self.lines.append(f"{tensor}_at = fx.idx2crd(fx.block_idx.x, {compact})")
            self.lines.append("target[target_at] = source[source_at]")
        elif knobs.method == "elements":
            self.lines.append("target[fx.block_idx.x] = source[fx.block_idx.x]")
        elif knobs.method == "vector":
            self.lines.append("target.store(source.load())")
        else:
            self._through_atom()
        types, arguments = self.types, self.arguments
        if self.is_masked:
            types["mask"], arguments["mask"] = "!fly.ptr<i8, global>", ("mask", 0)
        widths = ("i32", "i64") if knobs.index_bits == 32 else ("i64", "i32")
        types |= {name: widths[knobs.other_width >> at & 1] for at, name in enumerate(self.views.numbers)}
        arguments |= self.views.numbers
        blocks = prod(self.covered) // plan.staged(self.case, knobs)
        if knobs.loop != "none":
            types["trips"], arguments["trips"], blocks = "i32", blocks, 1
            self._loop()
        source = "\n    ".join([f"def kernel({', '.join(types)}):", *self.lines]) + "\n"
        signature = ", ".join([f"%{name}: {kind}" for name, kind in types.items()])
        return FlyLaunch(FlyKernel(source, signature), self._mask(), arguments, blocks, prod(knobs.threads))

    def _tensor(self, tensor: str, view: View, derivation: Derivation | None, end: int) -> None:
        name, knobs = view.buffer, self.knobs
        element, align = mlir.element(self.case.buffers[0].dtype), f", align<{knobs.align}>" * bool(knobs.align)
        if not knobs.tensors:
            self.types[name], self.arguments[name] = f"!fly.ptr<{element}, global{align}>", (name, 0)
            self.lines += self.views.lines(tensor, view, derivation, end)
            return
        layout, packed = self.views.as_argument(view.layout, self.lanes if knobs.uses_atom else 1)
        self.types[name] = f"!fly.memref<{element}, global, {layout}{align}>"
        self.arguments[name] = name, view.offset * self.element_bits // 8
        if packed:
            self.arguments[f"the layout of {name}"] = packed
        self.lines += [f"{tensor} = {name}", *self.views.describing(tensor, end)]

    def _loop(self) -> None:
        """As `@flyc.kernel` rewrites `for block in range(trips)`, round all that depends on the block."""
        first = next(number for number, line in enumerate(self.lines) if _BLOCK in line)
        body = ["block = fx.Int32(block)", *(line.replace(_BLOCK, "block") for line in self.lines[first:])]
        head = "for block in scf.for_(*(fx.Int32(bound).ir_value() for bound in (0, trips, 1))):"
        self.lines[first:] = [head, *(f"    {line}" for line in [*body, "scf.yield_([])"])]

    def _copy(self, atom: str, source: str, target: str, predicate: str = "") -> str:
        for tensor, offset in self.views.soffsets.items():
            if tensor in (source, target):
                atom = f'{atom}.set_value("soffset", fx.Int32({offset}))'
        return f"fx.copy({atom}, {source}, {target}{predicate})"

    def _mask(self) -> bytes:
        """Where tiles hang over the edge of a matrix, the predicate is off."""
        if not self.is_masked:
            return b""
        columns = plan.flags(self.copy).reshape(-1, self.copy.src.layout.sizes[0])
        mask = np.zeros((prod(self.covered[1:]), self.covered[0]), bool)
        mask[: len(columns), : columns.shape[1]] = columns
        return mask.tobytes()

    def _atom(self, name: str, bits: int) -> None:
        operation = "fx.rocdl.BufferCopy" if self.knobs.buffer else "fx.UniversalCopy"
        self.lines.append(f"{name} = fx.make_copy_atom({operation}({bits}), fx.{self.element})")

    def _through_atom(self) -> None:
        knobs, add, shape = self.knobs, self.lines.append, self.copy.src.layout.shape
        self._atom("atom", knobs.atom_bits)
        tensors = ["source", "target"]
        if self.is_masked:
            covered = "fx.get_shape(source)"
            if knobs.method == "tiled":
                is_dynamic = knobs.dynamic == "shapes"
                covered = self.views.dynamic("mask_size", self.covered) if is_dynamic else str(self.covered)
            add(f"wanted = fx.make_view(mask, fx.make_ordered_layout({covered}, 0))")
            if knobs.coordinates:
                add("places = fx.make_view((0, 0), fx.make_identity_layout(fx.get_shape(source)))")
            tensors.append("places" if knobs.coordinates else "wanted")
        if knobs.method == "tiled":
            self._tile(tensors)
            return
        if knobs.via == "indexed":
            self._load(self._copy("atom", "source", "registers"))
            tensors = ["registers", "target"]
        if knobs.loop == "prefetch":
            self._prefetch(shape)
            return
        if knobs.method == "slices":
            assert isinstance(shape, tuple)
            for tensor in tensors:
                add(f"{tensor} = fx.slice(fx.group({tensor}, 1, {len(shape)}), (None, fx.block_idx.x))")
            shape = (shape[0],)
        rest = () if isinstance(shape, int) else shape[1:]
        flags = rest if knobs.reduced else 1 if isinstance(shape, int) else (1, *rest)
        predicate = self._predicate("pred", "wanted", flags, self.lanes)
        if knobs.via == "shared":
            self._stage("fx.make_ordered_layout(fx.get_shape(source), 0)")
            self._through_shared("stage", "stage", predicate, predicate)
        elif knobs.via == "indexed":
            add(self._copy("atom", "registers", "target"))
        else:
            self._move(predicate)

    def _prefetch(self, shape: Nested) -> None:
        assert isinstance(shape, tuple)
        self.lines += [f"{tensor}s = fx.group({tensor}, 1, {len(shape)})" for tensor in ("source", "target")]
        self.lines.append("source = fx.slice(sources, (None, 0))")
        self._load(self._copy("atom", "source", "registers"))
        self.lines += [
            f"target = fx.slice(targets, (None, {_BLOCK}))",
            self._copy("atom", "registers", "target"),
            f"source = fx.slice(sources, (None, ({_BLOCK} + 1) % fx.Int32(trips)))",
            self._copy("atom", "source", "registers"),
        ]

    def _tile(self, tensors: list[str]) -> None:
        knobs, add = self.knobs, self.lines.append
        for tensor in tensors:
            add(f"{tensor} = fx.slice(fx.zipped_divide({tensor}, {knobs.block_tile}), (None, fx.block_idx.x))")
        loading = self._copier("loader", "atom", knobs.major, self.lanes)
        if knobs.via == "shared":
            # One thread loads an element and another stores it.
            storing = self._copier("storer", "atom", 1 - knobs.major, self.lanes)
            add("source, target = loader.partition_S(source), storer.partition_D(target)")
            self._stage(_ordered(knobs.block_tile, knobs.major))
            self._through_shared("loader.partition_D(stage)", "storer.partition_S(stage)", loading, storing)
        elif knobs.store_bits:
            self._atom("store_atom", knobs.store_bits)
            storing = self._copier("storer", "store_atom", knobs.major, knobs.store_bits // self.element_bits)
            add("source, target = loader.partition_S(source), storer.partition_D(target)")
            self._load(self._copy("atom", "source", "registers", loading))
            add(self._copy("store_atom", "storer.retile(registers)", "target", storing))
        else:
            add("source, target = loader.partition_S(source), loader.partition_D(target)")
            self._move(loading)

    def _copier(self, name: str, atom: str, order: int, lanes: int) -> str:
        """Makes this thread's slice of a tiled copy, and gives the argument that passes its predicate."""
        knobs = self.knobs
        self.lines += [
            f"tile, tv = fx.make_layout_tv({_ordered(knobs.threads, order)}, {_ordered(knobs.values, knobs.major)})",
            f"{name} = fx.make_tiled_copy({atom}, tv, tile).get_slice(fx.thread_idx.x)",
        ]
        flags = f"{name}.partition_S({'places' if knobs.coordinates else 'wanted'})"
        atoms = prod(knobs.values) // lanes
        if not knobs.reduced:
            return self._predicate(f"{name}_pred", flags, ((1, atoms), *knobs.repeats), lanes)
        # As in FlyDSL's own examples, the predicate takes its shape from the partition.
        self.lines += [
            f"flags = {flags}[(0, None), None, None]",
            f"{name}_pred = fx.make_fragment_like(flags, fx.Boolean)",
        ]
        return self._fill(f"{name}_pred", atoms * prod(knobs.repeats), "flags[i]")

    def _predicate(self, name: str, flags: str, shape: Nested, lanes: int) -> str:
        """Fills a register with a flag for each atom, and gives the argument that passes it to a copy."""
        if not self.is_masked:
            return ""
        self.lines.append(f"{name}, flags = fx.make_rmem_tensor({shape}, fx.Boolean), {flags}")
        return self._fill(name, Layout(shape, shape).size, f"flags[i * {lanes}]")

    def _fill(self, name: str, count: int, flag: str) -> str:
        flag = f"wanted[{flag}]" if self.knobs.coordinates else flag
        self.lines += [f"for i in range({count}):", f"    {name}[i] = {flag} != 0"]
        return f", pred={name}"

    def _move(self, predicate: str) -> None:
        if self.knobs.via == "direct":
            self.lines.append(self._copy("atom", "source", "target", predicate))
        else:
            self._load(self._copy("atom", "source", "registers", predicate))
            self.lines.append(self._copy("atom", "registers", "target", predicate))

    def _load(self, copy: str) -> None:
        plain = f"fx.make_rmem_tensor(fx.get_shape(source), fx.{self.element})"
        registers = "fx.make_fragment_like(source)" if self.knobs.via == "fragment" else plain
        self.lines += [f"registers = {registers}", copy]

    def _stage(self, layout: str) -> None:
        if self.knobs.shared_swizzle:
            self.lines.append(f"stage_layout = {layout}")
            layout = swizzled("stage_layout", *self.knobs.shared_swizzle)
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
        self._load(self._copy("atom", "source", "registers", load_predicate))
        self.lines += [f"fx.copy(plain, registers, {written})", "fx.gpu.barrier()"]
        self._load(f"fx.copy(plain, {read}, registers)")
        self.lines.append(self._copy("atom", "registers", "target", store_predicate))
