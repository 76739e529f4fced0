import subprocess

import pytest
from checkout import ROOT

import stridefuzz as sf
from stridefuzz.oracles.case.errors import BadInput, Untested

EXAMPLE = ROOT / "examples/mem_copy/mem_copy.py"


@pytest.mark.slow
def test_mem_copy_shows_two_bugs_at_their_smallest_and_then_passes(cli, tmp_path):
    done = cli("run", EXAMPLE, "--cases", 300, "--seed", 1, "-j", 1, "--json")
    findings = {finding["target"]: finding for finding in done.json["findings"]}
    assert (done.returncode, len(done.json["findings"]), done.json["cases"]) == (1, 2, 4 * 300)
    width, promise = findings["width_bug"], findings["promise_bug"]
    assert (width["kind"], promise["kind"]) == ("overrun", "promise")
    assert "64 bytes written past the end of dst (64 bytes long)" in width["summary"]
    assert "at least 6 trips, but makes 1, at pass_through.cc:17" in promise["summary"]
    folder = tmp_path / promise["path"]
    assert "hardware" not in (folder / "report.txt").read_text()
    alone = subprocess.run(["sh", folder / "repro.sh"], capture_output=True, text=True)
    assert alone.returncode == 1
    assert "pass_through.cc:17: a loop promises at least 6 trips, but makes 1" in alone.stdout


def test_a_finding_that_rests_on_arithmetic_says_so(cli, tmp_path):
    (tmp_path / "k.cc").write_text(
        '#include "../aie_kernel_utils.h"\n'
        "void square(bfloat16 *x) { *(v16bfloat16 *)x = aie::mul_square(aie::load_v<16>(x)); }"
    )
    (tmp_path / "k.py").write_text(
        "import stridefuzz as sf\n"
        "@sf.kernel(sf.C('k.cc', 'square'), lambda draw: (draw.inout('bf16', 16, align=32, values=(1, 2)),))\n"
        "def square(x):\n    x *= x\n"
    )
    (finding,) = cli("run", "k.py", "--cases", 8, "--seed", 1, "-j", 1, "--json").json["findings"]
    assert "not checked against hardware" in (tmp_path / finding["path"] / "report.txt").read_text()


@pytest.mark.parametrize(
    ("statement", "named"),
    [
        ("aie::fft_dit_r2_stage(x);", "fft_dit_r2_stage"),
        ("put_mcd(x);", "put_mcd"),
        ("x.push(1);", "push"),
        ("aie::reduce_add(x, x);", "this form of reduce_add"),
        ("#include <aie_api/aie_adf.hpp>", "aie_api/aie_adf.hpp"),
    ],
)
def test_what_the_model_lacks_is_named(each_compiler, symptoms, tmp_path, statement, named):
    (tmp_path / "k.cc").write_text(f"void kernel() {{\nv16int32 x;\n{statement}\n}}\n")
    with pytest.raises(Untested, match=f"host model of the AI Engine has {named}\n"):
        symptoms(tmp_path / "k.cc", "kernel", lambda draw: (), lambda: None)


@pytest.mark.parametrize(
    ("code", "flags", "arch"),
    [
        ("#include <aie_api/aie.hpp>", [], "aie2"),
        ("void f(v64uint8 *p);", [], "aie2"),
        ('#include "common.h"', ["-I", "include"], "aie2"),
        ("void f();", ["--target=aie2p-none-unknown-elf"], "aie2p"),
        ("void f(); // #include <aie_api/aie.hpp>", [], None),
        ("typedef int v16int32 __attribute__((vector_size(64)));", [], None),
    ],
)
def test_ai_engine_sources_are_recognised(tmp_path, code, flags, arch):
    (tmp_path / "include").mkdir()
    (tmp_path / "include/common.h").write_text('#include "aie_api/aie.hpp"')
    (tmp_path / "k.cc").write_text(code)
    dialect = sf.C("k.cc", "f", flags).sources(tmp_path).dialect
    assert (dialect and dialect.arch) == arch


def test_an_unknown_architecture_is_refused():
    with pytest.raises(BadInput, match=r"'npu3'; arch is one of .*'aie2', 'aie2p'"):
        sf.C("pass_through.cc", "f", arch="npu3").sources(EXAMPLE.parent)


def test_the_flags_of_a_real_build_are_taken(each_compiler, symptoms, tmp_path):
    (tmp_path / "vendor/aie_api").mkdir(parents=True)
    (tmp_path / "vendor/aie_api/aie.hpp").write_text("#error only for the AI Engine's compiler")
    (tmp_path / "extra.h").write_text("inline int get_ss() { return 4; }")
    (tmp_path / "k.cc").write_text(
        "#include <aie_api/aie.hpp>\nint kernel() { return __AIE_ARCH__ + std::min(N, get_ss()) + round(M_PI); }"
    )
    flags = ["-std=c++17", "--target=aie2p-none-unknown-elf", "-Werror", "-DN=9", "-mllvm", "-aie-loop-aware=0"]
    flags += ["-I", tmp_path / "vendor", "-include", tmp_path / "extra.h"]
    assert symptoms(tmp_path / "k.cc", "kernel", lambda draw: (), lambda: 21 + 4 + 3, flags=flags) == set()
