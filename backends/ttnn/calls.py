"""A case as calls to ttnn. They are kept as text, so that a reproducer has the very calls that were run."""

from itertools import pairwise
from typing import Literal

from msgspec import Struct

from stridefuzz.oracles.case.chips import TILE
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.reshard import Crop, Padding, Reshard, Stage, Storage

DATA_TYPES = {
    "i32": "int32",
    "f32": "float32",
    "bf16": "bfloat16",
    "u16": "uint16",
    "u32": "uint32",
    "u8": "uint8",
    "i8": "int8",
}
_LAYOUTS = {"row-major": "ttnn.ROW_MAJOR_LAYOUT", "tile": "ttnn.TILE_LAYOUT"}

Route = Literal["construct", "to_device", "presharded", "copy"]
Api = Literal["general", "specific"]


class TtnnKnobs(Struct, frozen=True, forbid_unknown_fields=True):
    #: How the tensor gets onto the device.
    route: Route = "construct"
    #: `to_memory_config`, `to_layout` and `pad`, or the narrower calls such as `reshard` and `Tensor.pad_to_tile`.
    api: Api = "general"


def calls(case: Case[Reshard]) -> list[str]:
    """One expression for each step's tensor, in terms of the array `src`, the tensor before, and `prelude`."""
    reshard, knobs, dtype = case.op, case.knobs.typed(TtnnKnobs), case.buffers[0].dtype
    if dtype not in DATA_TYPES:
        raise BadInput(f"ttnn takes no {dtype} from numpy; it takes {', '.join(DATA_TYPES)}")
    stages = reshard.stages()
    expressions = [_write(reshard.start, dtype, knobs.route)]
    for before, stage in pairwise(stages):
        step = stage.step
        if isinstance(step, Padding | Crop) and step.to.layout != before.step.to.layout:
            raise BadInput(f"in ttnn, a {step.verb} cannot also change the layout")
        value = (float if DTYPES[dtype].is_float else int)(step.value if isinstance(step, Padding) else 0)
        expressions.append((_on_host if step.to.space == "host" else _on_device)(before, stage, value, knobs.api))
    return expressions


def memory_config(storage: Storage) -> str:
    space, sharding = "DRAM" if storage.space == "dram" else "L1", storage.sharding
    if not sharding:
        return f"ttnn.{space}_MEMORY_CONFIG"
    (top, left), (rows, columns) = sharding.origin, sharding.grid
    cores = f"({left}, {top}), ({left + columns - 1}, {top + rows - 1})"
    orientation = "ROW_MAJOR" if sharding.orientation == "row" else "COL_MAJOR"
    return f'sharded("{space}", "{sharding.strategy.upper()}_SHARDED", {cores}, {sharding.shard}, "{orientation}")'


def _write(storage: Storage, dtype: str, route: Route) -> str:
    config = memory_config(storage)
    array = "Retyped(src, BFLOAT)" if dtype == "bf16" else "src"
    tensor = f"ttnn.Tensor(tensor={array}, data_type=ttnn.{DATA_TYPES[dtype]}, layout={_LAYOUTS[storage.layout]}"
    if storage.space == "host":
        return f"{tensor}, mem_config={config})" if storage.sharding else f"{tensor})"
    return {
        "construct": f"{tensor}, device=device, mem_config={config})",
        "to_device": f"ttnn.to_device({tensor}), device, memory_config={config})",
        "presharded": f"ttnn.to_device({tensor}, mem_config={config}), device, memory_config={config})",
        "copy": f"copied_to(device, {tensor}, mem_config={config}))",
    }[route]


def _on_host(before: Stage, stage: Stage, value: float, api: Api) -> str:
    tensor, step = before.name, stage.step
    if step.to.sharding:
        raise BadInput("on the host, ttnn shards a tensor only when it makes it")
    if isinstance(step, Padding | Crop) and step.to.layout == "tile":
        raise BadInput(f"on the host, ttnn can {step.verb} only a row-major tensor")
    if isinstance(step, Padding):
        if api == "general":
            return f"ttnn.pad({tensor}, {list(step.widths)}, {value})"
        starts, shape = [start for start, _ in step.widths], list(stage.shape)
        to_tile = len(shape) > 1 and step.widths == (
            *[(0, 0)] * (len(shape) - 2),
            *((0, -size % TILE) for size in before.shape[-2:]),
        )
        padded = f"pad_to_tile({value})" if to_tile else f"pad({shape}, {starts}, {value})"
        return f"{tensor}.{padded}.reshape(ttnn.Shape({shape}))"
    if isinstance(step, Crop):
        firsts, stops, strides = map(list, zip(*step.ranges, strict=True))
        if max(strides) > 1:
            raise BadInput("on the host, ttnn slices without a step")
        return f"{tensor}.unpad({firsts}, {stops})"
    layout = _LAYOUTS[step.to.layout]
    return f"ttnn.to_layout({tensor}, {layout})" if api == "general" else f"{tensor}.to({layout})"


def _on_device(before: Stage, stage: Stage, value: float, api: Api) -> str:
    tensor, step, source, config = before.name, stage.step, before.step.to, memory_config(stage.step.to)
    if isinstance(step, Padding):
        call = f"pad({tensor}, {list(step.widths)}, {value}"
    elif isinstance(step, Crop):
        call = f"slice({tensor}, {', '.join(str(list(part)) for part in zip(*step.ranges, strict=True))}"
    elif step.to.layout != source.layout:
        call = f"to_layout({tensor}, {_LAYOUTS[step.to.layout]}"
    elif api == "general" or not (source.sharding or step.to.sharding):
        return f"ttnn.to_memory_config({tensor}, {config})"
    elif source.sharding and step.to.sharding:
        return f"ttnn.reshard({tensor}, {config})"
    else:
        return f"ttnn.{'sharded_to_interleaved' if source.sharding else 'interleaved_to_sharded'}({tensor}, {config})"
    # These may choose a placement of their own, so the general way is to leave it to them and move afterwards.
    return (
        f"ttnn.to_memory_config(ttnn.{call}), {config})"
        if api == "general"
        else f"ttnn.{call}, memory_config={config})"
    )
