"""The faults that can be planted in the `aie` backend."""

from dataclasses import replace

from msgspec import structs

from stridefuzz.backends.aie.design import Descriptor
from stridefuzz.backends.aie.plan import DmaPlan
from stridefuzz.backends.aie.split import L2Buffer, Piece
from stridefuzz.backends.faults import Faults
from stridefuzz.oracles.case.dma import pattern_length

fault = Faults[DmaPlan]()


@fault("pad-order")
def swap_the_sides(plan: DmaPlan) -> DmaPlan:
    """The padding before the data and the padding after it change places (mismatch)."""

    def swap(descriptor: Descriptor) -> Descriptor:
        return structs.replace(descriptor, padding=tuple((after, before) for before, after in descriptor.padding))

    return replace(plan, pad=swap)


@fault("pad-length")
def leave_padding_uncounted(plan: DmaPlan) -> DmaPlan:
    """The length of a padded descriptor counts the data alone (refused)."""
    return replace(plan, pad=lambda padded: structs.replace(padded, length=pattern_length(padded.dims)))


@fault("square-grid")
def take_rows_for_columns(plan: DmaPlan) -> DmaPlan:
    """A buffer with a block for each core is split as if there were as many columns as rows (mismatch)."""

    def split(buffer: L2Buffer) -> list[Piece]:
        rows = buffer.rows
        if len(buffer.users) != rows * buffer.columns:
            return list(plan.split(buffer))
        pieces = [Piece(column, column * rows, buffer.users[column * rows :][:rows]) for column in range(rows)]
        return [piece for piece in pieces if piece.users]

    return replace(plan, split=split)


@fault("split-offset")
def count_pieces_for_blocks(plan: DmaPlan) -> DmaPlan:
    """The host reads each piece of an input as if the pieces before it held one block each (mismatch)."""
    return replace(plan, first_block=lambda piece, number: number)


@fault("fold-stride")
def fold_across_gaps(plan: DmaPlan) -> DmaPlan:
    """Two dimensions of an input's transfer are folded into one even where a gap lies between them (mismatch)."""
    return replace(plan, folds=lambda outer, inner: outer[1] >= inner[0] * inner[1])
