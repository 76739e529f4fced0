"""Writes the Triton kernel of a case of the tile family. Only numbers and operators of the case reach its text."""

import linecache
from collections.abc import Iterator
from hashlib import sha256
from typing import Any, assert_never

from stridefuzz.backends.triton.decorated import Decorated
from stridefuzz.backends.triton.knobs import TritonKnobs
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.tile import steps
from stridefuzz.oracles.case.tile.index import Block, Index, Range, Scalar, axes_of, bracketed, nodes
from stridefuzz.oracles.case.tile.operation import Tile
from stridefuzz.oracles.case.tile.steps import Addressing, Shape

# As a reproducer's kernel.py begins, so that the lines in a report are those of that file.
_HEADING = "import triton\nimport triton.language as tl\n\n\n@triton.jit\n"
_NAME = "move_tile"
_MOST_KEPT = 64
#: By the name of the file that each seems to come from, the oldest first.
_functions: dict[str, Any] = {}


def function_of(source: str) -> Any:
    """Triton reads a kernel's source through `inspect`, which finds it in `linecache`."""
    file = f"tile-{sha256(source.encode()).hexdigest()[:16]}/kernel.py"
    if file not in _functions:
        if len(_functions) == _MOST_KEPT:
            oldest = next(iter(_functions))
            del _functions[oldest]
            linecache.cache.pop(oldest, None)
        linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
        module: dict[str, Any] = {"__name__": "tile"}
        exec(compile(source, file, "exec"), module)
        _functions[file] = Decorated(module[_NAME]).function
    return _functions[file]


def source_of(case: Case[Tile]) -> str:
    """Its parameters are the buffers, the scalars, and the number of blocks if programs loop over them."""
    tile, knobs = case.op, case.knobs.typed(TritonKnobs)
    parameters = [buffer.name for buffer in case.buffers] + [str(Scalar(at)) for at in range(len(tile.scalars))]
    lines = list(_Body(DTYPES[case.buffers[0].dtype].is_float).lines(tile))
    if knobs.programs:
        parameters.append("blocks")
        loop = f"for block in tl.range(tl.program_id(0), blocks, tl.num_programs(0), num_stages={knobs.stages}):"
        lines = [loop, *(f"    {line}" for line in lines)]
    elif Block() in nodes(*(index for index, _ in tile.indices())):
        lines.insert(0, "block = tl.program_id(0)")
    return f"{_HEADING}def {_NAME}({', '.join(parameters)}):\n" + "".join(f"    {line}\n" for line in lines)


class _Body:
    def __init__(self, is_float: bool) -> None:
        self._number = float if is_float else int
        #: What each range's name stands for so far.
        self._ranges: dict[Range, str] = {}

    def lines(self, tile: Tile) -> Iterator[str]:
        shapes = tile.shapes
        yield from self._load("tile", tile.load, tile.shape)
        for step, shape in zip(tile.steps, shapes[1:], strict=True):
            yield from self._step(step, shape)
        yield from self._name_ranges(tile.store.indices, shapes[-1])
        mask = f", {tile.store.condition}" if tile.store.mask else ""
        yield f"tl.store({_pointers('dst', tile.store, shapes[-1])}, tile{mask})"

    def _load(self, name: str, load: Addressing, shape: Shape) -> Iterator[str]:
        yield from self._name_ranges(load.indices, shape)
        mask = f", {load.condition}, other={self._number(load.other)}" if load.mask else ""
        yield f"{name} = tl.load({_pointers('src', load, shape)}{mask})"

    def _step(self, step: steps.AnyStep, shape: Shape) -> Iterator[str]:
        """`shape` is that of the result."""
        match step:
            case steps.Reshape():
                yield f"tile = tl.reshape(tile, {shape})"
            case steps.Permute(axes):
                yield f"tile = tl.permute(tile, {axes})"
            case steps.Flip(axis):
                yield f"tile = tl.flip(tile, {axis})"
            case steps.Broadcast(axis):
                yield f"tile = tl.broadcast_to(tl.expand_dims(tile, {axis}), {shape})"
            case steps.Gather(axis, _, index):
                yield from self._name_ranges((index,), shape)
                yield f"tile = tl.gather(tile, {_spread(bracketed(index), (index,), shape)}, {axis})"
            case steps.Join(load):
                yield from self._load("second", load, shape[:-1])
                yield "tile = tl.join(tile, second)"
            case steps.Split(half):
                yield f"{'_, tile' if half else 'tile, _'} = tl.split(tile)"
            case _:
                assert_never(step)

    def _name_ranges(self, indices: tuple[Index, ...], shape: Shape) -> Iterator[str]:
        for each in sorted({node for node in nodes(*indices) if isinstance(node, Range)}, key=str):
            value = f"tl.arange({each.start}, {each.start + shape[each.axis]})"
            if len(shape) > 1:
                value += f"[{', '.join(':' if axis == each.axis else 'None' for axis in range(len(shape)))}]"
            if self._ranges.get(each) != value:
                self._ranges[each] = value
                yield f"{each} = {value}"


def _pointers(buffer: str, addressing: Addressing, shape: Shape) -> str:
    return _spread(addressing.pointers(buffer), addressing.offsets, shape)


def _spread(text: str, indices: tuple[Index, ...], shape: Shape) -> str:
    """Gives a sum the tile's shape, if it lacks the range of some axis."""
    axes = axes_of(*indices)
    is_whole = axes and all(size == 1 or axis in axes for axis, size in enumerate(shape))
    return text if is_whole else f"{text} + tl.zeros({shape}, tl.int32)"
