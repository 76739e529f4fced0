"""The fields of a buffer descriptor's registers, under the names that `aiex.npu.writebd` gives them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from stridefuzz.backends.aie.hardware import CORE, MEMORY, SHIM, TileKind
from stridefuzz.oracles.case.dma import Dims, Padding


class Field(NamedTuple):
    word: int
    low: int
    bits: int


def _fields(*words: str) -> dict[str, Field]:
    """Each word is given as `name:lowest bit:width` for each of its fields."""
    parts = [(word, part.split(":")) for word, text in enumerate(words) for part in text.split()]
    return {name: Field(word, int(low), int(bits)) for word, (name, low, bits) in parts}


_PACKET = "enable_packet:30:1 out_of_order_id:24:6 packet_id:19:5 packet_type:16:3"
_LAST = (
    "suppress_tlast:31:1 next_bd:27:4 use_next_bd:26:1 valid_bd:25:1 "
    "lock_rel_val:18:7 lock_rel_id:13:4 lock_acq_enable:12:1 lock_acq_val:5:7 lock_acq_id:0:4"
)
#: A shim tile's address counts bytes, and the others count words.
FIELDS = {
    SHIM: _fields(
        "buffer_length:0:32",
        "buffer_offset:0:32",
        _PACKET,
        "d0_size:20:10 d0_stride:0:20",
        "d1_size:20:10 d1_stride:0:20",
        "d2_stride:0:20",
        "iteration_current:26:6 iteration_size:20:6 iteration_stride:0:20",
        _LAST,
    ),
    MEMORY: _fields(
        "enable_packet:31:1 packet_type:28:3 packet_id:23:5 out_of_order_id:17:6 buffer_length:0:17",
        "d0_zero_before:26:6 next_bd:20:6 use_next_bd:19:1 buffer_offset:0:19",
        "suppress_tlast:31:1 d0_size:17:10 d0_stride:0:17",
        "d1_zero_before:27:5 d1_size:17:10 d1_stride:0:17",
        "compression:31:1 d2_zero_before:27:4 d2_size:17:10 d2_stride:0:17",
        "d2_zero_after:28:4 d1_zero_after:23:5 d0_zero_after:17:6 d3_stride:0:17",
        "iteration_current:23:6 iteration_size:17:6 iteration_stride:0:17",
        "valid_bd:31:1 lock_rel_val:24:7 lock_rel_id:16:8 lock_acq_enable:15:1 lock_acq_val:8:7 lock_acq_id:0:8",
    ),
    CORE: _fields(
        "buffer_offset:14:14 buffer_length:0:14",
        f"compression:31:1 {_PACKET}",
        "d1_stride:13:13 d0_stride:0:13",
        "d1_size:21:8 d0_size:13:8 d2_stride:0:13",
        "iteration_current:19:6 iteration_size:13:6 iteration_stride:0:13",
        _LAST,
    ),
}


def unpack(kind: TileKind, words: Sequence[int]) -> Mapping[str, int]:
    """A field that the tile lacks is 0."""
    return defaultdict(int, {name: words[at.word] >> at.low & (1 << at.bits) - 1 for name, at in FIELDS[kind].items()})


def pack(kind: TileKind, values: Mapping[str, int]) -> list[int]:
    """Each value must fit its field."""
    words = [0] * (FIELDS[kind]["valid_bd"].word + 1)
    for name, value in values.items():
        words[FIELDS[kind][name].word] |= value << FIELDS[kind][name].low
    return words


def signed(lock_value: int) -> int:
    return lock_value - 128 if lock_value >= 64 else lock_value


def pattern(kind: TileKind, fields: Mapping[str, int]) -> tuple[Dims, Padding]:
    """In words. Steps are stored less one, and the first dimension without a wrap takes what is left of the length."""
    dims, padding, frame = [], [], 1
    for level in range(kind.dims):
        wrap, pads = fields[f"d{level}_size"], (fields[f"d{level}_zero_before"], fields[f"d{level}_zero_after"])
        size = wrap or max(-(-fields["buffer_length"] // frame) - sum(pads), 1)
        dims.append((size, fields[f"d{level}_stride"] + 1))
        padding.append(pads)
        frame *= size + sum(pads)
        if not wrap:
            break
    return tuple(dims[::-1]), tuple(padding[::-1]) if any(map(any, padding)) else ()
