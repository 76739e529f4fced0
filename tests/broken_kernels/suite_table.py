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
    draw: Callable
    reference: Callable = references.copy

    def correct(self):
        return sf.kernel(sf.C(self.source, self.name), self.draw)(self.reference)

    def broken(self):
        return sf.kernel(sf.C(self.source, f"{self.name}_broken"), self.draw)(self.reference)


PAIRS = [
    Pair("tails.c", "vector_add", "overrun", draws.two_operands, references.add),
    Pair("tails.c", "word_tail", "overread", draws.line("u8")),
    Pair("tails.c", "increment", "mismatch", draws.in_place, references.increment),
    Pair("tails.c", "tiered_copy", "unwritten", draws.line("u8")),
    Pair("peels.c", "peeled_fill", "overrun", draws.filled, references.fill),
    Pair("peels.c", "stepped_peel", "unwritten", draws.line("u8")),
    Pair("peels.c", "first_word", "overread", draws.line("u8")),
    Pair("empty.c", "bottom_tested", "overrun", draws.whole_vectors),
    Pair("empty.c", "running_total", "unwritten", draws.counts_and_offsets, references.running_total),
    Pair("empty.c", "row_transfers", "crash", draws.pitched),
    Pair("narrow.c", "counted_trips", "unwritten", draws.whole_vectors),
    Pair("narrow.c", "burst_offsets", "mismatch", draws.line("u8", most=100_000)),
    Pair("narrow.c", "row_offsets", "overread", draws.pitched),
    Pair("narrow.c", "gather", "mismatch", draws.indexed, references.gather),
    Pair("alignments.c", "word_pairs", "mismatch", draws.line("u8")),
    Pair("alignments.c", "vector_pairs", "unwritten", draws.line("u8")),
    Pair("alignments.c", "line_pairs", "overrun", draws.line("f32", most=1024)),
    Pair("alignments.c", "page_aliasing", "unwritten", draws.line("f32", most=1024)),
    Pair("gaps.c", "merged_rows", "overrun", draws.pitched),
    Pair("gaps.c", "blended_store", "overrun", draws.strided),
    Pair("gaps.c", "wide_load", "overread", draws.strided),
    Pair("related.c", "transpose", "unwritten", draws.transposed, references.transpose),
    Pair("related.c", "move", "mismatch", draws.overlapping),
    Pair("related.c", "ring_read", "overread", draws.ring, references.ring_read),
    Pair("related.c", "concatenate", "mismatch", draws.two_pieces, references.concatenate),
    Pair("values.c", "sparse_copy", "mismatch", draws.line("f32", most=1024)),
    Pair("values.c", "staged_copy", "mismatch", draws.line("f32", most=1024)),
    Pair("values.c", "round_to_bf16", "mismatch", draws.line("f32", "bf16", most=1024)),
    Pair("values.c", "saturate", "mismatch", draws.line("i32", "i16", most=1024), references.saturate),
    Pair("values.c", "find_zero", "clobber", draws.searched, references.find_zero),
    Pair("zeroed.c", "pack_nibbles", "uninitialised", draws.two_to_a_byte, references.pack_nibbles),
    Pair("zeroed.c", "pad_rows", "unwritten", draws.padded, references.pad_rows),
    Pair("zeroed.c", "histogram", "uninitialised", draws.binned, references.histogram),
]
