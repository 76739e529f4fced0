"""Cases that run many at a time must be the cases that their numbers stand for, and be judged as strictly."""

from math import inf

import numpy as np
import pytest
from inprocess import checker

import stridefuzz as sf
from stridefuzz.draw.sequence import Sequence
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.worker.fuzzer import Fuzzer
from stridefuzz.worker.inputs import KEPT, Inputs
from stridefuzz.worker.messages import Fuzz

# Where shapes have many cases, and none is guided.
START, STOP = 4096, 4096 + 128


def run(target, start=START, stop=STOP):
    return Fuzzer(checker(target)).fuzz(Fuzz(1, start, stop, inf, inf))


def line(source, destination, role="output", strides=None, **tolerance):
    def arguments(draw):
        n = draw.size(9, 40)
        return draw.input(source, (2, n), strides), getattr(draw, role)(destination, (2, n), strides, **tolerance)

    return arguments


def copy(src, dst):
    dst[:] = src


def add(src, dst):
    dst += src


def keep_odd(src, dst):
    dst[src % 2 == 1] = src[src % 2 == 1]


def keep_odd_or_anything(src, dst):
    dst[:] = src
    for row, column in zip(*np.nonzero(src % 2 == 0), strict=True):
        sf.unspecified(dst[row, column : column + 1])


def halve(src, dst):
    with np.errstate(all="ignore"):
        dst[:] = src / 2


def count_odd(src, dst):
    dst[:] = src
    return int((src % 2).sum())


def spoil_first_odd(src, dst):
    dst[tuple(np.argwhere(src % 2 == 1)[0])] += 1


def write_first_even(src, dst):
    dst[tuple(np.argwhere(src % 2 == 0)[0])] ^= 1


def flip_a_bit(src, dst):
    dst.view(f"u{dst.itemsize}")[..., -1] ^= 1 << 8 * dst.itemsize - 2


CALLS = {
    "whole": (line("u16", "u16"), copy, copy, flip_a_bit),
    "strided": (line("u8", "u8", strides="any"), copy, copy, flip_a_bit),
    "inout": (line("u32", "u32", "inout"), add, add, flip_a_bit),
    "partly written": (line("u8", "u8"), keep_odd, keep_odd, write_first_even),
    "unspecified": (line("u8", "u8"), keep_odd_or_anything, keep_odd, spoil_first_odd),
    "tolerance": (line("i16", "f32", ulps=2), halve, halve, flip_a_bit),
    "returned": (line("u8", "u8"), count_odd, count_odd, lambda src, dst: -1),
    "clobber": (line("u8", "u8"), copy, copy, lambda src, dst: flip_a_bit(dst, src)),
    "unwritten": (line("u8", "u8"), copy, None, None),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_fault_on_the_data_of_one_case_among_many_is_charged_to_that_case(name):
    draw, reference, right, spoil = CALLS[name]
    seen, trigger = [], []

    def kernel(src, dst):
        seen.append(src.copy())
        is_hit = any(np.array_equal(src, each) for each in trigger)
        if not right:
            return copy(src[: 2 - is_hit], dst[: 2 - is_hit])
        returned = right(src, dst)
        return (spoil(src, dst) or returned) if is_hit else returned

    target = sf.kernel(sf.Python(kernel), draw)(reference)
    progress = run(target)
    assert (progress.failed, sum(cases for _, cases in progress.cells)) == (0, STOP - START)
    assert len(seen) == STOP - START, "no case needs a second run"
    row = next(
        row for row in range(5, len(seen)) if row % 8 and np.unique(seen[row] % 2).size == 2 < np.unique(seen[row]).size
    )
    trigger.append(seen[row])
    (failure,) = run(target).samples
    assert failure.index == START + row
    assert checker(target).probe(failure.drawn.case).verdict


def assert_fails_as_it_does_case_by_case(target, stop=STOP):
    fuzzer, start, failed = Fuzzer(checker(target)), START, 0
    while start < stop:
        progress = fuzzer.fuzz(Fuzz(1, start, stop, inf, inf))
        start, failed = progress.stop, failed + progress.failed
    alone, shapes = checker(target), Sequence(target.generator, 1).shapes(START, stop)
    assert failed == sum(bool(alone.probe(case).verdict) for shape in shapes for case in shape.cases[:]) > 1


def test_an_array_of_the_draw_function_that_is_changed_in_place_starts_anew_each_time():
    def shuffled(draw):
        n = draw.size(9, 40)
        return draw.inout("u8", n, values=(lambda dice: dice.permutation(n)) if n % 4 else None)

    def kernel(x):
        if x.ctypes.data % 4 != 3:
            x.sort()

    assert_fails_as_it_does_case_by_case(sf.kernel(sf.Python(kernel), shuffled)(lambda x: x.sort()))


def test_a_tolerance_holds_only_for_the_part_of_a_buffer_that_is_passed():
    def first_half(draw):
        return draw.input("u8", 1), draw.inout("f32", 8, values=(1, 2), ulps=2)[:4]

    def kernel(key, x):
        if key[0] % 4 == 1:
            np.lib.stride_tricks.as_strided(x, (5,)).view("u4")[4] ^= 1

    assert_fails_as_it_does_case_by_case(sf.kernel(sf.Python(kernel), first_half)(lambda key, x: None))


def test_the_sign_of_a_returned_zero_counts():
    def floats(draw):
        draw.returns("f32")
        return draw.input("u8", 9)

    target = sf.kernel(sf.Python(lambda x: 0.0 if x[0] % 4 == 1 else 1.0), floats)
    assert_fails_as_it_does_case_by_case(target(lambda x: -0.0 if x[0] % 4 == 1 else 1.0))


@pytest.mark.slow
@pytest.mark.parametrize("place", [1, -1], ids=["in a gap", "in a red zone"])
def test_a_native_reference_that_writes_astray_on_some_data_is_found(tmp_path, place):
    (source := tmp_path / "k.c").write_text(
        "void right(const char *src, char *dst) { dst[0] = src[0], dst[2] = src[1]; }\n"
        f"void wrong(const char *src, char *dst) {{ right(src, dst); if (src[0] % 16 == 5) dst[{place}] = 0; }}\n"
    )

    def spread(draw):
        return draw.input("u8", 2), draw.output("u8", 2, 2)

    target = sf.kernel(sf.C(source, "right"), spread, reference=sf.C(source, "wrong"))
    assert_fails_as_it_does_case_by_case(target, START + 512)


def test_a_failure_that_does_not_come_again_counts():
    calls = []

    def kernel(src, dst):
        calls.append(dst.__setitem__(..., src + (len(calls) == 5)))

    assert [each.index for each in run(sf.kernel(sf.Python(kernel), line("u8", "u8"))(copy)).samples] == [START + 5]


def test_a_reference_that_now_and_then_leaves_an_output_alone_raises_no_alarm():
    def unless_zero(src, dst):
        dst[src != 0] = src[src != 0]

    assert not run(sf.kernel(sf.Python(unless_zero), line("u32", "u32"))(unless_zero), stop=START + 512).failed


def test_a_reference_that_writes_all_its_outputs_runs_once_for_a_case_that_passes():
    runs = []
    target = sf.kernel(sf.Python(copy), line("u32", "u32"))(lambda src, dst: runs.append(copy(src, dst)))
    case = next(Sequence(target.generator, 1).shapes(0, 1)).cases[0].with_plain_data(1)
    runs.clear()
    assert not checker(target).probe(case).verdict
    assert len(runs) == 1


@pytest.mark.parametrize("kernel", [copy, add])
def test_a_reference_that_reads_its_output_is_not_held_against_the_kernel(kernel):
    with pytest.raises(BadInput, match="depends on what dst held before"):
        run(sf.kernel(sf.Python(kernel), line("u32", "u32"))(add))


@pytest.mark.parametrize("dtype", ["u4", "u8", "u64"])
def test_each_of_many_cases_starts_with_outputs_that_are_wrong_in_every_element(dtype):
    def kernel(src, dst):
        differences.append((src ^ dst).copy())
        dst[:] = src

    def pair(draw):
        n = 2 * draw.size(9, 40)
        return draw.input(dtype, n), draw.output(dtype, n)

    differences = []
    assert not run(sf.kernel(sf.Python(kernel), pair)(copy)).failed
    assert len(differences) == STOP - START
    assert all((each.view("u1") & half).all() for each in differences for half in (0x0F, 0xF0) if dtype != "u4")
    assert all(each.all() for each in differences)


def test_the_shapes_of_a_long_campaign_do_not_repeat_each_others_data():
    target = sf.kernel(sf.Python(copy), lambda draw: (draw.input("u32", 64), draw.output("u32", 64)))(copy)
    shapes = Sequence(target.generator, 0).shapes(1 << 20, (1 << 20) + (1 << 14))
    seeds = [case.data_seed for shape in shapes for case in shape.cases[1:]]
    assert len(set(seeds)) == len(seeds) > 16_000


@pytest.mark.parametrize("dtype", ["u4", "bf16"])
def test_rows_hold_the_data_of_their_cases(dtype):
    target = sf.kernel(sf.Python(copy), line(dtype, dtype, "inout"))(copy)
    for shape in Sequence(target.generator, 0).shapes(1 << 20, (1 << 20) + 128):
        rows = shape.cases.inputs(range(3, len(shape.cases)))
        for slot, name in enumerate(("src", "dst")):
            assert np.array_equal(rows[name], [case.input_elements(slot) for case in shape.cases[3:]])


def test_inputs_count_distinct_arguments_and_data_however_the_cases_are_split():
    seen = set()

    def few(draw):
        return draw.input("u8", draw.size(0, 9), values=range(2)), draw.size(0, 1)

    target = sf.kernel(sf.Python(lambda src, flag: seen.add((src.tobytes(), flag))), few)(lambda src, flag: None)
    inputs = Inputs()
    for start, stop in ((0, 133), (133, 1500), (1500, 2000)):
        inputs.join(run(target, start, stop).inputs)
    assert inputs.count == len(seen) < 1000


def test_many_inputs_are_estimated_closely():
    inputs = Inputs()
    for _ in range(2):
        inputs.add_rows(7, [(0, np.arange(300_000, dtype="u4").view("u1").reshape(-1, 4))])
        inputs.take_new()
    assert len(inputs.sample) == 8 * KEPT
    assert inputs.count == pytest.approx(300_000, rel=0.05)


def test_a_slow_reference_is_spared_and_a_quick_one_gets_much_data():
    def slow(src, dst):
        for _ in range(2000):
            dst[:] = src

    depths = [sf.kernel(sf.Python(copy), line("u8", "u8"))(reference).generator.depth for reference in (slow, copy)]
    assert [(depth.cases, depth.has_new_data) for depth in depths] == [(8, False), (128, True)]
