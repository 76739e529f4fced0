"""How failures are told apart, against a stand-in backend with planted faults."""

import numpy as np
import pytest

from stridefuzz.backends.program_results import deliver
from stridefuzz.oracles.case import program_steps as steps
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.exchange import Outcome, Region, Setup
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.program import Graph, Input, Program
from stridefuzz.oracles.casts import Latitude
from stridefuzz.oracles.judge import judge
from stridefuzz.oracles.program import ProgramOracle

NUMBERS = [1.0, 0.015, 3.3, 2.0, 0.002, 100.0]
FP8 = DTYPES["f8e4m3fn"].numpy
CAST, REVERSE = steps.Cast((0,), "f8e4m3fn"), steps.Reverse((1,), (0,))


def verdict_on(source, program_steps, function, numbers=NUMBERS):
    dtype, oracle = DTYPES[source], ProgramOracle(Latitude())
    program = Program(Graph((Input(source, (len(numbers),)),), program_steps, (len(program_steps),)))
    case = Case(program, program.buffers(1, [tuple(np.array(numbers, dtype.numpy).view(dtype.pattern).tolist())]))

    def run(_, setup):
        regions = [Region(name, content, content) for name, content in setup.initial.items()]
        deliver(regions[1], function(np.frombuffer(setup.initial["in0"], dtype.numpy)).tobytes())
        return Outcome(regions, [])

    expectation = oracle.expect(case)
    return judge(case, expectation, run(case, Setup(expectation.initial)), oracle, run)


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


def test_a_move_that_loses_the_sign_of_zero_is_named():
    verdict = verdict_on("f32", (steps.Reverse((0,), (0,)),), lambda x: x[::-1] + np.float32(0), [1.0, -0.0])
    assert verdict.key == "a move changes special values of f32 or f64"


def test_a_changed_input_does_not_hide_a_wrong_result():
    program, oracle = (
        Program(Graph((Input("i32", (4,)),), (steps.Reverse((0,), (0,)),), (1,))),
        ProgramOracle(Latitude()),
    )
    case = Case(program, program.buffers(1))

    def key(order):
        def run(_, setup):
            given, prefill = setup.initial["in0"], setup.initial["out0"]
            result = np.frombuffer(given, np.int32)[order].tobytes()
            return Outcome([Region("in0", given, bytes(16)), Region("out0", prefill, result)], [])

        expectation = oracle.expect(case)
        return judge(case, expectation, run(case, Setup(expectation.initial)), oracle, run).key

    assert (key([3, 2, 1, 0]), key([0, 1, 2, 3])) == ("clobber", "wrong result")


def test_a_wrong_cast_is_recognised_behind_a_bitcast():
    body = (steps.Cast((0,), "i64"), steps.Bitcast((1,), "i32"))
    verdict = verdict_on("f8e4m3fn", body, lambda x: x.astype(np.int64) * 2, [1.0, 2.0])
    assert verdict.key == "cast from 8-bit floats of a value that both types hold"
