"""What the `triton` backend supports. Importing this does not import Triton."""

from typing import Literal

from msgspec import Struct, to_builtins

from stridefuzz.oracles.case.dtypes import COMMON_DTYPES
from stridefuzz.oracles.case.knobs import Knobs

#: The buffer that holds a copy's predicate, a byte for each digit.
PREDICATE = "predicate"
#: What a tensor descriptor asks of its address, its rows and its blocks, in bytes.
DESCRIPTOR_ALIGN = 16
#: Along either axis of a descriptor's block.
MOST_DESCRIBED = 256

Style = Literal["flat", "tiled", "descriptor"]
Extent = Literal[1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096]
Programs = Literal[0, 1, 2, 3]
Warps = Literal[4, 1, 2, 8]
Stages = Literal[1, 2, 3]

ELEMENTS = [name for name, dtype in COMMON_DTYPES.items() if dtype.bits >= 8]


class TritonKnobs(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    style: Style = "flat"
    #: Of a block. A flat one has only columns.
    columns: Extent = 128
    rows: Extent = 1
    num_warps: Warps = 4
    #: Each tile goes through `tl.trans`.
    transposed: bool = False
    #: In a flat copy or a tile case, this many programs loop over the blocks. With 0, each block has its own.
    programs: Programs = 0
    #: Of the pipeline that such a loop over tiles asks for.
    stages: Stages = 1


def stored(knobs: TritonKnobs) -> Knobs:
    """Without those that have their defaults."""
    return Knobs(to_builtins(knobs))


def is_fp8(dtype: str) -> bool:
    return dtype.startswith("f8")


def has_cast(source: str, target: str) -> bool:
    """Triton's code generators convert 8-bit floats only to and from f16, bf16 and f32."""
    sides = {source, target}
    return (
        len(sides) == 2
        and sides <= set(ELEMENTS)
        and (not any(map(is_fp8, sides)) or bool(sides & {"f16", "bf16", "f32"}))
    )
