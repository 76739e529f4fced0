"""Each planted bug of the suite, with the kind that it must be reported as."""

from collections.abc import Callable
from typing import NamedTuple

import cuda_draws as draws
import cuda_references as references
from cuda_draws import THREADS

import stridefuzz as sf


class Launch(NamedTuple):
    grid: int | Callable
    block: int
    shared: int = 0


class Pair(NamedTuple):
    """The correct `name`<false> and its twin `name`<true>, both in `source`."""

    source: str
    name: str
    kind: str
    #: None for a host function, which makes its own launches.
    launch: Launch | None
    draw: Callable
    reference: Callable = references.copy

    def target(self, runner):
        return sf.kernel(runner, self.draw)(self.reference)

    def from_source(self, argument):
        return self.target(sf.CUDA(self.source, f"{self.name}<{argument}>", *self.launch or ()))

    def correct(self):
        return self.from_source("false")

    def broken(self):
        return self.from_source("true")


def covering(elements_of_block, block=THREADS, shared=0):
    return Launch(lambda n: -(-n // elements_of_block), block, shared)


ELEMENTS, PAIRS_OF_ELEMENTS, VECTORS = covering(THREADS), covering(2 * THREADS), covering(4 * THREADS)
WARPS = covering(32, block=32)
ONE_BLOCK, ONE_WARP = Launch(1, THREADS), Launch(1, 32)
WORDS = draws.line("u32")
ALIGNED_FLOATS = draws.line("f32", align=16)
WHOLE_VECTORS = draws.line("u32", align=16, multiple_of=4)
BLOCK_SUMS = draws.one_for_each(THREADS), references.sum_blocks
IN_TURN = draws.accumulated_in_turn, references.add_all_in_turn
SMALL_MATRICES = draws.pitched(4, 40), references.copy_rows
LONG_ROWS = draws.pitched(1, 1100), references.copy_rows
MAPPED_MATRICES = draws.pitched(6, 24, align=16), references.copy_rows

IN_SOURCE = {
    "bounds.cu": [
        ("guarded_fill", "overrun", ELEMENTS, draws.filled, references.fill),
        ("vector_tail", "overread", VECTORS, ALIGNED_FLOATS),
        ("vector_choice", "crash", VECTORS, draws.line("f32")),
        ("grid_stride", "unwritten", Launch(2, 32), draws.line("u8")),
        ("halo_stencil", "overrun", ELEMENTS, WORDS, references.three_point_sum),
        ("shared_lookup", "overread", covering(THREADS, shared=128), draws.coded, references.look_up),
        ("local_top_k", "overrun", ONE_WARP, draws.ranked_rows, references.keep_least),
        ("local_counts", "uninitialised", ONE_WARP, draws.binned, references.histogram),
        ("padded_sum", "uninitialised", ELEMENTS, *BLOCK_SUMS),
        ("row_sums", "clobber", ONE_BLOCK, draws.summed_rows, references.sum_rows),
        ("checked_gather", "crash", ELEMENTS, draws.indexed(lowest=0), references.gather),
        ("padded_gather", "crash", ELEMENTS, draws.indexed(lowest=-1), references.gather),
        ("bucketize", "hang", ELEMENTS, draws.searched, references.bucketize),
    ],
    "barriers.cu": [
        ("staged_reverse", "race", ELEMENTS, WORDS, references.reverse),
        ("reused_tile", "race", ONE_BLOCK, WORDS, references.reverse),
        ("warp_tail", "race", ELEMENTS, *BLOCK_SUMS),
        ("shuffle_scan", "mismatch", ONE_WARP, WORDS, references.scan),
        ("packed_signs", "unwritten", ELEMENTS, draws.one_for_each(32, "i32"), references.pack_signs),
        ("divergent_shuffle", "hang", ELEMENTS, *BLOCK_SUMS),
        ("shared_counts", "race", ONE_BLOCK, draws.binned, references.histogram),
        ("named_barriers", "hang", ONE_BLOCK, WORDS),
        ("early_release", "race", ONE_BLOCK, WORDS),
    ],
    "blocks.cu": [
        ("reverse_in_place", "race", ELEMENTS, draws.in_place, references.reverse_in_place),
        ("atomic_total", "race", WARPS, draws.accumulated, references.add_all),
        ("last_block", "race", WARPS, draws.accumulated_by_blocks, references.add_all_by_blocks),
        ("locked_total", "race", WARPS, *IN_TURN),
        ("leaked_lock", "hang", WARPS, draws.accumulated_in_turn, references.keep_largest),
        ("chained_total", "race", WARPS, *IN_TURN),
    ],
    "pipelines.cu": [
        ("double_buffer", "race", ONE_WARP, WHOLE_VECTORS),
        ("async_tail", "overread", VECTORS, ALIGNED_FLOATS),
        ("expected_bytes", "hang", ELEMENTS, WHOLE_VECTORS),
        ("skipped_wait", "race", ONE_BLOCK, WHOLE_VECTORS),
        ("fragment_layout", "mismatch", ONE_WARP, draws.factors, references.multiply),
        ("fragment_padding", "crash", ONE_WARP, draws.factors, references.multiply),
    ],
    "casts.cu": [
        ("bf16_pairs", "mismatch", PAIRS_OF_ELEMENTS, draws.line("f32", "bf16", align=4)),
        ("fp8_saturation", "mismatch", ELEMENTS, draws.line("bf16", "f8e4m3fn"), references.saturate_to_e4m3),
    ],
    "launchers.cu": [
        ("flat_dispatch", "overrun", None, *SMALL_MATRICES),
        ("block_limit", "refused", None, *LONG_ROWS),
        ("shared_limit", "refused", None, *LONG_ROWS),
        ("workspace", "uninitialised", None, *SMALL_MATRICES),
        ("tensor_load", "race", None, *MAPPED_MATRICES),
        ("tensor_store", "overrun", None, *MAPPED_MATRICES),
    ],
}
PAIRS = [Pair(source, *row) for source, rows in IN_SOURCE.items() for row in rows]
