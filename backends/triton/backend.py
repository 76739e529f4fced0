"""The `triton` backend: runs each copy, pad or cast on the kernel that its knobs name, and each tile on its own."""

from math import prod
from typing import Any

from triton.compiler.errors import CompilationError
from triton.runtime.errors import OutOfResources

from stridefuzz.backends.base import Files
from stridefuzz.backends.gpu.tensor import PlacedBuffers
from stridefuzz.backends.memory.host import GuardedMemory
from stridefuzz.backends.memory.permissions import Permission, permission
from stridefuzz.backends.triton import kernels
from stridefuzz.backends.triton.base import LaunchingBackend
from stridefuzz.backends.triton.choice import make_device
from stridefuzz.backends.triton.decorated import Decorated
from stridefuzz.backends.triton.front_end import FrontEnd
from stridefuzz.backends.triton.knobs import PREDICATE, TritonKnobs
from stridefuzz.backends.triton.launch import DoesNotCompile, TritonLaunch, TritonTensor
from stridefuzz.backends.triton.tile_source import function_of, source_of
from stridefuzz.oracles.case.call import Contract
from stridefuzz.oracles.case.copy import Copy
from stridefuzz.oracles.case.exchange import Expectation, Grounds, Kind, Setup
from stridefuzz.oracles.case.layout import Layout, View
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.program.graph import Program
from stridefuzz.oracles.case.program.steps import Pad
from stridefuzz.oracles.case.tile.operation import Tile

_KERNELS = {
    name: Decorated(getattr(kernels, name)).function
    for name in ("copy_flat", "copy_tiled", "copy_described", "pad_described", "cast")
}
#: A kernel's name, its grid, and its arguments after the two pointers.
_Plan = tuple[str, tuple[int, ...], list[Any]]


class TritonBackend(LaunchingBackend[Copy | Program | Tile]):
    def __init__(self) -> None:
        super().__init__(make_device("auto", self.notice, for_users_kernel=False))
        self._front_end = FrontEnd()

    def short_reproducer(self, case: Case, expectation: Expectation, kind: Kind) -> Files:
        # Only an export needs it.
        from stridefuzz.backends.triton.short import short_reproducer

        launch = launch_of(case, GuardedMemory(case, Setup(expectation.initial)))
        files = short_reproducer(case, expectation, launch, kind, is_compiled=self.device != "interpreter")
        return {**files, **self._code_of(launch)} if files else {}

    def _launch(self, case: Case, memory: PlacedBuffers) -> TritonLaunch:
        return launch_of(case, memory)

    def _grounds(self, launch: TritonLaunch, failure: DoesNotCompile) -> Grounds:
        """A card's front end may lack a type that another card has, but no later pass may fail."""
        self._front_end.require_valid(launch)
        return Grounds.DECLINED if isinstance(failure.__cause__, CompilationError | OutOfResources) else Grounds.ERROR

    def _permissions(self, case: Case) -> list[Permission]:
        views = _views(case)
        # A permission knows no swizzle, which keeps within the buffer.
        plain = [_whole(case, view.buffer) if view.layout.swizzle else view for view in views]
        return [permission(buffer, Contract(view)) for buffer, view in zip(case.buffers, plain, strict=True)]


def launch_of(case: Case, memory: PlacedBuffers) -> TritonLaunch:
    knobs = case.knobs.typed(TritonKnobs)
    if isinstance(case.op, Tile):
        return _tile_launch(case, memory, knobs)
    src, dst, *predicate = (TritonTensor(case, memory, view) for view in _views(case))
    if isinstance(case.op, Program):
        name, grid, rest = _program(case.op, knobs)
    elif knobs.style == "flat":
        name, grid, rest = _flat(src.view.layout, dst.view.layout, predicate[0] if predicate else None, knobs)
    else:
        name, grid, rest = _tiled(src.view.layout, dst.view.layout, knobs)
    values = dict(zip(_KERNELS[name].arg_names, [src, dst, *rest], strict=True))
    return TritonLaunch(_KERNELS[name], grid, values | {"num_warps": knobs.num_warps})


def _tile_launch(case: Case[Tile], memory: PlacedBuffers, knobs: TritonKnobs) -> TritonLaunch:
    tile, kernel = case.op, function_of(source_of(case))
    pointers = [
        TritonTensor(case, memory, View(buffer.name, Layout(buffer.length - origin, 1), origin))
        for buffer, origin in zip(case.buffers, (tile.src_origin, tile.dst_origin, 0), strict=False)
    ]
    arguments = [*pointers, *tile.scalars, *([tile.blocks] if knobs.programs else [])]
    values = dict(zip(kernel.arg_names, arguments, strict=True))
    return TritonLaunch(kernel, (knobs.programs or tile.blocks,), values | {"num_warps": knobs.num_warps})


def _views(case: Case) -> list[View]:
    """One for each buffer."""
    if isinstance(case.op, Copy):
        return [case.op.src, case.op.dst, *([_whole(case, PREDICATE)] if case.op.predicate else [])]
    return [_whole(case, buffer.name) for buffer in case.buffers]


def _whole(case: Case, name: str) -> View:
    return View(name, Layout(case.buffer(name).length, 1))


def _blocks(size: int, block: int) -> int:
    return -(-size // block)


def _flat(src: Layout, dst: Layout, predicate: TritonTensor | None, knobs: TritonKnobs) -> _Plan:
    swizzles = [
        ((1 << each.bits) - 1 << each.base, each.shift) if each else (0, 0) for each in (src.swizzle, dst.swizzle)
    ]
    period = predicate.numel() if predicate is not None else 1
    rest = [predicate, period, src.size, src.sizes, src.strides, dst.sizes, dst.strides, *swizzles, knobs.columns]
    return "copy_flat", (knobs.programs or _blocks(src.size, knobs.columns),), rest


def _tiled(src: Layout, dst: Layout, knobs: TritonKnobs) -> _Plan:
    sizes = (*src.sizes, 1, 1)[:3]
    grid = (_blocks(sizes[0], knobs.columns), _blocks(sizes[1], knobs.rows), sizes[2])
    constants = [knobs.rows, knobs.columns, knobs.transposed]
    if knobs.style == "tiled":
        return "copy_tiled", grid, [sizes, (*src.strides, 0, 0)[:3], (*dst.strides, 0, 0)[:3], *constants]
    pitch = dst.strides[0 if knobs.transposed else 1]
    return "copy_described", grid, [sizes[1], sizes[0], src.strides[1], pitch, *constants]


def _program(program: Program, knobs: TritonKnobs) -> _Plan:
    (step,), (before, after) = program.graph.steps, program.shapes
    if not isinstance(step, Pad):
        return "cast", (_blocks(prod(before), knobs.columns),), [prod(before), knobs.columns]
    grid = (_blocks(after[1], knobs.columns), _blocks(after[0], knobs.rows))
    return "pad_described", grid, [before, after, *step.low, knobs.rows, knobs.columns, "nan" if step.value else "zero"]
