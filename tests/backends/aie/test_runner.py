"""`sf.AIE`: whole designs against a reference."""

import numpy as np
import pytest
from aie_designs import round_trip, through_core, through_memory_tile
from checkout import ROOT
from inprocess import checker, drawn_cases

import stridefuzz as sf
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.exchange import Kind

EXAMPLE = ROOT / "examples" / "aie_mem_copy"
LINE = "memref<16xi32>"
CALLS = through_core(
    "16xi32",
    "16xi32",
    f"%n = arith.constant 16 : i32\nfunc.call @work(%x, %y, %n) : ({LINE}, {LINE}, i32) -> ()",
    f"func.func private @work({LINE}, {LINE}, i32)",
)


def copy(src, dst):
    dst[:] = src


def line(draw):
    return draw.input("i32", 16), draw.output("i32", 16)


def verdict(runner, draw=line, reference=copy, cases=2):
    target = sf.kernel(runner, draw)(reference)
    check = checker(target)
    return next(filter(None, (check.check(case).verdict for case in drawn_cases(target, cases))), None)


@pytest.mark.slow
@pytest.mark.needs("cc")
def test_mem_copy_overruns_by_128_bytes_into_the_next_buffer(cli):
    done = cli("run", EXAMPLE / "target.py", "--cases", 2, "--seed", 0, "-j", 1, "--json")
    (finding,) = done.json["findings"]
    assert (done.returncode, finding["target"], finding["kind"]) == (1, "mem_copy", "overrun")
    assert "writes 128 bytes past the end of out_buff_0 (128 bytes long), in out_buff_1" in finding["summary"]


@pytest.mark.needs("cc")
@pytest.mark.parametrize(
    ("body", "checks", "kind", "text"),
    [
        # With one buffer in each FIFO, what follows the output is the input, which the kernel may use.
        ("for (int i = 0; i <= n; i++) y[i] = x[i % n];", True, Kind.OVERRUN, "4 bytes past the end of out_buff_0"),
        ("for (int i = 0; i <= n; i++) y[i] = ~x[i % n];", False, Kind.OVERRUN, "in in_cons_buff_0"),
        ("for (int i = 0; i < n; i++) y[i] = x[i - 2];", True, Kind.OVERREAD, "8 bytes before the start"),
        ("for (int i = 1; i < n; i++) y[i] = x[i];", True, Kind.UNINITIALISED, "dst[0]"),
    ],
)
def test_a_c_kernel_is_checked_byte_for_byte(tmp_path, body, checks, kind, text):
    (tmp_path / "work.c").write_text(f"void work(int *x, int *y, int n) {{ {body} }}")
    kernels = {"work": sf.C(tmp_path / "work.c", "work", checks=checks)}
    found = verdict(sf.AIE(lambda: CALLS.replace("2 : i32", "1 : i32"), kernels))
    assert found.kind == kind
    assert text in found.summary


@pytest.mark.needs("cc")
def test_a_c_kernel_has_its_own_memory_and_each_of_its_loops_checked(tmp_path):
    (tmp_path / "work.c").write_text(
        "void work(int *x, int *y, int n) { int stage[15];\n"
        "for (int i = 0; i <= n; i++) y[i % n] = x[i];\n"
        "for (int i = -2; i < n; i++) y[i & 15] = x[i];\n"
        "for (int i = 0; i < n; i++) stage[i] = x[i]; }"
    )
    found = verdict(sf.AIE(lambda: CALLS, {"work": sf.C(tmp_path / "work.c", "work")}))
    told = "\n".join(symptom.text for symptom in found.symptoms)
    for text in ("reads 4 bytes past the end", "8 bytes before the start", "the stack variable stage (60 bytes long)"):
        assert text in told


def test_only_a_deliberate_exception_of_a_kernel_is_a_refusal():
    def refusable(draw):
        draw.may_refuse()
        return line(draw)

    def declines(x, y, n):
        raise ValueError("not this size")

    assert verdict(sf.AIE(lambda: CALLS, {"work": declines}), refusable) is None
    assert verdict(sf.AIE(lambda: CALLS, {"work": declines})).kind == Kind.CRASH
    assert verdict(sf.AIE(lambda: CALLS, {"work": lambda x, y, n: y[n]}), refusable).kind == Kind.CRASH


def test_a_numpy_kernel_runs_on_the_tile():
    assert verdict(sf.AIE(lambda: CALLS, {"work": lambda x, y, n: np.copyto(y[:n], x)})) is None
    assert verdict(sf.AIE(lambda: CALLS, {"work": lambda x, y, n: np.copyto(y, x[::-1])})).kind == Kind.MISMATCH
    assert verdict(sf.AIE(lambda: CALLS, {"work": lambda x, y, n: y[n]})).kind == Kind.CRASH


def copying(words, depth_words):
    type = f"{words}xi32"
    return through_memory_tile(f"{depth_words}xi32", round_trip(type, type))


def test_a_design_gets_drawn_strides_and_must_leave_the_gaps_alone():
    def strided(draw):
        src = draw.input("i32", 4, strides="any")
        return src, draw.output("i32", 4, src.strides)

    def copies_its_whole_span(src, dst):
        words = 3 * src.strides[0] // 4 + 1
        return copying(words, words)

    kernel = sf.kernel(sf.AIE(copies_its_whole_span), strided, reference=copy)
    found = {(case.buffers[0].length > 4, checker(kernel).check(case).verdict) for case in drawn_cases(kernel, 16)}
    assert {(has_gaps, verdict and verdict.kind) for has_gaps, verdict in found} == {
        (False, None),
        (True, Kind.OVERRUN),
    }


def sized(draw):
    words = draw.size(4, 64, multiple_of=4)
    draw.define(WORDS=words)
    return draw.input("i32", words), draw.output("i32", words)


@pytest.mark.parametrize(
    ("design", "kind"),
    [
        (lambda WORDS: copying(WORDS, 4), None),
        (lambda src, dst: copying(src.size, 4), None),
        (lambda draw, WORDS: copying(WORDS, draw.choice([1, 2, 4])), None),
        (lambda draw, WORDS: copying(WORDS, draw.size(1, 9)), Kind.HANG),
        (lambda WORDS: copying(WORDS, 1 << 17), Kind.REFUSED),
    ],
)
def test_a_design_may_be_a_function_of_the_draw(design, kind):
    found = verdict(sf.AIE(design), sized, cases=8)
    assert (found and found.kind) == kind


@pytest.mark.parametrize(
    ("design", "draw", "message"),
    [
        (lambda: copying(32, 4), line, "src is drawn with 64 bytes, but %in has 128"),
        (lambda: CALLS, line, "@work has no body"),
        (lambda: print(CALLS), line, "must return MLIR"),
        (lambda: CALLS, lambda draw: (draw.input("i32", 17)[1:], draw.output("i32", 16)), "whole buffers"),
        ("missing.mlir", line, "missing.mlir"),
    ],
)
def test_bad_input(design, draw, message):
    with pytest.raises(BadInput, match=message):
        verdict(sf.AIE(design), draw)
