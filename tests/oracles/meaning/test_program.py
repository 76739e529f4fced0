import itertools

import numpy as np
import pytest

from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.program import steps
from stridefuzz.oracles.case.program.graph import Graph, Input, Program
from stridefuzz.oracles.case.program.sizes import Symbol, bounds, evaluate, of
from stridefuzz.oracles.case.program.steps import Gather, Scatter
from stridefuzz.oracles.case.program.types import Range, Type, select
from stridefuzz.oracles.meaning.casts import Latitude
from stridefuzz.oracles.meaning.program.meaning import ProgramMeaning
from stridefuzz.oracles.meaning.program.steps import compute

GRID = [[1, 2, 3], [4, 5, 6]]


@pytest.mark.parametrize(
    ("step", "operands", "expected"),
    [
        (steps.Slice((0,), (1, Range(None, None, -2))), [GRID], [6, 4]),
        (steps.Insert((0, 1), (Range(), Range(0, 9, 2))), [GRID, [[7, 8], [9, 0]]], [[7, 2, 8], [9, 5, 0]]),
        (steps.Transpose((0,), (1, 0)), [GRID], [[1, 4], [2, 5], [3, 6]]),
        (steps.Reverse((0,), (0,)), [GRID], [[4, 5, 6], [1, 2, 3]]),
        (steps.Reshape((0,), 0, 2, (-1, 2)), [GRID], [[1, 2], [3, 4], [5, 6]]),
        (steps.Broadcast((0,), (1, 0), (2, -1)), [[[1], [2], [3]]], [[1, 2, 3], [1, 2, 3]]),
        (steps.Pad((0,), (-1,), (2,), (1,), value=9), [[1, 2, 3]], [9, 2, 9, 3, 9, 9]),
        (steps.Pad((0,), (2,), (1,), (0,), "reflect"), [[1, 2, 3]], [3, 2, 1, 2, 3, 2]),
        (steps.Concat((0, 1), 1), [GRID, [[7], [8]]], [[1, 2, 3, 7], [4, 5, 6, 8]]),
        (steps.Split((0,), 1, (1,), 1), [GRID], [[2, 3], [5, 6]]),
        (steps.Pack((0,), (1,), (2,), (1, 0), 0), [GRID], [[[1, 2], [4, 5]], [[3, 0], [6, 0]]]),
        (steps.Unpack((0,), (1,), (1,), (1, 0)), [[[[1, 2], [4, 5]], [[3, 0], [6, 0]]]], GRID),
        (Gather((0, 1), 1, clamps=True), [GRID, [7, -1, 1]], [[3, 1, 2], [6, 4, 5]]),
        (Gather((0, 1), 1, wraps=True), [GRID, [7, -1]], [[2, 3], [5, 6]]),
        (Gather((0, 1), 0, per_element=True), [GRID, [[1, 0, 1]]], [[4, 2, 6]]),
        (Scatter((0, 1, 2), 1), [GRID, [2, 0], [[7, 8], [9, 0]]], [[8, 2, 7], [0, 5, 9]]),
        (Scatter((0, 1, 2), 1, per_element=True), [GRID, [[2], [0]], [[7], [8]]], [[1, 2, 7], [8, 5, 6]]),
        (Gather((0, 1), 1, outside="from end"), [GRID, [-1, 0, -3]], [[3, 1, 1], [6, 4, 4]]),
        (Gather((0, 1), 0, depth=2), [GRID, [[1, 2], [0, 1]]], [6, 2]),
        (Gather((0, 1), 1, clamps=True, window=2), [GRID, [5]], [[[2, 3]], [[5, 6]]]),
        (Gather((0, 1), 0, per_element=True), [GRID, [[1, 0]]], [[4, 2]]),
        (Scatter((0, 1, 2), 0, depth=2, outside="skipped"), [GRID, [[0, 3], [1, 0]], [7, 8]], [[1, 2, 3], [8, 5, 6]]),
        (Scatter((0, 1, 2), 0, outside="from end"), [[1, 2, 3], -1, 7], [1, 2, 7]),
        (Scatter((0, 1, 2), 0, combine="add"), [[1, 2, 3], [2, 0, 2], [10, 20, 30]], [21, 2, 43]),
        (Scatter((0, 1, 2), 0, combine="min"), [[1, 2], [1, 1], [5, -1]], [1, 0xFFFFFFFF]),
        (Scatter((0, 1, 2), 0, window=2), [[1, 2, 3, 4, 5], [3, 0], [[6, 7], [8, 9]]], [8, 9, 3, 6, 7]),
        (Scatter((0, 1, 2), 0, window=2, combine="add"), [[1, 2, 3], [0, 1], [[10, 20], [30, 40]]], [11, 52, 43]),
        (steps.Pad((0,), (-3,), (2,), (0,), value=9), [[1, 2]], [9]),
        (steps.Pad((0,), (3,), (0,), (0,), "wrap"), [[1, 2]], [2, 1, 2, 1, 2]),
        (steps.Split((0,), 0, 3, 2), [[1, 2, 3, 4, 5]], [5]),
        (steps.Split((0,), 0, (1, 7), 1), [[1, 2, 3]], [2, 3]),
        (steps.Repeat((0,), 0, 2), [[1, 2]], [1, 1, 2, 2]),
        (steps.Repeat((0,), 1, 2, tiles=True), [GRID], [[1, 2, 3, 1, 2, 3], [4, 5, 6, 4, 5, 6]]),
        (steps.Bitcast((0,), "i16"), [[0x00020001]], [[1, 2]]),
        (steps.Bitcast((0,), "u4"), [0x76543210], [0, 1, 2, 3, 4, 5, 6, 7]),
        (steps.Elementwise((0, 1), "min"), [[-1, 3], [1, 2]], [0xFFFFFFFF, 2]),
        (steps.Elementwise((0, 1), "mul"), [[1 << 30], [6]], [1 << 31]),
        (steps.Constant((0,), (7, 8)), [GRID], [[7, 8, 7], [8, 7, 8]]),
        (steps.Iota((0,), 0), [GRID], [[0, 0, 0], [1, 1, 1]]),
    ],
    ids=lambda value: getattr(value, "kind", ""),
)
def test_worked_examples(step, operands, expected):
    arrays = [np.array(operand, np.int32).view(np.uint32) for operand in operands]
    assert compute(step, DTYPES["i32"], arrays).tolist() == expected
    assert step.result(*(Type("i32", array.shape) for array in arrays)).shape == np.shape(expected)


@pytest.mark.parametrize(("dtype", "expected"), [("i8", [0, 0, 5]), ("u8", [199, 128, 5])])
def test_the_top_bit_of_an_index_is_a_sign_only_in_a_signed_type(dtype, expected):
    step = Gather((0, 1), 0, unsigned=dtype == "u8", clamps=True)
    operands = [np.arange(200, dtype=np.uint32), np.array([255, 128, 5], np.uint8)]
    assert compute(step, DTYPES["i32"], operands).tolist() == expected
    step.result(Type("i32", (200,)), Type(dtype, (3,)))
    with pytest.raises(BadInput, match="unsigned"):
        step.result(Type("i32", (200,)), Type("i8" if step.unsigned else "u8", (3,)))


@pytest.mark.parametrize(("indices", "complaint"), [([1, 1], "twice"), ([0, 3], "range"), ([-1, 0], "range")])
def test_a_scatter_without_one_meaning_is_refused(indices, complaint):
    arrays = [np.array(operand, np.int32).view(np.uint32) for operand in ([1, 2, 3], indices, [7, 8])]
    with pytest.raises(BadInput, match=complaint):
        compute(Scatter((0, 1, 2), 0), DTYPES["i32"], arrays)


@pytest.mark.parametrize("outer", list(itertools.permutations(range(3))))
def test_pack_puts_each_element_where_mlir_defines_and_unpack_undoes_it(outer):
    x = np.arange(1, 61, dtype=np.uint32).reshape(3, 4, 5)
    packed = compute(steps.Pack((0,), (2, 0), (3, 2), outer, 0), DTYPES["i32"], [x])
    for i, j, k in np.ndindex(x.shape):
        tile = (i // 2, j, k // 3)
        assert packed[(*(tile[axis] for axis in outer), k % 3, i % 2)] == x[i, j, k]
    assert np.count_nonzero(packed) == x.size
    assert np.array_equal(compute(steps.Unpack((0,), (2, 0), (1, 1), outer), DTYPES["i32"], [packed]), x)


@pytest.mark.parametrize("step", [1, 2, 3, -1, -2, -3])
def test_a_symbolic_slice_selects_what_python_does_at_every_size(step):
    edges = [None, -9, -4, -1, 0, 1, 3, 9]
    for start, stop in itertools.product(edges, edges):
        (axis,) = select((Range(start, stop, step),), Type("i32", (of(Symbol("n0", 0, 7)),)))
        for size in range(8):
            lowest, count = (evaluate(part, {"n0": size}) for part in (axis.lowest, axis.count))
            positions = [lowest + i * axis.stride for i in range(count)]
            assert positions[:: -1 if axis.is_backwards else 1] == list(range(size))[start:stop:step]
            assert bounds(axis.count)[0] <= count <= bounds(axis.count)[1]


def result_image(graph, *values):
    program = Program(graph)
    return ProgramMeaning(Latitude()).expect(Case(program, program.buffers(1, values))).images["out0"]


def test_an_undefined_cast_is_unjudged_wherever_it_moves():
    graph = Graph((Input("f32", (3,)),), (steps.Cast((0,), "i8"), steps.Reverse((1,), (0,))), (2,))
    values = tuple(np.array([1e9, 2, 3], np.float32).view(np.uint32).tolist())
    assert result_image(graph, values).unjudged.tolist() == [False, False, True]


def test_a_nan_is_judged_by_its_bits_until_it_is_cast():
    nan_and_one, reverse, cast = (0x7F800001, 0x3F800000), steps.Reverse((0,), (0,)), steps.Cast((0,), "f16")
    inputs = (Input("f32", (2,)),)
    assert result_image(Graph(inputs, (reverse,), (1,)), nan_and_one).any_nan is None
    assert result_image(Graph(inputs, (cast,), (1,)), nan_and_one).any_nan.tolist() == [True, False]
    bits = result_image(Graph(inputs, (cast, steps.Bitcast((1,), "i16")), (2,)), nan_and_one)
    assert bits.unjudged.tolist() == [True, False]


@pytest.mark.parametrize(
    ("step", "indices", "unjudged"),
    [
        (steps.Pad((0,), (3,), (1,), (0,), "reflect"), (0,), [1, 0, 0, 0, 0, 0, 0]),
        (Scatter((0, 1, 0), 0, combine="any"), (2, 0, 2), [0, 0, 1]),
        (Gather((0, 1), 0, outside="unspecified"), (0, 3, 2), [0, 1, 0]),
        (Scatter((0, 1, 0), 0, outside="unspecified"), (0, 4, 2), [1, 1, 1]),
    ],
)
def test_only_what_a_specification_leaves_open_is_unjudged(step, indices, unjudged):
    graph = Graph((Input("i32", (3,)),) * 2, (step,), (2,))
    assert result_image(graph, (), indices).unjudged.tolist() == unjudged
