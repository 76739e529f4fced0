"""How failures are told apart, against a stand-in backend with planted faults."""

import numpy as np
import pytest
from inprocess import verdict_of

from stridefuzz.backends.program.running import deliver
from stridefuzz.oracles.blame.program.blame import ProgramBlame
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.exchange import Outcome, Region
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.program import steps
from stridefuzz.oracles.case.program.graph import Graph, Input, Program
from stridefuzz.oracles.case.program.types import Range
from stridefuzz.oracles.meaning.casts import Latitude
from stridefuzz.oracles.meaning.program.meaning import ProgramMeaning

NUMBERS = [1.0, 0.015, 3.3, 2.0, 0.002, 100.0]
FP8 = DTYPES["f8e4m3fn"].numpy
CAST, REVERSE = steps.Cast((0,), "f8e4m3fn"), steps.Reverse((1,), (0,))


def verdict_on(source, program_steps, function, numbers=NUMBERS, alone=None):
    """`alone` is what a cast does in a program of its own, if not the same."""
    dtype, meaning = DTYPES[source], ProgramMeaning(Latitude())
    program = Program(Graph((Input(source, (len(numbers),)),), program_steps, (len(program_steps),)))
    case = Case(program, program.buffers(1, [tuple(np.array(numbers, dtype.numpy).view(dtype.pattern).tolist())]))

    def run(own, setup):
        regions = [Region(name, content, content) for name, content in setup.initial.items()]
        given = np.frombuffer(setup.initial["in0"], DTYPES[own.buffers[0].dtype].numpy)
        is_alone = alone and own.op != program
        result = alone(given).astype(DTYPES[own.buffers[1].dtype].numpy) if is_alone else function(given)
        deliver(regions[1], result.tobytes())
        return Outcome(regions, [])

    return verdict_of(case, run, meaning, ProgramBlame(meaning))


def flush(x):
    return np.where(np.abs(x) < 2**-6, 0, x).astype(FP8)


def test_a_right_program_passes():
    assert verdict_on("f32", (CAST, REVERSE), lambda x: x.astype(FP8)[::-1]) is None


def test_one_wrong_cast_has_one_key_from_any_source_and_in_any_program():
    alone = verdict_on("f32", (CAST,), flush)
    assert "f32 to f8e4m3fn cast of 0.01499" in alone.summary
    assert alone.key == "cast to 8-bit floats of a value below the smallest normal"
    assert verdict_on("f16", (CAST,), flush).key == alone.key
    assert verdict_on("f64", (CAST, REVERSE), lambda x: flush(x)[::-1]).key == alone.key


def test_a_cast_that_is_always_wrong_is_not_filed_under_the_values_at_hand():
    verdict = verdict_on("f32", (CAST,), lambda x: (x / 2).astype(FP8), [0.015])
    assert verdict.key == "cast to 8-bit floats of a value that both types hold"


@pytest.mark.parametrize("numbers", [NUMBERS, [0.015, 0.002]])
def test_misplaced_elements_are_not_blamed_on_a_cast(numbers):
    assert verdict_on("f32", (CAST, REVERSE), lambda x: x.astype(FP8), numbers).key == "wrong result"


def test_rounding_twice_is_named():
    detour = lambda x: x.astype(np.float32).astype(np.float16)  # noqa: E731
    verdict = verdict_on("f64", (steps.Cast((0,), "f16"),), detour, [1 + 2**-11 + 2**-40])
    assert verdict.summary.endswith("it was rounded twice, as if by way of f32")


def test_rounding_twice_among_subnormals_is_the_same_bug_and_flushing_them_is_not():
    def key(function, *numbers):
        return verdict_on("f64", (steps.Cast((0,), "f16"),), function, numbers).key

    detour = lambda x: x.astype(np.float32).astype(np.float16)  # noqa: E731
    flushes = lambda x: np.where(x < 2**-14, 0, x).astype(np.float16)  # noqa: E731
    tiny = 2**-25 + 2**-60
    assert key(detour, tiny) == key(detour, 1 + 2**-11 + 2**-40) != key(flushes, tiny, 2**-20)


def test_misplaced_elements_are_not_blamed_on_a_cast_that_makes_all_plain_values_alike():
    body = (steps.Bitcast((0,), "i32"), steps.Cast((1,), "i8"), steps.Reverse((2,), (0,)))
    assert verdict_on("f32", body, lambda x: x.view(np.int32).astype(np.int8), [0.015, 3.3]).key == "wrong result"


def test_elements_that_are_lost_after_a_cast_are_not_blamed_on_it():
    body, lost = (steps.Cast((0,), "i32"), REVERSE), lambda x: np.zeros(x.size, np.int32)
    assert verdict_on("f32", body, lost, [1.0, 2.0], alone=lambda x: x.astype(np.int32)).key == "wrong result"
    assert verdict_on("f32", body, lost, [1.0, 2.0]).key.startswith("cast from f32")


def test_a_wrong_cast_of_the_halves_of_an_integer_is_recognised():
    def halves(x):
        return (x.view(np.float16) / 2).astype(FP8)

    verdict = verdict_on("i32", (steps.Bitcast((0,), "f16"), steps.Cast((1,), "f8e4m3fn")), halves, [0x48254825])
    assert verdict.key == verdict_on("f16", (CAST,), halves, [8.3]).key


def test_a_wrong_cast_behind_arithmetic_has_the_key_that_it_has_by_itself():
    body = steps.Elementwise((0, 0), "or"), steps.Cast((1,), "f8e4m3fn")
    keys = {verdict_on("i16", each, lambda x: (x / 2).astype(FP8), [101]).key for each in (body, (CAST,))}
    assert keys == {"cast to 8-bit floats of a value that both types hold"}


def test_a_move_that_changes_nans_is_filed_under_the_type_that_is_moved():
    body = steps.Bitcast((0,), "f16"), REVERSE
    verdict = verdict_on("bf16", body, lambda x: x.view(np.float16)[::-1] + np.float16(0), [1.0, -0.0])
    assert verdict.key == "a move changes special values of f16"


@pytest.mark.parametrize(
    ("needs_it", "key"), [(True, "wrong data that needs an experimental knob"), (False, "wrong result")]
)
def test_what_goes_away_without_an_experimental_knob_is_one_bug(needs_it, key):
    program, meaning = (
        Program(Graph((Input("i32", (4,)),), (steps.Reverse((0,), (0,)),), (1,))),
        ProgramMeaning(Latitude()),
    )

    def run(case, setup):
        regions = [Region(name, content, content) for name, content in setup.initial.items()]
        order = -1 if needs_it and "risky" not in case.knobs else 1
        deliver(regions[1], np.frombuffer(setup.initial["in0"], np.int32)[::order].tobytes())
        return Outcome(regions, [])

    case = Case(program, program.buffers(1), Knobs({"risky": True, "safe": True}))
    assert verdict_of(case, run, meaning, ProgramBlame(meaning, ["risky"])).key == key


def test_a_move_that_loses_the_sign_of_zero_is_named():
    verdict = verdict_on("f32", (steps.Reverse((0,), (0,)),), lambda x: x[::-1] + np.float32(0), [1.0, -0.0])
    assert verdict.key == "a move changes special values of f32 or f64"


def test_a_changed_input_does_not_hide_a_wrong_result():
    program, meaning = (
        Program(Graph((Input("i32", (4,)),), (steps.Reverse((0,), (0,)),), (1,))),
        ProgramMeaning(Latitude()),
    )
    case = Case(program, program.buffers(1))

    def keys(order):
        def run(_, setup):
            given, prefill = setup.initial["in0"], setup.initial["out0"]
            result = np.frombuffer(given, np.int32)[order].tobytes()
            return Outcome([Region("in0", given, bytes(16)), Region("out0", prefill, result)], [])

        return verdict_of(case, run, meaning, ProgramBlame(meaning)).keys

    assert (keys([3, 2, 1, 0]), keys([0, 1, 2, 3])) == (["clobber"], ["clobber", "wrong result"])


def test_a_wrong_cast_is_recognised_behind_a_bitcast():
    body = (steps.Cast((0,), "i64"), steps.Bitcast((1,), "i32"))
    verdict = verdict_on("f8e4m3fn", body, lambda x: x.astype(np.int64) * 2, [1.0, 2.0])
    assert verdict.key == "cast from 8-bit floats of a value that both types hold"


def test_a_wrong_cast_is_not_blamed_on_an_exact_one_beside_it():
    body = (steps.Cast((0,), "i32"), steps.Cast((1,), "f8e4m3fn"))
    verdict = verdict_on("i8", body, lambda x: (x / 2).astype(FP8), [3], lambda x: x / (1 if x.dtype == "i1" else 2))
    assert verdict.key == "cast to 8-bit floats of a value that both types hold"


def test_a_cast_between_short_floats_is_filed_under_the_half_that_went_wrong():
    narrowing = verdict_on("f8e5m2", (CAST,), lambda x: flush(x.astype(np.float32)), [1.0, 2**-8])
    assert narrowing.key == verdict_on("f32", (CAST,), flush).key

    def widen(x):
        return np.where(x == 0, 2**-5, x.astype(np.float32))

    widening = verdict_on("f8e5m2", (CAST,), lambda x: widen(x).astype(FP8), [1.0, 0.0])
    assert widening.key == verdict_on("f8e5m2", (steps.Cast((0,), "f32"),), widen, [1.0, 0.0]).key != narrowing.key


def test_flushing_to_f16_is_one_bug_from_bf16_and_from_f32():
    def to_f16(x):
        return np.where(np.abs(x) < 2**-14, 0, x).astype(np.float16)

    keys = {verdict_on(source, (steps.Cast((0,), "f16"),), to_f16, [1.0, 2**-20]).key for source in ("bf16", "f32")}
    assert len(keys) == 1


@pytest.mark.parametrize(
    ("body", "function"),
    [
        ((steps.Pad((0,), (0,), (2,), (0,), value=1),), lambda x: np.append(x, np.zeros_like(x))),
        ((steps.Constant((0,), (1,)), steps.Concat((0, 1), 0)), lambda x: np.append(x, np.zeros_like(x))),
    ],
    ids=["pad", "concat"],
)
def test_a_flushed_literal_is_the_bug_of_the_cast_that_makes_it(body, function):
    verdict = verdict_on("f8e4m3fn", body, function, [1.0, 2.0])
    assert verdict.key == verdict_on("f32", (CAST,), flush).key
    assert verdict.summary.startswith("the f8e4m3fn literal 0.001953125 (0x01) makes out0[2] 0.0")


def test_a_pad_on_the_wrong_side_is_not_blamed_on_its_literal():
    pad = steps.Pad((0,), (0,), (2,), (0,), value=1)
    verdict = verdict_on("f8e4m3fn", (pad,), lambda x: np.append(np.ones(2, np.uint8).view(FP8), x), [1.0, 2.0])
    assert verdict.key == "wrong result"


def test_a_cast_that_is_always_wrong_is_recognised_on_values_that_no_input_gives():
    body = (steps.Iota((0,), 0), steps.Concat((1, 0), 0), steps.Cast((2,), "f8e4m3fn"))
    verdict = verdict_on(
        "i32", body, lambda x: (np.append([0, 1], x) / 2).astype(FP8), [5, 7], lambda x: (x / 2).astype(FP8)
    )
    assert verdict.key == "cast to 8-bit floats of a value that both types hold"


def test_skipped_rounding_is_one_bug_for_all_types_and_wrong_rounding_is_another():
    def key(source, short, function):
        body = steps.Cast((0,), short), steps.Cast((1,), "i32")
        return verdict_on(source, body, function, [1.0, 411.0], alone=lambda x: x.astype(np.float32)).key

    pairs = [("f32", "f8e4m3fn"), ("f16", "bf16"), ("i16", "bf16")]
    (skipped,) = {key(source, short, lambda x: x.astype(np.int32)) for source, short in pairs}
    assert key("f32", "bf16", lambda x: np.where(x == 411, 410, x).astype(np.int32)) != skipped


def test_a_result_that_a_changed_input_spoils_by_way_of_a_view_is_no_bug_of_its_own():
    body = (steps.Reshape((0,), 0, 1, (2,)), steps.Insert((2, 1), (Range(),)))
    program = Program(Graph((Input("i32", (2,)), Input("i32", (2,))), body, (3, 2)))
    case, meaning = Case(program, program.buffers(1)), ProgramMeaning(Latitude())

    def run(_, setup):
        return Outcome([Region(name, before, setup.initial["in1"]) for name, before in setup.initial.items()], [])

    assert verdict_of(case, run, meaning, ProgramBlame(meaning)).key == "clobber"


def test_an_undefined_cast_that_spoils_its_neighbour_is_not_filed_under_the_neighbours_value():
    def leaks(x):
        return np.where(np.roll(x, 1) < 0, 0xFFFF, np.abs(x)).astype(np.uint16)

    keys = {verdict_on("f32", (steps.Cast((0,), "u16"),), leaks, [-10.0, number]).key for number in (2.0, 0.25)}
    assert keys == {"a cast of a value that is out of range spoils another element"}


def test_a_literal_that_loses_the_sign_of_zero_is_one_bug_in_any_step():
    pad = (steps.Pad((0,), (0,), (2,), (0,), value=1 << 31),)
    concat = (steps.Constant((0,), (1 << 31,)), steps.Concat((0, 1), 0))
    keys = {verdict_on("f32", body, lambda x: np.append(x, x * 0), [1.0, 2.0]).key for body in (pad, concat)}
    assert keys == {"a literal -0 is changed"}


@pytest.mark.parametrize(("low", "is_split"), [(1, True), (2, False)])
def test_a_pad_that_moves_4_bit_rows_by_half_a_byte_is_filed_with_other_split_rows(low, is_split):
    program = Program(Graph((Input("i4", (2,)),), (steps.Pad((0,), (low,), (low,), (0,)),), (1,)))
    case, meaning = Case(program, program.buffers(1, [(1, 2)])), ProgramMeaning(Latitude())

    def run(_, setup):
        given, prefill = setup.initial["in0"], setup.initial["out0"]
        return Outcome([Region("in0", given, given), Region("out0", prefill, given + bytes(low))], [])

    verdict = verdict_of(case, run, meaning, ProgramBlame(meaning))
    assert ("within a byte" in verdict.key) == is_split


def test_a_nan_that_is_cast_does_not_excuse_one_that_is_moved():
    graph = Graph((Input("f32", (1,)), Input("f16", (1,))), (steps.Cast((0,), "f16"), steps.Concat((2, 1), 0)), (3,))
    program, meaning = Program(graph), ProgramMeaning(Latitude())
    case = Case(program, program.buffers(1, [(0x7FC00001,), (0x7E55,)]))

    def verdict(*result):
        def run(own, setup):
            regions = [Region(name, content, content) for name, content in setup.initial.items()]
            made = np.array(result, np.uint16) if own.op == program else np.full(own.buffers[1].length, np.nan, "f2")
            regions[-1].after = made.tobytes()
            return Outcome(regions, [])

        return verdict_of(case, run, meaning, ProgramBlame(meaning))

    assert verdict(0xFE01, 0x7E55) is None
    assert verdict(0xFE01, 0x7E00).kind == verdict(0x7C00, 0x7E55).kind == "mismatch"
