"""`sf.CUDA`: its arguments, its builds, its stand-in runtime and its errors."""

import os
import struct
import subprocess
import sys

import pytest
from folders import write
from inprocess import checker, drawn_cases
from ptx import HEAD

import stridefuzz as sf
from stridefuzz.backends.call.cuda import sources
from stridefuzz.oracles.case.errors import BadInput, Untested
from stridefuzz.oracles.case.exchange import Kind

needs_nvcc = pytest.mark.needs("nvcc")
ADDING = f"""{HEAD}.visible .entry _Z3addPi(.param .u64 p, .param .align 8 .b8 pair[16], .param .b32 scale) {{
    .reg .b64 x, y; .reg .b32 t, v, n, s; .reg .pred beyond;
    ld.param.u64 x, [p]; ld.param.u64 y, [pair]; ld.param.u32 n, [pair+8]; ld.param.b32 s, [scale];
    mov.u32 t, %tid.x; setp.ge.u32 beyond, t, n; @beyond ret;
    mad.wide.u32 x, t, 4, x; mad.wide.u32 y, t, 4, y; ld.global.b32 v, [x]; mul.f32 v, v, s; st.global.b32 [y], v;
}}"""
HOST = """
#include <stdexcept>
#include "factor.h"
enum Way { RIGHT, STALE, FREED, SHORT, EMPTY, UNKNOWN, THROWS, EXITS, TOO_MUCH_SHARED, ENDLESS };
__constant__ float factor;
extern "C" int cublasCreate_v2(void *);

__global__ void scale(const float *src, float *dst, int n) {
    if (threadIdx.x < n) dst[threadIdx.x] = src[threadIdx.x] * factor;
}
__global__ void count(volatile float *dst) {
    for (;;) for (int i = 0; i < 9; i++) *dst = __int_as_float(clock());
}

int run(const float *src, float *dst, int n, Way way, cudaStream_t stream) {
    float *staged, wanted = FACTOR;
    cudaMalloc(&staged, 4 * n - (way == SHORT));
    cudaMemcpyToSymbol(factor, &wanted, sizeof wanted);
    if (way == FREED) cudaFree(staged);
    if (way != STALE) scale<<<way != EMPTY, 32, way == TOO_MUCH_SHARED ? 50000 : 0, stream>>>(src, staged, n);
    if (way == STALE) scale<<<1, 32>>>(staged, staged, n);
    if (way == UNKNOWN) cublasCreate_v2(0);
    if (way == THROWS) throw std::runtime_error("no such way");
    if (way == EXITS) exit(3);
    if (way == ENDLESS) count<<<1, 1>>>(dst);
    if (way != FREED && way != SHORT) cudaMemcpy(dst, staged, 4 * n, cudaMemcpyDeviceToDevice), cudaFree(staged);
    return n;
}
"""


def target_of(runner, *more):
    def vectors(draw):
        n = draw.size(1, 32)
        return draw.input("f32", n, values="finite"), draw.output("f32", n), n, *more

    @sf.kernel(runner, vectors)
    def doubled(src, dst, n, *_):
        dst[:] = 2 * src
        return n if more else None

    return doubled


def verdicts(target, count=4):
    runner = checker(target)
    return [runner.check(case).verdict for case in drawn_cases(target, count)]


def from_ptx(tmp_path, text=ADDING, name="add", **changes):
    (tmp_path / "k.ptx").write_bytes(text.encode())
    given = {
        "grid": 1,
        "block": lambda n: n + 3,
        "arguments": lambda src, dst, n: [src, struct.pack("Qq", dst.data_ptr(), n), 2.0],
    }
    return target_of(sf.CUDA(tmp_path / "k.ptx", name, **given | changes))


@pytest.mark.parametrize("text", [ADDING, "\ufeff" + ADDING.replace("\n", "\r\n")])
def test_a_ptx_file_needs_no_nvcc(tmp_path, text, monkeypatch):
    monkeypatch.setattr("stridefuzz.backends.call.cuda.build.nvcc", None)
    assert verdicts(from_ptx(tmp_path, text)) == [None] * 4


def test_a_read_of_an_output_that_was_never_written_has_its_line(tmp_path):
    (verdict,) = verdicts(from_ptx(tmp_path, ADDING.replace("v, [x]", "v, [y]")), 1)
    assert (verdict.kind, ", at k.ptx:8" in verdict.summary) == (Kind.UNINITIALISED, True)


def test_a_grid_of_zero_launches_nothing(tmp_path):
    assert verdicts(from_ptx(tmp_path, grid=0), 1)[0].kind == Kind.UNWRITTEN


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"text": ADDING.replace("ld.param.u32 n", "ld.param.u32 m")}, BadInput, r"k\.ptx:6: m is not declared"),
        (
            {"text": ADDING.replace("mul.f32", "mul.odd.f32")},
            Untested,
            r"lacks the instruction mul.odd.f32, at k.ptx:8",
        ),
        ({"name": "sub"}, BadInput, "_Z3addPi"),
        ({"arguments": None}, BadInput, "argument 2 .* is struct of 16 bytes, but it is given a buffer"),
        ({"arguments": lambda src: [src]}, BadInput, "wrong number of arguments"),
        ({"block": lambda n: n / 2}, BadInput, "a block is one to three integers"),
        ({"block": None}, BadInput, "both grid and block"),
    ],
)
def test_bad_input_is_explained(tmp_path, changes, error, message):
    with pytest.raises(error, match=message):
        verdicts(from_ptx(tmp_path, **changes), 1)


def test_code_for_a_gpu_is_not_for_sf_c(tmp_path):
    with pytest.raises(BadInput, match=r"use sf\.CUDA"):
        verdicts(target_of(sf.C(tmp_path / "k.cu", "k")), 1)


def test_with_no_nvcc_the_install_command_is_given(monkeypatch):
    monkeypatch.setattr(sys, "path", [])
    monkeypatch.setenv("PATH", "")
    with pytest.raises(Untested, match=r"pip install .*'stridefuzz\[cuda\]'"):
        sources.nvcc.__wrapped__()


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    folder = tmp_path_factory.mktemp("host")
    (folder / "host.cu").write_text(HOST)
    (folder / "factor.h").write_text("#define FACTOR 2\n")
    return sf.CUDA(folder / "host.cu", "run")


@needs_nvcc
@pytest.mark.parametrize(
    ("way", "kind", "text"),
    [
        (0, None, ""),
        (1, Kind.UNINITIALISED, ", at host.cu:9"),
        (2, Kind.OVERRUN, "goes to memory that was freed, at host.cu:9"),
        (3, Kind.OVERRUN, "ends 1 byte past the end of a block from cudaMalloc"),
        (4, Kind.REFUSED, "a card refuses a grid of (0, 1, 1)"),
        (6, Kind.CRASH, "no such way"),
        (7, Kind.CRASH, "the host code called exit(3), at host.cu:24"),
        (8, Kind.REFUSED, "50000 of dynamic shared memory"),
    ],
)
def test_a_host_function_runs_on_the_stand_in_runtime(host, way, kind, text):
    (verdict,) = verdicts(target_of(host, way, None), 1)
    assert (verdict and verdict.kind) == kind and text in (verdict.summary if verdict else "")


@needs_nvcc
def test_a_function_that_the_stand_in_lacks_is_named_once_it_is_called(host):
    with pytest.raises(Untested, match="lacks the function cublasCreate_v2"):
        verdicts(target_of(host, 5, None), 1)


@needs_nvcc
@pytest.mark.slow
def test_a_kernel_that_never_ends_is_a_hang_at_its_loop(host, tmp_path):
    with pytest.raises(AssertionError, match=r"hang: the kernel did not return in time, at host\.cu:12"):
        sf.check(target_of(host, 9, None), cases=1, seed=0, timeout=0.1)


@needs_nvcc
@pytest.mark.slow
def test_a_build_follows_its_headers_and_its_defines(tmp_path):
    for folder in ("first", "second"):
        (tmp_path / folder).mkdir()
    (tmp_path / "k.cu").write_text(
        "#include <factor.h>\n"
        "namespace ns { template <class T> static __global__ void k(const T *s, T *d, size_t count) {\n"
        "static_assert(FACTOR < 9); d[blockIdx.x] = s[blockIdx.x] * FACTOR; } }"
    )
    flags = [f"-I{tmp_path}/first", "-I", f"{tmp_path}/second", "-arch", "sm_80"]
    target = target_of(sf.CUDA(tmp_path / "k.cu", "ns::k<float>", lambda count: count, 1, flags=flags))
    for folder, factor, kind in (("second", 2, None), ("second", 3, Kind.MISMATCH), ("first", 2, None)):
        (tmp_path / folder / "factor.h").write_text(
            f"#ifdef __CUDA_ARCH__\n#define FACTOR ({factor} * __CUDA_ARCH__ / 800)\n#endif"
        )
        (verdict,) = verdicts(target, 1)
        assert (verdict and verdict.kind) == kind


@needs_nvcc
@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "given", "status", "message"),
    [
        ("__global__ void k(float *d) { d[0] = nothing; }", '"k", 1, 1', 3, 'identifier "nothing" is undefined'),
        ("__global__ void k(float *d) {}", '"other", 1, 1', 2, "there is no one __global__ function other in k.cu"),
        ("__global__ void k(float *d) {}", '"k"', 2, "k is a __global__ function, so sf.CUDA needs its grid"),
        ("void k(float *d) {}", '"k", 1, 1', 2, "__global__ function"),
    ],
)
def test_a_source_that_does_not_serve_is_told_once(cli, tmp_path, source, given, status, message):
    (tmp_path / "k.cu").write_text(source)
    (tmp_path / "t.py").write_text(
        f"import stridefuzz as sf\n@sf.kernel(sf.CUDA('k.cu', {given}), lambda draw: draw.output('f32', 1))\n"
        "def k(d): d[0] = 0"
    )
    done = cli("run", "t.py", "--cases", 10, "-j", 1)
    assert (done.returncode, done.output.count(message), "Traceback" in done.output) == (status, 1, False)


@needs_nvcc
@pytest.mark.slow
@pytest.mark.parametrize("kind", ["host", "ptx"])
def test_a_reproducer_builds_with_nvcc_alone(host, tmp_path, kind):
    target = target_of(host, 0, None) if kind == "host" else from_ptx(tmp_path)
    runner, (case,) = checker(target), drawn_cases(target, 1)
    write(tmp_path, runner.backend.reproducer(case, runner.expect(case)))
    (tmp_path / "launch.cu").open("a").write('extern "C" int cublasCreate_v2(void *) { return 0; }')
    path = os.pathsep.join([os.path.dirname(sources.nvcc().command[0]), os.environ["PATH"]])  # noqa: PTH120
    done = subprocess.run(
        ["sh", tmp_path / "repro.sh"], capture_output=True, text=True, env=os.environ | {"PATH": path}
    )
    assert (done.returncode, "there is no GPU" in done.stdout) in ((3, True), (0, False)), done.stderr
