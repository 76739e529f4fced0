"""The expected places come from Tenstorrent's documents, and from raw memory read on its simulator."""

import contextlib
import json

import numpy as np
import pytest
from checkout import ROOT
from hypothesis import given, settings
from hypothesis import strategies as st
from inprocess import checker, drawn_cases

from stridefuzz.oracles.case import file
from stridefuzz.oracles.case.chips import CHIPS
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.reshard import Sharding, Storage, matrix_shape
from stridefuzz.oracles.meaning.reshard.pages import Pages
from stridefuzz.targets.builtin.tensix import TARGET

ALIGN_CASE = ROOT / "corpus/tensix/align-16-byte-rows.json"


def first_words(shape, storage):
    """The first element that each bank holds, numbering the elements from 1, or 0 for none."""
    pages = Pages(shape, 4, storage, CHIPS["blackhole"])
    image = np.zeros(pages.size, int)
    image[pages.offsets()] = np.arange(1, np.prod(shape) + 1).reshape(shape)
    return image.reshape(pages.banks, -1)[:, 0].tolist()


@pytest.mark.parametrize(
    ("chip", "space", "apart"), [("wormhole", "l1", 48), ("wormhole", "dram", 64), ("blackhole", "dram", 64)]
)
def test_a_36_byte_row_is_padded(chip, space, apart):
    storage = Storage(space, sharding=Sharding("height", (1, 1), (2, 9)))
    assert Pages((2, 9), 4, storage, CHIPS[chip]).offsets()[1, 0] * 4 == apart


def test_a_tile_is_four_faces():
    offsets = Pages((32, 64), 2, Storage("host", "tile"), None).offsets()
    corners = offsets[[0, 1, 0, 16, 16, 0], [15, 0, 16, 0, 16, 32]]
    assert corners.tolist() == [15, 16, 256, 512, 768, 1024]


@pytest.mark.parametrize(
    ("shape", "sharding", "expected"),
    [
        ((2, 3), Sharding("width", (1, 2), (2, 2)), [1, 3]),
        ((5, 1), Sharding("height", (2, 3), (1, 1), "column"), [1, 3, 5, 2, 4, 0]),
        ((2, 2), Sharding("block", (2, 3), (1, 1)), [1, 2, 0, 3, 4, 0]),
        ((3, 2), Sharding("block", (2, 3), (1, 1), "column"), [1, 3, 5, 2, 4, 6]),
    ],
)
def test_shards_are_dealt_to_cores_as_ttnn_deals_them(shape, sharding, expected):
    assert first_words(shape, Storage("l1", sharding=sharding)) == expected


def test_interleaved_rows_go_round_the_banks():
    assert first_words((10, 3), Storage("dram")) == [1, 4, 7, 10, 13, 16, 19, 22]


def test_draws_are_valid_and_reach_the_awkward_placements():
    seen = set()
    for case in drawn_cases(TARGET, 2000):
        case.validate()
        for stage in case.op.stages():
            storage, sharding = stage.step.to, stage.step.to.sharding
            seen |= {stage.step.verb, (storage.space, storage.layout, sharding and sharding.strategy)}
            if sharding:
                sizes = zip(matrix_shape(stage.shape, storage.layout), sharding.shard, sharding.parts, strict=True)
                for total, shard, parts in sizes:
                    seen |= {total % shard and "uneven", shard * (parts - 1) >= total and "empty"}
                row = sharding.shard[1] * case.nbytes // sum(buffer.length for buffer in case.buffers)
                seen |= {sharding.orientation, row % 32 == 16 and "16 but not 32", row > 16384 and "over a packet"}
    placements = {(space, layout, strategy) for space in ("l1", "dram") for layout in ("row-major", "tile")
                  for strategy in (None, "height", "width", "block")}  # fmt: skip
    assert seen >= placements - {("dram", "row-major", "block"), ("dram", "tile", "block")}
    assert seen >= {"move", "pad", "slice", "uneven", "empty", "column", "16 but not 32", "over a packet"}


def edited(path, value):
    document = node = json.loads(ALIGN_CASE.read_text())
    for key in ("case", *path[:-1]):
        node = node[key]
    node[path[-1]] = value
    return json.dumps(document)


SHARDING = ("op", "steps", 0, "to", "sharding")


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ((*SHARDING, "shard"), [1, 4], "do not fit"),
        ((*SHARDING, "shard"), [1 << 40, 4], "the limit is"),
        ((*SHARDING, "shard"), [1 << 17, 4], "L1"),
        ((*SHARDING, "grid"), [9, 2], "too few cores"),
        (("op", "steps", 0, "to", "layout"), "tile", "whole tiles"),
        (("op", "steps", 0, "to", "space"), "host", "all on the host"),
        (("op", "shape"), [4, 7], "must have 28"),
        (("op", "steps"), [{"step": "slice", "to": {"space": "l1"}, "ranges": [[0, 5, 1], [0, 8, 1]]}], "cannot slice"),
        (("knobs", "chip"), "grayskull", "bad knob"),
    ],
)
def test_a_bad_case_is_told_what_is_wrong(path, value, message):
    with pytest.raises(BadInput, match=message):
        checker(TARGET).check(file.decode(edited(path, value)).case)


numbers = st.integers(-1, 9) | st.sampled_from([32, 1 << 31, (1 << 63) - 1])


@settings(max_examples=200)
@given(
    st.tuples(st.sampled_from([(*SHARDING, key) for key in ("grid", "shard", "origin")] + [("op", "shape")]),
              st.lists(numbers, min_size=1, max_size=3))
    | st.tuples(st.just(("op", "steps")), st.lists(
        st.fixed_dictionaries({"step": st.just("pad"), "to": st.just({"space": "l1"}),
                               "widths": st.lists(st.tuples(numbers, numbers), max_size=2)})
        | st.fixed_dictionaries({"step": st.just("slice"), "to": st.just({"space": "dram"}),
                                 "ranges": st.lists(st.tuples(numbers, numbers, numbers), max_size=2)}), max_size=2))
)  # fmt: skip
def test_an_edited_case_is_refused_or_passes(edit):
    with contextlib.suppress(BadInput):
        assert checker(TARGET).check(file.decode(edited(*edit)).case).verdict is None
