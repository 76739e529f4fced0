"""`sf.Triton`, on the PTX engine and on the interpreter."""

from functools import cache
from pathlib import Path

import pytest
from checkout import ROOT
from inprocess import checker, drawn_cases

import stridefuzz as sf
from stridefuzz.oracles.case.errors import BadInput, Untested
from stridefuzz.oracles.case.exchange import Grounds, Kind, Setup
from stridefuzz.targets import registry

pytestmark = pytest.mark.needs("triton")
HERE = Path(__file__).parent
EXAMPLE = ROOT / "examples" / "triton_mask" / "target.py"


@cache
def targets(file):
    return registry.load_file(HERE / file)


def results(target, count=24):
    runner = checker(target)
    return [(case, runner.check(case)) for case in drawn_cases(target, count)[::2]]


def failures(target, count=24):
    return [(case, checked.verdict) for case, checked in results(target, count) if checked.verdict]


@pytest.fixture
def user_file(tmp_path):
    """A target whose kernel has the given body."""

    def make(body, *, draws="pass", grid="1", preamble="", dtype="'f32'", strides="None"):
        path = tmp_path / "user.py"
        path.write_text(
            f"{preamble}\nimport triton\nimport triton.language as tl\nimport stridefuzz as sf\n"
            "@triton.jit\ndef copy(src, dst, n, BLOCK: tl.constexpr = 16):\n"
            f"    index = tl.arange(0, BLOCK)\n    x = tl.load(src + index, index < n)\n    {body}\n"
            "    tl.store(dst + index, x, index < n)\n"
            f"def vectors(draw):\n    n, dtype = draw.size(2, 16), {dtype}\n    {draws}\n"
            f"    return draw.input(dtype, n, {strides}), draw.output(dtype, n), n\n"
            f"@sf.kernel(sf.Triton(copy, {grid}), vectors)\ndef user(src, dst, n):\n    dst[:] = src\n"
        )
        return path

    return make


def load(path):
    return registry.load_file(path)["user"]


@pytest.mark.slow
def test_the_example_is_found_and_shrunk_and_its_fix_passes(cli, tmp_path):
    done = cli("run", f"{EXAMPLE}::wrong", "--cases", 4, "--seed", 0, "-j", 1, "--json")
    (finding,) = done.json["findings"]
    # One f32 in a block of 16 leaves 15 too many.
    assert finding["summary"].startswith("60 bytes written past the end of dst (4 bytes long), at transposes.py:14")
    assert done.returncode == 1
    assert "on the PTX engine" in (tmp_path / finding["path"] / "report.txt").read_text()
    assert not failures(targets(EXAMPLE)["fixed"])


@pytest.mark.parametrize(
    ("name", "kind", "line"),
    [
        ("wide_load", Kind.OVERREAD, "triton_helpers.py:16: return tl.load("),
        ("wide_store", Kind.OVERRUN, "triton_masks.py:15: tl.store("),
        ("narrow", Kind.UNWRITTEN, "was never written"),
    ],
)
def test_each_wrong_mask_has_its_kind_and_shows_with_stock_triton(name, kind, line, with_stock_triton, device):
    target = targets("triton_masks.py")[name]
    found = failures(target)
    assert {verdict.kind for _, verdict in found} == {kind}
    assert all(line in verdict.summary for _, verdict in found)
    done = with_stock_triton(target, found[0][0])
    assert done.returncode == 1 and "Traceback" not in done.stderr


def test_the_reproducer_of_a_right_kernel_passes(with_stock_triton):
    target = targets("triton_masks.py")["right"]
    assert with_stock_triton(target, drawn_cases(target, 1)[0]).stdout == "passed\n"


def test_right_kernels_pass(device):
    for name, target in targets("triton_correct.py").items():
        checks = [checked for _, checked in results(target)]
        assert [checked.verdict for checked in checks] == [None] * len(checks), name
        assert not all(checked.refusal for checked in checks), name


def test_autotune_draws_each_configuration_and_skips_what_triton_would(device):
    seen = {
        (case.op.defines["BLOCK"], case.op.defines["SPLIT"], bool(checked.refusal))
        for case, checked in results(targets("triton_correct.py")["tuned_matmul"], 48)
    }
    assert seen == {(16, 1, False), (16, 2, False), (16, 3, True), (32, 1, True)}


@pytest.mark.parametrize(
    ("body", "kind", "text"),
    [
        ("tl.store(src, 1.0)", Kind.CLOBBER, "user.py:9"),
        ("tl.atomic_add(dst + n, 1.0)", Kind.OVERRUN, "user.py:9"),
        ("tl.atomic_cas(dst - 100_000, 1.0, 2.0)", Kind.OVERRUN, "400,000 bytes before the start of dst"),
        ("tl.store(dst + (1 << 40), 1.0)", Kind.OVERRUN, "far from every buffer"),
        ("tl.load(src - 1, volatile=True)", Kind.OVERREAD, "4 bytes before the start of src"),
        ("tl.assume(n > 16)", Kind.PROMISE, "tl.assume(n > 16)"),
        ("tl.multiple_of(n * 16 + 8, 16)", Kind.PROMISE, "tl.multiple_of is false"),
        ("tl.multiple_of(index + 1, 16)", Kind.PROMISE, "tl.multiple_of is false"),
        ("tl.multiple_of(src + index * 3, 8)", Kind.PROMISE, "tl.multiple_of is false"),
        ("tl.max_contiguous(index * 2, 4)", Kind.PROMISE, "tl.max_contiguous is false"),
        ("tl.max_constancy(index // 4, 8)", Kind.PROMISE, "tl.max_constancy is false"),
        ("assert index < 15, 'too many'", Kind.CRASH, "an assertion failed: too many"),
        (
            "tl.make_tensor_descriptor(src, [n, n], [n * 4 + 1, 1], [2, 4])"
            ".store([0, 0], x.reshape(2, 8).reshape(2, 4, 2).sum(2))",
            Kind.CRASH,
            "descriptor is misused",
        ),
        ("x += tl.load((src.to(tl.int64) + 1).to(src.dtype))", Kind.CRASH, "misaligned"),
    ],
)
def test_stray_accesses_and_broken_promises(user_file, body, kind, text, device):
    ((_, verdict),) = failures(load(user_file(body)), 1)
    assert verdict.kind == kind and text in verdict.summary


@pytest.mark.parametrize("body", ["tl.argmax(x * float('nan'), 0)", "tl.static_assert(BLOCK.value == 16)"])
def test_what_compiles_but_makes_the_stock_interpreter_raise_passes(user_file, body, device):
    assert not failures(load(user_file(body)), 1)


@pytest.mark.parametrize(
    "body",
    [
        "tl.max_contiguous(tl.multiple_of(index % n, BLOCK), BLOCK)",
        "tl.max_contiguous(tl.multiple_of(tl.where(index < n, index, 0), BLOCK), BLOCK)",
        "tl.max_contiguous(tl.multiple_of(tl.minimum(index, n - 1), BLOCK), BLOCK)",
        "tl.multiple_of(index + 16, 64)",
        "tl.multiple_of(index[:, None] * 32 + index[None, :], (16, 16))",
        "tl.max_contiguous(src + index // 4 * 100 + index % 4, 4); tl.max_constancy(index // 4, 4)",
    ],
)
def test_true_hints_and_those_of_tritons_tutorials_pass(user_file, body, device):
    assert not failures(load(user_file(body)), 4)


def outcome_of(target, case):
    runner = checker(target)
    return runner.run(case, Setup(runner.expect(case).initial))


def test_the_stray_stores_of_one_loop_have_one_site(user_file, device):
    helper = "import triton, triton.language as tl\n@triton.jit\ndef put(at):\n    tl.store(at, 1.0)"
    lines = [
        "for i in range(2):",
        "    tl.store(dst + n + i, 1.0)",
        "    put(dst + n + 2)",
        "    for j in tl.static_range(2):",
        "        put(dst + n + 3)",
        "tl.store(dst + n + 4, 1.0)",
    ]
    target = load(user_file("\n    ".join(lines), preamble=helper))
    events = outcome_of(target, drawn_cases(target, 1)[0]).events
    assert [(event.where, event.site) for event in events] == [
        ("user.py:13: tl.store(dst + n + i, 1.0)", "user.py:12: for i in range(2):"),
        ("user.py:4: tl.store(at, 1.0)", "user.py:15: for j in tl.static_range(2):"),
        ("user.py:17: tl.store(dst + n + 4, 1.0)", ""),
    ]


@pytest.mark.parametrize("interpret", ["0", "1"])
@pytest.mark.parametrize(
    ("statement", "grounds"),
    [("tl.static_assert(False)", Grounds.DECLINED), ("tl.store(dts, x)", Grounds.ERROR), ("x << 1", Grounds.ERROR)],
)
def test_a_variant_that_does_not_compile_is_declined_only_on_purpose(
    user_file, statement, grounds, interpret, monkeypatch
):
    target = load(user_file(f"if BLOCK == 32: {statement}", draws="draw.define(BLOCK=draw.choice([16, 32]))"))
    monkeypatch.setenv("TRITON_INTERPRET", interpret)
    monkeypatch.delenv("STRIDEFUZZ_DEVICE")
    case = next(case for case in drawn_cases(target, 24) if case.op.defines["BLOCK"] == 32)
    assert outcome_of(target, case).refusal.grounds is grounds


def test_a_load_between_strided_elements_is_an_overread(user_file):
    ((_, verdict),) = failures(load(user_file("pass", strides="2")), 1)
    assert verdict.kind == Kind.OVERREAD and "at byte 4 of src" in verdict.summary


def test_an_assertion_is_a_clean_refusal_where_the_draw_allows(user_file, device):
    ((_, checked),) = results(load(user_file("tl.device_assert(n > 16)", draws="draw.may_refuse()")), 1)
    assert checked.verdict is None and "assertion" in checked.refusal


@pytest.mark.parametrize(
    "grid",
    [
        "(1, 1, 1)",
        "lambda meta: [triton.cdiv(meta['src'].shape[0], meta['BLOCK'])]",
        "lambda BLOCK, dst: triton.cdiv(dst.numel(), BLOCK)",
        "lambda x, y, count, BLOCK: (triton.cdiv(len(x), BLOCK),)",
        "lambda *arguments, **named: (arguments[2] // arguments[2] * named['num_warps'] // 2,)",
    ],
)
def test_a_grid_takes_its_values_in_any_usual_way(user_file, grid):
    assert not failures(load(user_file("pass", grid=grid, draws="draw.define(num_warps=2)")), 1)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"grid": "lambda n: 1 // 0"}, r"(?s)the grid of copy failed: ZeroDivisionError.*user.py:"),
        ({"grid": "lambda n: n / 2"}, "a grid is one to three integers"),
        ({"draws": "draw.define(num_warp=2)"}, "did you mean 'num_warps'"),
        ({"draws": "draw.define(n=2)"}, "gets n both as an argument and as a define"),
    ],
)
def test_bad_launches_are_explained(user_file, changes, message):
    with pytest.raises(BadInput, match=message):
        failures(load(user_file("pass", **changes)), 1)


def test_only_a_jit_function_is_a_kernel():
    with pytest.raises(BadInput, match=r"takes the @triton\.jit function"):
        sf.Triton(print, 1)


@pytest.mark.parametrize("preamble", ["", "import os; os.environ['TRITON_INTERPRET'] = '1'"])
def test_a_kernel_that_does_not_compile_shows_tritons_message_once(cli, user_file, preamble, monkeypatch):
    monkeypatch.delenv("STRIDEFUZZ_DEVICE")
    done = cli("run", user_file("tl.arange(0, 3)", preamble=preamble), "--cases", 10, "-j", 1)
    assert done.returncode == 3
    assert done.output.count("arange's range must be a power of 2") == 1 and "Traceback" not in done.output


def test_what_only_the_interpreter_would_accept_does_not_compile(user_file, device):
    with pytest.raises(Untested, match="does not compile"):
        failures(load(user_file("while True: break")), 1)


def test_one_dtype_that_does_not_compile_is_a_finding(user_file, device):
    found = failures(load(user_file("tl.exp(x)", dtype="draw.choice(['f32', 'f16'])")))
    assert {(case.buffers[0].dtype, verdict.kind) for case, verdict in found} == {("f16", Kind.REFUSED)}


def test_what_the_interpreter_cannot_run_is_untested_and_no_finding(user_file, on_interpreter):
    body = "tl.inline_asm_elementwise('mov.b32 $0, $1;', '=r,r', [x], tl.float32, True, 1)"
    with pytest.raises(Untested, match=r"(?s)needs a GPU.*user.py:9"):
        failures(load(user_file(body)), 1)


def test_check_takes_a_kernel_that_is_made_inside_a_test():
    masks = targets("triton_masks.py")["right"].reference.function.__globals__
    assert sf.check(masks["target"](0, 0), cases=4, seed=0) == 4


def test_what_the_engine_lacks_runs_on_the_interpreter_and_the_summary_says_so(user_file):
    target = load(user_file("tl.store(dst + n, 1.0)", draws="draw.define(num_ctas=2)"))
    runner = checker(target)
    assert runner.check(drawn_cases(target, 1)[0]).verdict.kind == Kind.OVERRUN
    assert "interpreter" in runner.backend.notices[-1] and "lacks clusters" in runner.backend.notices[-1]


def test_what_neither_can_run_names_the_instruction(user_file):
    body = "x = tl.inline_asm_elementwise('vadd.u32.u32.u32 $0, $1, 0;', '=r,r', [x], tl.float32, True, 1)"
    with pytest.raises(Untested, match=r"(?s)needs a GPU.*user.py:9.*instruction vadd"):
        failures(load(user_file(body)), 1)


@pytest.mark.parametrize("dtype", ["'f32'", "'bf16'", "'i8'"])
def test_masked_lanes_are_undefined_without_other(user_file, device, dtype):
    found = failures(load(user_file("x = tl.flip(tl.flip(tl.gather(x, index | 15, 0), 0), 0)", dtype=dtype)), 8)
    kinds = {verdict.kind for case, verdict in found if case.op.arguments[2].value < 16}
    assert kinds == {Kind.UNINITIALISED}


@pytest.mark.parametrize(
    ("body", "grid", "kinds"),
    [
        ("tl.store(dst, tl.load(dst) + 1)", "2", {Kind.RACE}),
        (
            "tl.store(dst + index, x, index < n); x = tl.flip(tl.load(dst + 127 - index, 127 - index < n), 0)",
            "1",
            {Kind.RACE},
        ),
        (
            "tl.store(dst + index, x, index < n); tl.debug_barrier(); "
            "x = tl.flip(tl.load(dst + 127 - index, 127 - index < n), 0)",
            "1",
            set(),
        ),
        ("tl.store(dst, 1.0); tl.debug_barrier(); tl.store(dst, tl.load(dst) + 1); tl.debug_barrier()", "1", set()),
    ],
)
def test_what_only_compiled_code_shows(user_file, body, grid, kinds):
    target = load(user_file(body, grid=grid, draws="n = 16; draw.define(BLOCK=128)"))
    assert {verdict.kind for _, verdict in failures(target, 4)} == kinds


def test_a_kernel_that_runs_alone_waits_for_no_other_grid(user_file, device):
    assert not failures(load(user_file("tl.extra.cuda.gdc_wait()")), 1)


def test_a_grid_has_the_limits_of_a_card(user_file, device):
    assert failures(load(user_file("pass", grid="(1, 65536)")), 1)[0][1].kind == Kind.REFUSED


@pytest.mark.slow
def test_an_entry_replays_on_the_device_that_showed_it(cli, user_file, tmp_path):
    target = user_file("tl.store(dst, tl.load(src) + tl.program_id(0)); tl.debug_barrier()", grid="2")
    assert cli("run", target, "--cases", 2, "-j", 1, "--out", "out").returncode == 1
    (finding,) = tmp_path.glob("out/*-race-*")
    assert (
        '"device": "cpu"' in (finding / "case.json").read_text() and "st.global" in (finding / "kernel.ptx").read_text()
    )
    target.write_text(target.read_text().replace("sf.Triton(copy, 2", "sf.Triton(copy, 2, device='interpreter'"))
    assert [cli("replay", finding, env={"STRIDEFUZZ_DEVICE": name}).returncode for name in ("", "interpreter")] == [
        1,
        0,
    ]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["f16", "transposed", "tf32", "int8", "fp8", "small", "described"])
def test_products_of_matrices_are_right_as_compiled(name):
    target = targets("triton_matrices.py")[name]
    runner = checker(target)
    assert [runner.check(case).verdict for case in drawn_cases(target, 3)] == [None] * 3
    assert len(runner.backend.notices) == 1
