"""The planted bugs that need particular data or one odd size, with the kinds that they must be reported as."""

from collections.abc import Callable
from typing import NamedTuple

import suite_draws as draws

import stridefuzz as sf


class Deep(NamedTuple):
    source: str
    name: str
    kind: str
    draw: Callable
    #: The function of plain.c that does the same, rightly.
    reference: str

    def broken(self):
        kernel = sf.C([f"deep/{self.source}", "deep/plain.c"], self.name)
        return sf.kernel(kernel, self.draw, reference=sf.C("deep/plain.c", self.reference))


DEEP = [
    Deep("patterns.c", "zero_lines", "unwritten", draws.line("u8"), "copy8"),
    Deep("patterns.c", "long_runs", "unwritten", draws.line("u16", most=2048), "copy16"),
    Deep("patterns.c", "rising", "unwritten", draws.line("u32", most=1024), "copy32"),
    Deep("patterns.c", "near_matches", "uninitialised", draws.line("u8"), "copy8"),
    Deep("patterns.c", "few_values", "mismatch", draws.line("u32", most=1024), "copy32"),
    Deep("patterns.c", "palette", "mismatch", draws.line("u16", most=2048), "copy16"),
    Deep("patterns.c", "counting", "mismatch", draws.line("u32", most=1024), "copy32"),
    Deep("patterns.c", "equal_blocks", "unwritten", draws.two_operands, "difference"),
    Deep("patterns.c", "ties", "mismatch", draws.line("f32", "i8", most=1024), "round_even"),
    Deep("formats.c", "framed", "mismatch", draws.line("u8"), "copy8"),
    Deep("formats.c", "end_marker", "unwritten", draws.line("u32", most=1024), "copy32"),
    Deep("formats.c", "reserved_key", "unwritten", draws.line("u64", most=512), "copy64"),
    Deep("formats.c", "escapes", "mismatch", draws.line("u8"), "copy8"),
    Deep("formats.c", "summed_header", "overrun", draws.line("u8"), "copy8"),
    Deep("formats.c", "nested", "overrun", draws.line("u8"), "copy8"),
    Deep("formats.c", "cut_character", "overread", draws.line("u8"), "copy8"),
    Deep("formats.c", "commands", "mismatch", draws.line("u16", most=2048), "copy16"),
    Deep("sizes.c", "tuned_length", "unwritten", draws.line("u8", most=65535), "copy8"),
    Deep("sizes.c", "last_burst", "overrun", draws.line("u16", most=30_000), "copy16"),
    Deep("sizes.c", "tuned_tile", "mismatch", draws.transposed, "turn"),
    Deep("sizes.c", "length_and_value", "mismatch", draws.line("u32", most=1024), "copy32"),
]
