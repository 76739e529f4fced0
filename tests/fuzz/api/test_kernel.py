"""The call family inside this process: kernels here do nothing that a protected call cannot survive."""

import subprocess

import numpy as np
import pytest
from checkout import ROOT
from folders import write
from inprocess import checker, drawn_cases

import stridefuzz as sf
from stridefuzz.backends.toolchain.compiler import host_compiler
from stridefuzz.oracles.case.errors import BadInput, Untested
from stridefuzz.targets import registry
from stridefuzz.worker.fuzzer import Fuzzer
from stridefuzz.worker.messages import Fuzz

EXAMPLES = ROOT / "examples"
HEADERS = "#include <assert.h>\n#include <stddef.h>\n#include <stdint.h>\n#include <stdlib.h>\n#include <string.h>\n"
COPY = "for (int i = 0; i < n; i++) dst[i] = src[i];"


def line(draw):
    n = draw.size(1, 100)
    return draw.input("u8", n), draw.output("u8", n), n


def copy(src, dst, n):
    dst[:] = src


def first_failure(kernel, cases=400, start=0):
    fuzzer, index = Fuzzer(checker(kernel)), start
    while index < start + cases:
        progress = fuzzer.fuzz(Fuzz(0, index, start + cases, 100.0, float("inf")))
        if progress.samples:
            return progress.samples[0]
        index = progress.stop
    return None


def reproduces(kernel, case, folder):
    write(folder, kernel.backend(None).reproducer(case, kernel.meaning.expect(case)))
    done = subprocess.run(["sh", folder / "repro.sh"], capture_output=True, text=True)
    assert done.returncode in (0, 1)
    assert "error" not in done.stderr
    return done.returncode == 1


@pytest.fixture
def c(tmp_path):
    """Makes a kernel of the function f, or of its body alone, in a folder with a space in its name."""
    folder = tmp_path / "my kernels"
    folder.mkdir()

    def make(source, draw=line, reference=copy, symbol="f", file="k.c", **options):
        if " f(" not in source:
            source = f"void f(const uint8_t *src, uint8_t *dst, int n)\n{{\n{source}\n}}"
        (folder / file).write_text(HEADERS + source)
        return sf.kernel(sf.C(folder / file, symbol, **options), draw)(reference)

    return make


@pytest.fixture(params=[pytest.param(name, marks=pytest.mark.needs(name)) for name in ("gcc", "clang")])
def compiler(request, monkeypatch):
    monkeypatch.setenv("CC", request.param)
    monkeypatch.setenv("CXX", {"gcc": "g++", "clang": "clang++"}[request.param])
    host_compiler.cache_clear()
    yield
    host_compiler.cache_clear()


@pytest.mark.parametrize("name", ["move", "scatter", "compact", "scaled_sum", "copy_vectors"])
def test_the_right_examples_pass_and_so_do_their_reproducers(name, tmp_path):
    kernel = registry.load_file(EXAMPLES / "interface/kernels.py")[name]
    assert first_failure(kernel, 1000) is None
    assert first_failure(kernel, 2000, start=20_000) is None
    assert not reproduces(kernel, drawn_cases(kernel, 21)[-1], tmp_path)


@pytest.mark.parametrize(
    ("file", "kind"), [("pitched_copy/pitched.py", "overrun"), ("python_kernel/transpose.py", "unwritten")]
)
def test_the_examples_find_their_planted_bugs(file, kind):
    kernels = registry.load_file(EXAMPLES / file)
    assert first_failure(kernels["planted_bug"]).verdict.kind == kind
    assert first_failure(kernels["fixed"]) is None


@pytest.mark.parametrize(
    ("stray", "key"),
    [
        ("if ((uintptr_t)src % 8 == 3) { uint8_t dropped = src[-1]; }", "overread: src"),
        ("if (n == 9) dst[1 << 28] = 0;", "overrun"),
        # Memory that is mapped could be this kernel's heap, so the write must be where nothing is.
        ("if (n == 9) { free(malloc(n)); dst[-(1L << 40)] = 0; }", "overrun"),
        ("((uint8_t *)src)[0] = dst[0];", "clobber: src"),
        ("memmove(dst, src, n + (n == 9));", "overrun: dst"),
    ],
)
def test_stray_accesses_are_caught_with_their_line(c, compiler, stray, key):
    verdict = first_failure(c(f"{COPY}\n{stray}"), 2000).verdict
    assert verdict.key.startswith(f"{key}: k.c: {stray}")
    assert f"k.c:9: {stray}" in verdict.summary


def test_a_read_of_a_gap_is_caught_unless_it_is_allowed(c, compiler, tmp_path):
    source = (
        "for (int i = 0; i < n; i++) { uint8_t pair[2]; memcpy(pair, src + 2 * i, 1 + (i < n - 1)); dst[i] = *pair; }"
    )

    def strided(overread):
        return lambda draw: (draw.input("u8", n := draw.size(2, 50), 2, overread=overread), draw.output("u8", n), n)

    strict = c(source, strided(0))
    failure = first_failure(strict)
    assert failure.verdict.kind == "overread"
    assert reproduces(strict, failure.drawn.case, tmp_path)
    assert first_failure(c(source, strided(1))) is None


def test_a_kernel_may_use_its_stack_statics_and_heap(c, compiler):
    source = """static uint8_t kept[100];
    void f(const uint8_t *src, uint8_t *dst, int n) {
        uint8_t local[n], *heap = malloc(n);
        for (int i = 0; i < n; i++) { kept[i] = src[i]; local[i] = kept[i]; heap[i] = local[i]; }
        memcpy(dst, heap, n); free(heap);
    }"""
    assert first_failure(c(source)) is None
    assert first_failure(c(source.replace("malloc(n)", "kept").replace("free(heap);", ""))) is None


def test_a_buffer_may_be_less_aligned_than_its_elements(c):
    def packed(draw):
        return draw.input("f32", 3, align=1), draw.output("f32", 3, align=1), 12

    assert first_failure(c("memcpy(dst, src, n);", packed)) is None
    assert first_failure(c("memcpy(dst, src, n - (uintptr_t)src % 2);", packed)).verdict.kind == "uninitialised"


def test_each_build_has_the_statics_of_its_own_templates(c):
    source = """template <int N> uint8_t *kept() { static uint8_t bytes[N]; return bytes; }
    void f(const uint8_t *src, uint8_t *dst, int n) { memcpy(kept<100>(), src, n); memcpy(dst, kept<100>(), n); }"""
    assert first_failure(c(source, file="k.cc"), 20) is None


def test_a_bug_at_one_pair_of_alignments_is_found_among_repeated_placements(c):
    kernel = c(f"{COPY} if ((uintptr_t)src % 16 == 5 && (uintptr_t)dst % 16 == 11) dst[0] ^= 1;")
    failure = first_failure(kernel, 20_000, start=20_000)
    placed = [buffer.page_offset(placement) % 16 for buffer, placement in failure.drawn.case.placed()]
    assert (failure.verdict.kind, placed) == ("mismatch", [5, 11])


def test_a_failure_among_repeated_placements_counts_though_it_does_not_recur(c):
    kernel = c(f"{COPY} static int calls; if (++calls == 10) dst[n] = 1;", checks=False)
    assert first_failure(kernel, 64, start=20_480).verdict.kind == "overrun"


def test_scalars_arrive_as_the_declared_types(c, compiler):
    source = """enum mode { OFF, ON }; namespace ns { template <int K> static double
    f(float a, double b, int8_t c, uint64_t d, bool e, mode m, uint16_t half, const int *null) {
        return a + b + c + (d >> 60) + e + m + half + K + !null;
    } }"""

    def arguments(draw):
        return draw.size(0, 9), 0.25, draw.scalar("i8"), 2**63, True, 1, draw.scalar("bf16", 1, 1), None

    def reference(a, b, c, d, e, m, half, null):
        return a + b + c + 8 + 1 + 1 + 0x3F80 + 7 + 1

    assert first_failure(c(source, arguments, reference, "ns::f<7>", "k.cc"), 50) is None


def test_a_wrong_return_value_is_a_mismatch(c, tmp_path):
    kernel = c("int f(int n) { return n == 3 ? 0 : n; }", lambda draw: draw.size(0, 9), lambda n: n)
    failure = first_failure(kernel)
    assert failure.verdict.summary == "the kernel returned 0, expected 3"
    assert reproduces(kernel, failure.drawn.case, tmp_path)


def test_what_the_reference_leaves_alone_must_stay(c):
    def all_but_last(src, dst, n):
        dst[:-1] = src[:-1]

    assert first_failure(c(COPY, reference=all_but_last)).verdict.kind == "overrun"


def test_tolerances_are_explicit(c, tmp_path):
    source = "void f(const float *src, float *dst, int n) { for (int i = 0; i < n; i++) dst[i] = src[i] * (1.f / 3); }"

    def kernel(**tolerance):
        def floats(draw):
            n = draw.size(8, 50)
            return draw.input("f32", n), draw.output("f32", n, **tolerance), n

        return c(source, floats, lambda src, dst, n: np.copyto(dst, src.astype("f8") / 3, "unsafe"))

    failure = first_failure(kernel())
    assert failure.verdict.kind == "mismatch"
    assert first_failure(kernel(ulps=1)) is None
    assert not reproduces(kernel(ulps=1), drawn_cases(kernel(ulps=1), failure.index + 1)[-1], tmp_path)


def test_a_moved_nan_keeps_its_bits_and_a_computed_one_need_not():
    def floats(draw):
        return draw.input("f32", 64), draw.output("f32", 64)

    def with_plain_nans(function):
        return sf.Python(lambda src, dst: np.copyto(dst, np.where(np.isnan(src), np.float32("nan"), function(src))))

    with np.errstate(all="ignore"):
        assert first_failure(sf.kernel(with_plain_nans(lambda x: x), floats)(lambda src, dst: np.copyto(dst, src)))
        doubled = sf.kernel(with_plain_nans(lambda x: x + x), floats)(lambda src, dst: np.copyto(dst, src * 2))
        assert first_failure(doubled) is None


def test_an_index_of_minus_one_is_not_taken_for_a_nan():
    def indexed(draw):
        return draw.input("f32", 64), draw.input("i32", 64, values=range(-1, 64)), draw.output("f32", 64)

    def doubled(src, at, dst):
        dst[:] = src[at] * 2

    def with_plain_nans(src, at, dst):
        doubled(src, at, dst)
        dst[np.isnan(dst)] = np.nan

    with np.errstate(all="ignore"):
        assert first_failure(sf.kernel(sf.Python(with_plain_nans), indexed)(doubled), 100) is None


@pytest.mark.parametrize("refusal", ["assert(n % 2 == 0);", "if (n % 2) throw 1;", "if (n % 2) abort();"])
def test_a_kernel_may_refuse_only_where_the_draw_says(c, refusal):
    def odd_may_be_refused(draw):
        *buffers, n = line(draw)
        draw.may_refuse(n % 2)
        return *buffers, n

    assert first_failure(c(refusal + COPY, odd_may_be_refused, file="k.cc"), 100) is None
    assert first_failure(c(refusal + COPY, file="k.cc")).verdict.kind == "crash"


def test_a_variant_that_does_not_build_is_a_finding_and_the_rest_run(c):
    def widths(draw):
        draw.define(WIDTH=draw.choice([8, 16, 32]))
        return line(draw)

    kernel = c(f'#if WIDTH == 16\n#error "not this one"\n#endif\n{COPY}', widths)
    assert first_failure(kernel).verdict.key == 'refused: #error "not this one"'
    runner = checker(kernel)
    results = {case.op.defines["WIDTH"]: runner.check(case).verdict is None for case in drawn_cases(kernel, 30)}
    assert results == {8: True, 16: False, 32: True}


def test_a_wrong_width_is_pointed_out(c):
    source = "#if BITS == 8\n#define T uint8_t\n#else\n#define T uint32_t\n#endif\nvoid f(T *src, T *dst, int n) {}"
    kernel = c(source)
    assert kernel.backend(None).remarks(drawn_cases(kernel, 1)[0])[:2] == [
        "k.c:6 tests the macro BITS, which is never defined and so is 0",
        "src holds u8 (8 bits each), but f declares it as uint32_t * (32 bits each)",
    ]


def test_a_changed_header_is_built_again(c, tmp_path):
    header = tmp_path / "my kernels" / "flip.h"
    for flip, fails in ((0, False), (1, True), (0, False)):
        header.write_text(f"#define FLIP {flip}\n")
        assert bool(first_failure(c(f'#include "flip.h"\n{COPY} dst[0] ^= FLIP;'), 10)) == fails


def test_c_and_cpp_sources_link_together(tmp_path):
    (tmp_path / "helper.c").write_text("\ufeffint twice(int n) { return 2 * n; }\r\n")
    (tmp_path / "main.cpp").write_text('extern "C" int twice(int); int f(int n) { return twice(n) + 1; }')
    runner = sf.C([tmp_path / "helper.c", tmp_path / "main.cpp"], "f", flags="-std=c++17 -Wall -Werror")
    assert first_failure(sf.kernel(runner, lambda draw: draw.size(0, 99))(lambda n: 2 * n + 1), 20) is None


def test_a_case_is_stale_only_if_the_draw_function_cannot_yield_it():
    def kernel(draw):
        return sf.kernel(sf.Python(copy), draw)(lambda a, b, count: None)

    def widened(draw):
        dtype, n = draw.choice(["f32", "u8"]), draw.size(0, 5000)
        return draw.input(dtype, n), draw.output(dtype, n), n

    case = next(case for case in drawn_cases(sf.kernel(sf.Python(copy), line)(copy), 99) if case.nbytes < 20)
    kernel(widened).generator.admit(case)
    with pytest.raises(Untested, match="stale"):
        kernel(lambda draw: (draw.input("u8", n := draw.size(50, 99)), draw.output("u8", n), n)).generator.admit(case)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"source": "for ever"}, Untested, r"does not compile:\n(?s:.*)k\.c:8"),
        ({"symbol": "g"}, BadInput, "no one function g in k.c"),
        ({"source": "void f(uint8_t *a, uint8_t *b) {}"}, BadInput, "wrong number of arguments"),
        ({"reference": lambda src, dst: None}, BadInput, "wrong number of arguments"),
        ({"reference": lambda src, dst, n: 1 / 0}, BadInput, r"ZeroDivisionError.*\n.*1 / 0"),
        ({"reference": lambda src, dst, n: np.add(dst, src, dst).any() and None}, BadInput, "use draw.inout"),
        ({"reference": lambda src, dst, n: src.copy()}, BadInput, "must write into its outputs"),
        ({"draw": lambda draw: draw.size(9, 3)}, BadInput, r"range is empty.*\n.*draw.size\(9, 3\)"),
        ({"draw": lambda draw: draw.output("u8", (4, 4), (2, 1))}, BadInput, "elements of an output overlap"),
        ({"draw": lambda draw: draw.input("bfloat", 4)}, BadInput, "did you mean 'bfloat16'"),
        ({"draw": lambda draw: draw.input("u8", 1 << 30)}, BadInput, "the limit is"),
    ],
)
def test_bad_input_is_never_a_finding(c, changes, error, message):
    with pytest.raises(error, match=message):
        first_failure(c(**{"source": COPY} | changes))
