"""Each planted bug of the suite, with the kind that it must be reported as."""

from collections.abc import Callable
from typing import NamedTuple

import suite_draws as draws
import suite_references as references

import stridefuzz as sf


class Pair(NamedTuple):
    """The correct function `name` and its twin `name`_broken, both in `source`."""

    source: str
    name: str
    kind: str
    #: The drawn numbers of the failing case with the fewest elements, worked out from the source.
    smallest: tuple[int, ...]
    draw: Callable
    reference: Callable = references.copy

    def correct(self):
        return sf.kernel(sf.C(self.source, self.name), self.draw)(self.reference)

    def broken(self):
        return sf.kernel(sf.C(self.source, f"{self.name}_broken"), self.draw)(self.reference)


PAIRS = [
    Pair("tails.c", "vector_add", "overrun", (15,), draws.two_operands, references.add),
    Pair("tails.c", "word_tail", "overread", (1,), draws.line("u8")),
    Pair("tails.c", "increment", "mismatch", (61,), draws.in_place, references.increment),
    Pair("tails.c", "tiered_copy", "unwritten", (64,), draws.line("u8")),
    Pair("peels.c", "peeled_fill", "overrun", (4, 0), draws.filled, references.fill),
    Pair("peels.c", "stepped_peel", "unwritten", (256,), draws.line("u8")),
    Pair("peels.c", "first_word", "overread", (8,), draws.line("u8")),
    Pair("empty.c", "bottom_tested", "overrun", (0,), draws.whole_vectors),
    Pair("empty.c", "running_total", "unwritten", (0,), draws.counts_and_offsets, references.running_total),
    Pair("empty.c", "row_transfers", "crash", (1, 0, 0, 0), draws.pitched),
    Pair("narrow.c", "counted_trips", "unwritten", (8192,), draws.whole_vectors),
    Pair("narrow.c", "burst_offsets", "mismatch", (65537,), draws.line("u8", most=100_000)),
    Pair("narrow.c", "row_offsets", "overread", (129, 1, 256, 1), draws.pitched),
    Pair("narrow.c", "gather", "mismatch", (1025, 1), draws.indexed, references.gather),
    Pair("alignments.c", "word_pairs", "mismatch", (32,), draws.line("u8")),
    Pair("alignments.c", "vector_pairs", "unwritten", (64,), draws.line("u8")),
    Pair("alignments.c", "line_pairs", "overrun", (32,), draws.line("f32", most=1024)),
    Pair("alignments.c", "page_aliasing", "unwritten", (1,), draws.line("f32", most=1024)),
    Pair("gaps.c", "merged_rows", "overrun", (2, 1, 2, 2), draws.pitched),
    Pair("gaps.c", "blended_store", "overrun", (2, 1, 2), draws.strided),
    Pair("gaps.c", "wide_load", "overread", (2, 4, 1), draws.strided),
    Pair("related.c", "transpose", "unwritten", (17, 17), draws.transposed, references.transpose),
    Pair("related.c", "move", "mismatch", (33, 0, 32), draws.overlapping),
    Pair("related.c", "ring_read", "overread", (2, 1, 2), draws.ring, references.ring_read),
    Pair("related.c", "concatenate", "mismatch", (64, 128), draws.two_pieces, references.concatenate),
    Pair("values.c", "sparse_copy", "mismatch", (1,), draws.line("f32", most=1024)),
    Pair("values.c", "staged_copy", "mismatch", (1,), draws.line("f32", most=1024)),
    Pair("values.c", "round_to_bf16", "mismatch", (1,), draws.line("f32", "bf16", most=1024)),
    Pair("values.c", "saturate", "mismatch", (1,), draws.line("i32", "i16", most=1024), references.saturate),
    Pair("values.c", "find_zero", "clobber", (1,), draws.searched, references.find_zero),
    Pair("zeroed.c", "pack_nibbles", "uninitialised", (1,), draws.two_to_a_byte, references.pack_nibbles),
    Pair("zeroed.c", "pad_rows", "unwritten", (1, 1, 0, 1), draws.padded, references.pad_rows),
    Pair("zeroed.c", "histogram", "uninitialised", (0, 1), draws.binned, references.histogram),
]
