"""Draws reshards for ttnn: on the host, and on a device where there is one."""

from dataclasses import replace
from typing import get_args

from stridefuzz.backends.ttnn.calls import DATA_TYPES, Api, Route, TtnnKnobs, calls
from stridefuzz.draw.generator import Generator, Traits
from stridefuzz.generators.reshard.generator import ReshardDomain, ReshardDrawing, reshard_traits
from stridefuzz.oracles.case.chips import CHIPS, TILE, Chip
from stridefuzz.oracles.case.draw import Draw
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.reshard import Crop, Move, Padding, Reshard, Shape, Storage, matrix_shape

# What every card has, however it was harvested, so that a case does not depend on the card.
_ANY_CHIP = Chip("any", (7, 8), 7, CHIPS["wormhole"].l1_bytes, CHIPS["wormhole"].packet_bytes, 64)
_ON_DEVICE = ReshardDomain(dtypes=tuple(DATA_TYPES), placements=("interleaved", "height", "width", "block"))
# Most device operations refuse shards whose rows are not aligned.
_FOR_OPERATIONS = replace(_ON_DEVICE, aligned=0.85)
_ON_HOST = replace(_ON_DEVICE, spaces=("host",), longest_stride=1)
# The unpacker flushes bf16's subnormals and -0.0 and turns its NaNs into infinities, by design.
# The count is a prime, so that no stride in use meets the same value again.
_ORDINARY_BF16 = tuple(0x3F80 + 3 * number + (number % 2 << 15) for number in range(127))


class HostGenerator(Generator[None]):
    trips_title = "rows"
    shapes = 64

    def kernel(self, draw: Draw) -> None:
        return None

    def case(self, draw: Draw, kernel: None) -> Case[Reshard]:
        drawing = ReshardDrawing(draw, _ON_HOST, _ANY_CHIP)
        first = shape = drawing.shape()
        storage = start = drawing.storage(shape, drawing.layout(shape))
        steps: list[Move | Padding | Crop] = []
        takes_tiles = not start.sharding or not any(size % TILE for size in start.sharding.shard)
        while len(steps) < 3 and draw.flag(0.6):
            step = Move(Storage("host")) if storage.layout == "tile" else drawing.step(shape, _host_storage)
            if isinstance(step, Move) and storage.layout == "row-major":
                step = Move(Storage("host", drawing.layout(shape) if takes_tiles else "row-major"))
            elif isinstance(step, Padding) and start.sharding:
                step = _past_shard_padding(step, -first[-1] % start.sharding.shard[1])
            steps.append(step)
            storage, shape = step.to, step.result(shape)
        # The methods of a tensor need two axes, and take the padding of its shards for part of it.
        api = draw.choice(get_args(Api)) if len(first) > 1 and not start.sharding else "general"
        reshard = Reshard(first, start, tuple(steps))
        return Case(reshard, drawing.buffers(reshard), Knobs(api=api), may_refuse=bool(start.sharding and steps))

    def traits(self, case: Case[Reshard]) -> Traits:
        return reshard_traits(case)

    def admit(self, case: Case[Reshard]) -> None:
        calls(case)

    def signature(self, case: Case[Reshard]) -> frozenset[str]:
        reshard, knobs = case.op, case.knobs.typed(TtnnKnobs)
        parts = {"on the host" if reshard.start.space == "host" else "on the device", knobs.route, knobs.api}
        parts -= {TtnnKnobs().route, TtnnKnobs().api}
        for stage in reshard.stages():
            storage = stage.step.to
            if stage.number > 1:
                parts.add(stage.step.verb)
            if storage.layout == "tile":
                parts.add("tiles")
            if storage.sharding:
                parts.add("sharded")
                if matrix_shape(stage.shape, storage.layout)[1] % storage.sharding.shard[1]:
                    parts.add("uneven width")
        return frozenset(parts)


def _past_shard_padding(pad: Padding, columns: int) -> Padding:
    """`ttnn.pad` copies the padding of a short shard along, and writes past its heap block if that does not fit.

    Some later case would die of it. With room for those columns the same mistake shows at once, as wrong elements.
    """
    *others, (before, after) = pad.widths
    return Padding(pad.to, (*others, (before, max(after, columns))), pad.value)


def _host_storage(verb: str, shape: Shape) -> Storage:
    return Storage("host")


class DeviceGenerator(HostGenerator):
    """An operation on a new shape compiles for seconds, so most cases are the far cheaper writes and host calls."""

    shapes = 8

    def case(self, draw: Draw, kernel: None) -> Case[Reshard]:
        if not draw.flag(0.7):
            return super().case(draw, kernel)
        operates = draw.flag(0.15)
        drawing = ReshardDrawing(draw, _FOR_OPERATIONS if operates else _ON_DEVICE, _ANY_CHIP)
        first = shape = drawing.shape()
        storage = start = drawing.storage(shape, drawing.layout(shape))
        route = draw.choice(get_args(Route))
        steps: list[Move | Padding | Crop] = []

        def next_storage(verb: str, shape: Shape) -> Storage:
            changes = verb == "move" and draw.feature("changes of layout", 0.3)
            return drawing.storage(shape, drawing.layout(shape) if changes else storage.layout)

        while operates and (not steps or (len(steps) < 2 and draw.flag(0.2))):
            steps.append(drawing.step(shape, next_storage))
            storage, shape = steps[-1].to, steps[-1].result(shape)
        api = draw.choice(get_args(Api)) if steps else "general"
        reshard = Reshard(first, start, tuple(steps))
        is_computed = drawing.dtype == "bf16" and any(stage.step.to.layout == "tile" for stage in reshard.stages())
        values = _ORDINARY_BF16 if is_computed and (steps or route == "construct") else ()
        return Case(reshard, drawing.buffers(reshard, values), Knobs(route=route, api=api), may_refuse=bool(steps))
