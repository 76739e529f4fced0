"""Arguments by name, indices, ragged rows, tables of pointers, structs and arrays of structs, as Python gets them."""

import ctypes
import itertools

import ml_dtypes
import numpy as np
import pytest
from calls import cases, reproduced, shrunk, verdicts
from inprocess import checker
from python_kernels import copy_fields, fill, fill_but_third, off_by_one

import stridefuzz as sf
from stridefuzz.oracles.case import file
from stridefuzz.oracles.case.errors import BadInput, Untested
from stridefuzz.worker.coverage import Cell, by_axis

BLOCK = {"d": "f16", "n": "u8", "qs": ("i16", 3), "scale": {"by": "bf16", "is_on": "bool"}}


def pair(kernel, draw, reference=None):
    return sf.kernel(sf.Python(kernel), draw, reference=reference or kernel)


def gather(rows, at, out):
    out[:] = np.where(at < 0, 0, rows[at])


def drawing(make):
    """What `make` draws, for each of some cases."""
    seen = []
    cases(pair(lambda *_: None, lambda d: seen.append(made := make(d)) or made), 300)
    return seen


def test_arguments_by_name_reach_each_function_in_its_own_order():
    def by_dict(d):
        return {"dst": d.output("i32", 4), "by": d.size(1, 9), "src": d.input("i32", 4)}

    def by_define(d):
        d.define(by=3, dst=d.output("i32", 4))
        return d.input("i32", 4)

    for draw in (by_dict, by_define):
        target = pair(lambda src, *, by, dst: np.add(src, by, dst) is None or None, draw, add)
        assert verdicts(target, 5) == []
        assert {buffer.name for buffer in cases(target, 1)[0].buffers} == {"src", "dst"}


def add(src, dst, by):
    dst[:] = src + by


def test_distinct_indices_reach_both_ends_and_never_repeat():
    drawn = [view.values for view in drawing(lambda d: d.indices("i32", d.size(0, 20), 20, distinct=True))]
    assert all(len(set(each)) == len(each) for each in drawn)
    assert set(np.concatenate(drawn)) == set(range(20))
    assert len({tuple(each) for each in drawn if len(each) == 20}) > 5


def test_a_sentinel_stands_for_none_some_or_all_of_the_indices():
    drawn = [view.values for view in drawing(lambda d: d.indices("i64", (2, 3), 2**40, sentinel=-1))]
    assert {int((each == -1).sum()) for each in drawn} == set(range(7))
    assert max(map(np.max, drawn)) == 2**40 - 1
    assert any(len(set(each.flat)) < 6 for each in drawn if each.min() >= 0)


def test_sentinels_fill_up_where_there_are_too_few_distinct_indices():
    for view in drawing(lambda d: d.indices("i8", 5, 2, distinct=True, sentinel=-1)):
        assert sorted(view.values[view.values >= 0]) in ([], [0], [1], [0, 1])


def test_an_ignored_sentinel_shrinks_to_one_index():
    def draw(d):
        rows, count = d.size(1, 50), d.size(1, 50)
        return d.input("i32", rows), d.indices("i32", count, rows, sentinel=-1), d.output("i32", count)

    case, _ = shrunk(pair(lambda rows, at, out: out.__setitem__(..., rows[at]), draw, gather))
    assert "at: input, 1 x i32 (4 bytes), 0 bytes after a page boundary, holding [-1]" in case.describe()


def sums(values, starts, out):
    out[:] = [values[start:stop].sum() for start, stop in itertools.pairwise(starts)]


def ragged(d, longest=40):
    starts = d.offsets("i32", d.size(1, 9), 0, longest)
    return d.input("u8", starts.values[-1]), starts, d.output("i64", len(starts) - 1)


def test_a_bug_in_empty_rows_shrinks_to_one():
    def reduceat(values, starts, out):
        out[:] = np.add.reduceat(np.append(values, 0).astype("i8"), starts[:-1])

    case, _ = shrunk(pair(reduceat, ragged, sums))
    assert case.buffer("starts").values == (0, 0, 1)


def test_a_stored_case_is_stale_once_its_indices_can_no_longer_be_drawn():
    def target(bound):
        return pair(gather, lambda d: (d.input("u8", 9), d.indices("i32", 20, bound), d.output("u8", 20)))

    case = next(case for case in cases(target(9), 9) if 8 in case.buffer("at").values)
    assert checker(target(9)).admit(case).case == case
    with pytest.raises(Untested, match="at held values that it may not hold now"):
        checker(target(8)).admit(case)


def layers(d):
    count, size = d.size(1, 4), d.size(1, 9)
    caches = [d.inout("i32", size + 1) for _ in range(count)]
    return d.pointers([[cache[1:], None] for cache in caches]), d.struct(
        value=d.scalar("i32"), src=d.input("i32", size)
    )


def test_a_table_is_a_list_of_views_and_a_struct_has_attributes(tmp_path):
    assert verdicts(pair(fill, layers), 20) == []
    target = pair(fill_but_third, layers, fill)
    case, verdict = shrunk(target)
    assert [buffer.name for buffer in case.buffers] == ["table", "table_0", "table_1", "table_2", "fields_src"]
    assert verdict.summary.startswith("table_2[0] ")
    assert file.from_seed(file.to_seed(file.CaseFile(format=2, target="t", case=case))).case == case
    assert reproduced(target, case, tmp_path)[0] == 1
    assert reproduced(pair(fill, layers), case, tmp_path) == (0, "passed\n")


def test_addresses_from_data_ptr_are_real_and_a_changed_one_is_a_clobber():
    def draw(d):
        out = d.output("u8", 4)
        return d.input("u64", 2, values=lambda rng: [out[1:].data_ptr() + rng.integers(3), 77]), out

    def clear(table, out):
        ctypes.memset(int(table[0]), 0, 1)
        out[:] = table[1] if int(table[0]) - out.ctypes.data in (1, 2, 3) else 0

    def reference(table, out):
        out[:] = 77

    def clobber(table, out):
        out[:], table[0] = 77, 0

    assert verdicts(pair(clear, draw, reference), 20) == []
    assert {verdict.key for verdict in verdicts(pair(clobber, draw, reference), 3)} == {"clobber: table"}


def blocks(d):
    count = d.size(1, 9)
    values = {"d": (1, 2), "qs": range(-8, 8), "scale": "finite"}
    return d.input(BLOCK, count, "any", values=values)[::-1], d.output(BLOCK, count)


def test_an_array_of_structs_is_laid_out_as_c_would_and_holds_its_values():
    class Scale(ctypes.Structure):
        _fields_ = (("by", ctypes.c_uint16), ("is_on", ctypes.c_bool))

    class Block(ctypes.Structure):
        _fields_ = (("d", ctypes.c_uint16), ("n", ctypes.c_uint8), ("qs", ctypes.c_int16 * 3), ("scale", Scale))

    def copy_with_padding(src, dst):
        assert [src.dtype.fields[name][1] for name in BLOCK] == [getattr(Block, name).offset for name in BLOCK]
        assert (src.itemsize, src["scale"]["by"].dtype) == (ctypes.sizeof(Block), ml_dtypes.bfloat16)
        assert ((src["d"] >= 1) & (src["d"] <= 2) & np.isfinite(src["scale"]["by"])).all()
        assert (abs(src["qs"]) <= 8).all()
        assert (src["scale"]["is_on"].view("u1") <= 1).all()
        dst.view("V14")[:] = src.view("V14")

    assert verdicts(pair(copy_with_padding, blocks, copy_fields), 60) == []


def test_a_wrong_field_is_named(tmp_path):
    target = pair(off_by_one, blocks, copy_fields)
    case, verdict = shrunk(target)
    assert verdict.summary.startswith("byte 0 of dst[2].qs[1] ")
    status, output = reproduced(target, case, tmp_path)
    assert (status, "element 34 of dst" in output) == (1, True)


def test_the_summary_names_the_dtype_of_every_buffer():
    target = pair(gather, lambda d: (d.input("f8e8m0fnu", 1), d.indices("i32", 1, 1), d.output("bool", 1)))
    traits = target.generator.traits(cases(target, 1)[0])
    assert by_axis({Cell(traits.dtype, 1, "", 1, 1): 5})["dtypes"] == {"bool": 5, "f8e8m0fnu": 5, "i32": 5}


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda d: d.indices("i32", 5, 4, distinct=True), "no 5 distinct indices below 4"),
        (lambda d: d.indices("i8", 5, 200), "does not fit in i8"),
        (lambda d: d.indices("u32", 5, 9, sentinel=-1), "does not fit in u32"),
        (lambda d: d.indices("f32", 5, 9), "integers, not f32"),
        (lambda d: d.offsets("u8", 9, 100, 100), "u8 cannot hold"),
        (lambda d: d.input("u8", 1).values, "only what draw.indices"),
        (lambda d: d.pointers([1, 2]), "list of buffers"),
        (lambda d: d.pointers([None], dtype="i32"), "i64 or u64"),
        (lambda d: d.input("u8", 1).data_ptr(), "return the buffer itself"),
        (lambda d: ({"n": 1},), "draw.struct"),
        (lambda d: d.struct(**{"a.b": 1}), "'a.b' is not the name of a field"),
        (lambda d: {"not a name": 1}, "by the name 'not a name'"),
        (lambda d: d.input(BLOCK, 1, values={"q": (0, 1)}), "field 'q'"),
        (lambda d: d.input({"q": "i4"}, 1), "give the bytes"),
        (lambda d: d.output(BLOCK, 1, ulps=1), "bit for bit"),
    ],
)
def test_bad_input_is_named(draw, message):
    with pytest.raises(BadInput, match=message):
        cases(pair(lambda *_, **__: None, draw), 1)
