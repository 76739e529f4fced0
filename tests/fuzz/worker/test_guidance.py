import json
from math import inf

import numpy as np
import pytest
from inprocess import checker, fuzzed

import stridefuzz as sf
from stridefuzz.backends.memory import host
from stridefuzz.draw.shrink import Shrinker
from stridefuzz.report.reach import Reach
from stridefuzz.worker.fuzzer import Fuzzer
from stridefuzz.worker.messages import Fuzz

SOURCE = """\
#include <stdlib.h>
#include <string.h>
static int unused(int x) { return x + 1; }
static int thrice(int x)
{
    return 3 * x;
}
void magic(const int *src, int *dst, int n)
{
    for (int i = 0; i < n; i++) {
        dst[i] = src[i];
        if (i && src[i - 1] == 123456 && src[i] == -654321)
            dst[i] = 0;
        if (n > 500)
            dst[i] = thrice(dst[i]);
    }
}
void leaves(const int *src, int *dst, int n) { if (n > 3 && src[2] == 987654) exit(0); memcpy(dst, src, 4 * n); }
void tempts(const int *src, int *dst, int n)
{
    for (int i = 0; i < n; i++)
        dst[i] = src[i] == 999 || src[i] == 2000000 || src[i] == -5 ? 0 : src[i];
}
"""
TARGETS = """
import stridefuzz as sf
def line(draw):
    n = draw.size(0, 200)
    return draw.input("i32", n), draw.output("i32", n), n
def copy(src, dst, n):
    dst[:] = src
def marked(src, dst, n):
    dst[:] = src
    dst[1:][(src[:-1] == 123456) & (src[1:] == -654321)] = 0
right = sf.kernel(sf.C("k.c", "magic"), line)(marked)
leaves = sf.kernel(sf.C("k.c", "leaves"), line)(copy)
"""


def line(draw, values=None):
    n = draw.size(0, 200)
    return draw.input("i32", n, values=values), draw.output("i32", n), n


def copy(src, dst, n):
    dst[:] = src


def marked(src, dst, n):
    dst[:] = src
    dst[1:][(src[:-1] == 123456) & (src[1:] == -654321)] = 0


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    (file := tmp_path_factory.mktemp("guidance") / "k.c").write_text(SOURCE)
    return file


def failures(target, cases=256):
    return [sample for report in fuzzed(target, cases) for sample in report.samples]


def test_guidance_finds_two_magic_words_which_shrink_to_just_those(source, monkeypatch):
    target = sf.kernel(sf.C(source, "magic"), line)(copy)
    drawn, judge = failures(target)[0].drawn, checker(target)
    shrinker = Shrinker(target.generator, drawn.case, drawn.choices, lambda case: judge.probe(case).verdict)
    shrinker.run()
    assert shrinker.case.input_elements(0).view("i4").tolist() == [123456, -654321]
    monkeypatch.setenv("STRIDEFUZZ_GUIDANCE", "off")
    assert not failures(target)


def test_guidance_keeps_to_the_values_that_the_draw_function_allows(source):
    target = sf.kernel(sf.C(source, "tempts"), lambda draw: line(draw, range(0, 1_000_000, 2)))(copy)
    assert not failures(target, 4352)


@pytest.mark.parametrize("shapes", [8, 1], ids=["few variants", "many variants"])
def test_the_same_cases_run_however_they_are_split_among_workers(source, shapes):
    def cases_of(*parts):
        seen = set()

        def reference(src, dst, n):
            seen.add(src.tobytes())
            marked(src, dst, n)

        target = sf.kernel(sf.C(source, "magic"), line)(reference)
        target.generator.shapes = shapes
        for start, stop in parts:
            assert Fuzzer(checker(target)).fuzz(Fuzz(5, start, stop, inf, inf)).stop == stop
        return seen

    whole = cases_of((0, 300))
    assert whole == cases_of((131, 300), (0, 131))
    assert any(np.array([123456, -654321], "i4").tobytes() in each for each in whole)


@pytest.mark.slow
def test_a_search_does_not_depend_on_where_the_worker_has_put_its_buffers(tmp_path, monkeypatch):
    (file := tmp_path / "k.c").write_text(
        "void move(const int *src, int *dst, int n) {\n"
        "    int magic = (long)dst < (long)src ? 77777 : 88888;\n"
        "    for (int i = 0; i < n; i++) if (src[i] == magic) dst[i] = magic; else dst[i] = src[i];\n"
        "}\n"
    )

    arenas = [host.Arena(8192), host.Arena(8192)]

    def cases_after(slots):
        host.forget_arenas()
        with monkeypatch.context() as patch:
            for slot, arena in zip(slots, arenas, strict=True):
                patch.setattr(host, "Arena", lambda size, arena=arena: arena)
                host._small_arena(slot, arena.size)
        seen = []
        target = sf.kernel(sf.C(file, "move"), line)(
            lambda src, dst, n: seen.append(src.tobytes()) or copy(src, dst, n)
        )
        Fuzzer(checker(target)).fuzz(Fuzz(5, 128, 160, inf, inf))
        return seen

    assert cases_after((0, 1)) == cases_after((1, 0))


def test_the_lines_and_branches_that_never_ran_are_named(source):
    reach = Reach(
        dict(pair for report in fuzzed(sf.kernel(sf.C(source, "magic"), line)(marked), 256) for pair in report.reach)
    )
    assert {number for _, number in reach.never_ran} - {4, 5} == {6, 15}
    assert [number for _, number in reach.one_way] == [14]
    assert {number for _, number in reach.lines} - {4, 5, 8, 9} == {6, 10, 11, 12, 13, 14, 15}


@pytest.mark.slow
@pytest.mark.parametrize("compiler", ["gcc", pytest.param("clang", marks=pytest.mark.needs("clang"))])
def test_a_function_in_a_table_counts_only_for_kernels_that_use_the_table(tmp_path, compiler, monkeypatch):
    monkeypatch.setenv("CC", compiler)
    (file := tmp_path / "k.c").write_text(
        "static int one(int x) { return x; }\n"
        "static int two(int x) { return 2 * x; }\n"
        "static int three(int x) { return 3 * x; }\n"
        "int (*others[])(int) = {three};\n"
        "void k(const int *src, int *dst, int n) {\n"
        "    int (*const own[])(int) = {one, two, two, two};\n"
        "    for (int i = 0; i < n; i++) dst[i] = own[n / 999](src[i]);\n"
        "}\n"
    )
    reports = fuzzed(sf.kernel(sf.C(file, "k"), line)(copy), 16)
    reach = Reach(dict(pair for report in reports for pair in report.reach))
    assert {number: has_run for (_, number), has_run in reach.lines.items() if number < 4} == {1: True, 2: False}


@pytest.mark.slow
def test_a_run_reports_coverage_and_keeps_what_reached_new_code(cli, tmp_path):
    (tmp_path / "k.c").write_text(SOURCE)
    (tmp_path / "t.py").write_text(TARGETS)
    reports = "--lcov", "k.info", "--html", "page.html", "--json", "--keep", "kept", "-v"
    first = cli("run", "t.py::right", "--cases", 1500, "--seed", 1, *reports)
    assert first.returncode == 0
    assert "k.c:15" in first.json["targets"][0]["kernel_coverage"]["never_ran"]
    assert 1000 < first.json["inputs"] < first.json["cases"] == 1500
    assert "one way only k.c:14" in first.stderr
    assert {"SF:k.c", "DA:13,1", "DA:15,0"} <= set((tmp_path / "k.info").read_text().splitlines())
    assert "k.c:15: dst[i] = thrice(dst[i]);" in (tmp_path / "page.html").read_text()
    (kept,) = (tmp_path / "kept").iterdir()
    kept.write_text("\ufeff" + kept.read_text().replace("\n", "\r\n"))
    # A search that has no time gets to the magic words only from what was kept.
    (tmp_path / "sitecustomize.py").write_text(
        "import stridefuzz.draw.stretches as s\ns._STRETCHES = (s.Stretch(32, 0, 0, 1),)\n"
    )
    for keep, has_run in ((["--keep", "kept"], True), ([], False)):
        again = cli(
            "run", "t.py::right", "--cases", 100, "--seed", 2, "--json", *keep, env={"PYTHONPATH": str(tmp_path)}
        )
        assert ("k.c:13" not in again.json["targets"][0]["kernel_coverage"]["never_ran"]) == has_run
    kept.write_text("sf2_cut\n")
    refused = cli("run", "t.py::right", "--keep", "kept")
    assert refused.returncode == 2 and f"{kept.name}:1" in refused.stderr


def test_a_folder_that_cannot_keep_inputs_is_refused_before_the_run(cli, tmp_path):
    (tmp_path / "file").touch()
    refused = cli("run", "c", "--cases", 1, "--keep", "file/kept")
    assert refused.returncode == 2 and "cannot write to file/kept" in refused.stderr
    assert "fuzzing" not in refused.stderr


@pytest.mark.slow
def test_a_guided_campaign_has_the_same_inputs_on_one_worker_on_two_and_in_shards(cli, tmp_path):
    (tmp_path / "k.c").write_text(SOURCE)
    logging = """
def logged(src, dst, n):
    marked(src, dst, n)
    with open(os.environ["LOG"], "a") as log:
        print(hashlib.md5(src.tobytes()).hexdigest(), 123456 in src, file=log)
logs = sf.kernel(sf.C("k.c", "magic"), line)(logged)
"""
    (tmp_path / "t.py").write_text(f"import hashlib, os\n{TARGETS}{logging}")

    def inputs_of(name, *ways):
        for way in ways:
            run = cli("run", "t.py::logs", "--cases", 5000, "--seed", 3, *way, env={"LOG": str(tmp_path / name)})
            assert run.returncode == 0
        return set((tmp_path / name).read_text().splitlines())

    alone = inputs_of("alone", ["-j", 1])
    assert any(line.endswith("True") for line in alone)
    assert alone == inputs_of("two", ["-j", 2])
    assert alone == inputs_of("shards", *(["-j", 1, "--shard", f"{part}/3", "--out", part] for part in (1, 2, 3)))


@pytest.mark.slow
def test_a_guided_case_that_ends_the_worker_is_one_shrunk_finding(cli, tmp_path):
    (tmp_path / "k.c").write_text(SOURCE)
    (tmp_path / "t.py").write_text(TARGETS)
    (finding,) = cli("run", "t.py::leaves", "--cases", 200, "--seed", 1, "-j", 1, "--json").json["findings"]
    case = json.loads((tmp_path / finding["path"] / "case.json").read_text())["case"]
    assert (finding["kind"], case["buffers"][0]["length"]) == ("crash", 4)
    assert cli("repro", "t.py::leaves", finding["seed"]).returncode == 1


@pytest.mark.slow
def test_data_on_which_a_kernel_blocks_in_the_search_is_a_finding(cli, tmp_path):
    blocking = SOURCE.replace("exit(0)", "for (;;) pause()").replace("stdlib.h", "unistd.h")
    (tmp_path / "k.c").write_text(blocking)
    (tmp_path / "t.py").write_text(TARGETS)
    run = cli("run", "t.py::leaves", "--cases", 144, "--seed", 1, "-j", 1, "--timeout", "0.1s", "--json")
    assert [finding["kind"] for finding in run.json["findings"]] == ["hang"]


CUDA = """
__global__ void magic(const int *src, int *dst, int n)
{
    int i = blockIdx.x * 64 + threadIdx.x;
    if (i < n)
        dst[i] = src[i] == 123456 && n == 137 ? 0 : src[i];
    if (n > 500)
        dst[0] = 1;
}
"""


@pytest.mark.slow
@pytest.mark.needs("nvcc")
def test_the_engine_guides_a_cuda_kernel_and_tells_what_never_ran(tmp_path):
    (tmp_path / "k.cu").write_text(CUDA)
    runner = sf.CUDA(tmp_path / "k.cu", "magic", grid=lambda n: n // 64 + 1, block=64, device="cpu")
    reports = fuzzed(sf.kernel(runner, line)(copy), 4200)
    assert [sample.drawn.case.buffers[0].length for report in reports for sample in report.samples][:1] == [137]
    reach = Reach(dict(pair for report in reports for pair in report.reach if pair[0].file.endswith("k.cu")))
    assert [number for _, number in reach.never_ran] == [8]


TRITON = """
import triton
import triton.language as tl

@triton.jit
def magic(src, dst, n):
    at = tl.program_id(0) * 64 + tl.arange(0, 64)
    x = tl.load(src + at, mask=at < n, other=0)
    tl.store(dst + at, tl.where(x == 123456, 0, x), mask=at < n)
"""


@pytest.mark.slow
@pytest.mark.needs("triton")
def test_the_engine_guides_a_triton_kernel(tmp_path, monkeypatch):
    (tmp_path / "guided_kernel.py").write_text(TRITON)
    monkeypatch.syspath_prepend(tmp_path)
    from guided_kernel import magic

    runner = sf.Triton(magic, grid=lambda n: (n // 64 + 1,), device="cpu")
    assert 123456 in failures(sf.kernel(runner, line)(copy), 160)[0].drawn.case.buffers[0].values
