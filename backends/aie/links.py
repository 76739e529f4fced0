"""How linked FIFOs share one pool of buffers on the tile where they meet."""

from itertools import accumulate, pairwise

from msgspec import Struct

from stridefuzz.backends.aie.design import Design, End, Fifo, Link
from stridefuzz.backends.aie.hardware import MEMORY, SHIM
from stridefuzz.backends.aie.problems import broken
from stridefuzz.oracles.case.dma import last_element


class LinkPart(Struct):
    """The part of each buffer that one descriptor moves, and the pair of locks that guards it."""

    offset: int
    length: int
    pair: int = 0


class Share(Struct):
    """What one end of a FIFO does with the pool of a link."""

    end: End
    #: The end whose type and depth the pool has. It may be `end` itself.
    owner: End
    slices: list[LinkPart]
    pairs: int
    repeat: int


def shares(design: Design, link: Link, fifos: dict[str, Fifo]) -> list[Share]:
    for name in link.inputs + link.outputs:
        if name not in fifos:
            raise broken(f"the link names @{name}, which is no FIFO", link.line)
    inputs, outputs = [fifos[name] for name in link.inputs], [fifos[name] for name in link.outputs]
    if len(inputs) > 1 and len(outputs) > 1:
        raise broken("a link cannot join and distribute at once", link.line)
    tile = outputs[0].producer.tile
    fillers = [end for fifo in inputs for end in fifo.consumers if end.tile == tile]
    drainers = [fifo.producer for fifo in outputs if fifo.producer.tile == tile]
    if (len(fillers), len(drainers)) != (len(inputs), len(outputs)):
        raise broken("the FIFOs of a link must meet on one tile", link.line)
    kind = design.device.rows[tile.row]
    is_plain = len(inputs) == len(outputs)
    if kind is SHIM or (kind is not MEMORY and not is_plain and design.era == 2025):
        raise broken(f"a {kind.name} cannot {'link' if is_plain else 'join or distribute'} FIFOs", link.line)
    if len({fifo.repeat or 1 for fifo in outputs}) > 1:
        raise broken("the outputs of a link must have the same repeat count", link.line)
    if len({fifo.type.dtype.bits for fifo in inputs + outputs}) > 1:
        design.note("the linked FIFOs differ in element width; lengths count elements of the pool's type", link.line)
    repeat = outputs[0].repeat or 1
    if is_plain:
        return _one_to_one(design, inputs[0], fillers[0], outputs[0], repeat)
    (big, big_end), (small, small_ends) = ((inputs[0], fillers[0]), (outputs, drainers))
    if len(inputs) > 1:
        (big, big_end), (small, small_ends) = ((outputs[0], drainers[0]), (inputs, fillers))
    whole, parts = _cut(design, link, big, small)
    return [
        Share(big_end, big_end, whole, len(parts), repeat),
        *(Share(end, big_end, [part], len(parts), repeat) for end, part in zip(small_ends, parts, strict=True)),
    ]


def _one_to_one(design: Design, source: Fifo, filler: End, target: Fifo, repeat: int) -> list[Share]:
    received, sent, drainer = source.type.length, target.type.length, target.producer
    keeps_sizes = bool(target.padding) and design.era > 2025
    owner = drainer if target.initial or (sent > received and not keeps_sizes) else filler
    if target.padding and sent > received and not keeps_sizes:
        design.note(
            f"@{source.name} has {received} elements and the pattern of @{target.name} reads up to element "
            f"{last_element(drainer.dims)}. As in 2025, each buffer is filled with {sent}; see --era",
            target.line,
        )
    if design.device.rows[filler.tile.row] is MEMORY and not keeps_sizes:
        received = sent = sent if owner is drainer else received
    return [
        Share(filler, owner, [LinkPart(0, received)], 1, repeat),
        Share(drainer, owner, [LinkPart(0, sent)], 1, repeat),
    ]


def _cut(design: Design, link: Link, big: Fifo, small: list[Fifo]) -> tuple[list[LinkPart], list[LinkPart]]:
    """The slices of the big FIFO's descriptors, and the slice of each small FIFO."""
    offsets = link.offsets
    if len(offsets) != len(small):
        raise broken(f"the link has {len(offsets)} offsets for {len(small)} FIFOs", link.line)
    starts, lengths = offsets, [stop - start for start, stop in pairwise((*offsets, big.type.length))]
    if min(lengths) <= 0:
        # mlir-aie accepts this. The types give lengths with which a run shows the stray accesses.
        design.note(
            f"the offsets {list(offsets)} do not cut up the {big.type.length} elements of @{big.name}", link.line
        )
        lengths = [fifo.type.length for fifo in small]
        starts = tuple(accumulate(lengths[:-1], initial=0))
    whole = [LinkPart(start, length, pair) for pair, (start, length) in enumerate(zip(starts, lengths, strict=True))]
    parts = [
        LinkPart(offsets[pair], fifo.type.length if fifo.padding and design.era > 2025 else lengths[pair], pair)
        for pair, fifo in enumerate(small)
    ]
    return whole, parts
