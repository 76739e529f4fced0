"""The real FlyDSL. What it gets wrong today is in the corpus, which must keep failing as it says."""

import runpy
import subprocess
import sys
from unittest.mock import Mock

import pytest
from checkout import ROOT
from flydsl_cases import copy_case
from inprocess import checker, drawn_cases
from msgspec.structs import replace

from stridefuzz.backends.flydsl import host, source
from stridefuzz.oracles.case import file as case_file
from stridefuzz.oracles.case.algebra import Compose, Derivation, Divide, Product
from stridefuzz.oracles.case.exchange import Grounds, Kind
from stridefuzz.oracles.case.layout import Layout, Swizzle
from stridefuzz.oracles.meaning import algebra
from stridefuzz.targets.builtin.flydsl import TARGET

pytestmark = pytest.mark.needs("flydsl")

CORPUS = ROOT / "corpus" / "flydsl"
STRIDE_BUG = copy_case(Layout(4, 8), Layout(4, 1), may_refuse=True, atom_bits=64, via="registers")
# Uses all that the host models: blocks, threads, descriptors, shared memory, a barrier and a predicate.
EVERYTHING = copy_case(
    Layout((8, 6), (1, 16)),
    Layout((8, 6), (1, 8), Swizzle(1, 2, 1)),
    "bf16",
    predicate="111100",
    shared=12,
    method="tiled",
    buffer=True,
    via="shared",
    dynamic="shapes",
    threads=(2, 3),
    values=(2, 1),
)


@pytest.fixture(scope="module")
def flydsl():
    return checker(TARGET)


def standalone(script):
    """Runs a reproducer where stridefuzz cannot be imported."""
    run = f"import runpy, sys; sys.modules.update(stridefuzz=None); runpy.run_path({str(script)!r}, None, '__main__')"
    return subprocess.run([sys.executable, "-c", run], capture_output=True, text=True)


def reproducer(flydsl, case, folder):
    (folder / "repro.py").write_text(flydsl.backend.reproducer(case, flydsl.expect(case))["repro.py"])
    return folder / "repro.py"


def derived_case(start, step, **knobs):
    derivation = Derivation(start, (step,))
    layout = algebra.derive(derivation)
    case = copy_case(layout, Layout(layout.size, 1), method="elements", **knobs)
    return replace(case, op=replace(case.op, src_derivation=derivation))


def without_rule(monkeypatch, why, new=None):
    """Drops a rule of the host's model, or changes what it does."""
    rules = [replace(rule, new=new) if why in rule.why else rule for rule in host.RULES]
    assert tuple(rules) != host.RULES
    monkeypatch.setattr(host, "RULES", [rule for rule in rules if rule.new is not None])


def test_the_reported_stride_bug_is_explained(flydsl):
    summary = flydsl.check(STRIDE_BUG).verdict.summary
    assert summary.startswith("dst[1] holds src element 1, expected element 8")
    assert summary.endswith("the source was read with stride 1, not 8: the stride was ignored")


def test_a_strided_store_is_the_same_bug(flydsl):
    store = flydsl.check(copy_case(Layout(4, 1), Layout(4, 8), may_refuse=True, atom_bits=64)).verdict
    assert "the destination was written with stride 1, not 8" in store.summary
    assert store.key == flydsl.check(STRIDE_BUG).verdict.key


def test_each_way_in_which_llvm_gives_up_is_one_bug(flydsl):
    one = copy_case(Layout(1, 1), Layout(1, 1), "i32", method="vector", buffer=True)
    three = copy_case(Layout(3, 2), Layout(3, 1), "f16", method="vector", buffer=True)
    error, unreachable = (flydsl.check(case).verdict for case in (one, three))
    assert ("LLVM ERROR" in error.summary, "UNREACHABLE" in unreachable.summary) == (True, True)
    assert error.key == unreachable.key


def test_an_assertion_in_one_function_is_one_bug_for_static_and_dynamic_layouts(flydsl):
    step = Product("raked", Layout(6, 1))
    static, dynamic = (flydsl.check(derived_case(Layout(2, 3), step, dynamic=each)) for each in ("none", "strides"))
    assert static.verdict.key == dynamic.verdict.key
    assert static.verdict.key.endswith("(raked_product)")
    assert static.verdict.bug.is_precise


def test_a_tile_on_one_dynamic_mode_is_one_bug_for_each_step(flydsl):
    steps = Divide("logical", (Layout(2, 1),)), Compose((Layout(2, 1),))
    divide, compose = (derived_case(Layout(4, 3), step, dynamic="strides") for step in steps)
    assert flydsl.check(divide).verdict.key == flydsl.check(compose).verdict.key
    assert TARGET.generator.signature(divide) == TARGET.generator.signature(compose)


@pytest.mark.slow
def test_drawn_cases_fail_only_as_the_corpus_says(flydsl):
    known = [case_file.read(path) for path in CORPUS.glob("*.json")]
    bugs = [file.bug for file in known if file.status == "open"]
    cases, passed = drawn_cases(TARGET, 400), 0
    flydsl.prepare(cases)
    for case in cases:
        verdict, _ = flydsl.judge(case, flydsl.expect(case))
        signature = TARGET.generator.signature(case)
        passed += verdict is None
        if verdict:
            alike = [bug for bug in bugs if bug.key == verdict.key]
            assert any(verdict.bug.is_precise or set(bug.signature) <= signature for bug in alike), verdict
    assert passed > 300


def test_the_corpus_still_fails_as_it_says(cli):
    done = cli("replay", CORPUS)
    assert done.returncode == 0, done.output


@pytest.mark.parametrize(("dtype", "nan"), [("bf16", 0x7F81), ("f16", 0x7C01), ("f32", 0x7F800001)])
@pytest.mark.parametrize("bits", [32, 128])
def test_the_host_keeps_signalling_nans_in_predicated_registers(flydsl, dtype, nan, bits):
    lanes = bits // (32 if dtype == "f32" else 16)
    layout = Layout((lanes, 2), (1, lanes))
    case = copy_case(layout, layout, dtype, "1" * lanes + "0" * lanes, atom_bits=bits, via="registers")
    case = replace(case, buffers=(replace(case.buffers[0], values=(nan,)), case.buffers[1]))
    assert flydsl.check(case).verdict is None


def test_a_tiled_copy_through_shared_memory_passes(flydsl):
    assert flydsl.check(EVERYTHING).verdict is None


def test_a_lost_barrier_would_show(monkeypatch):
    without_rule(monkeypatch, "A barrier", new="")
    assert checker(TARGET).check(EVERYTHING).verdict.key == "wrong elements from a tiled copy"


def test_an_operation_that_is_not_modelled_is_our_fault_and_spares_its_batch(monkeypatch):
    without_rule(monkeypatch, "A buffer load")
    fresh = checker(TARGET)
    fresh.prepare([EVERYTHING, STRIDE_BUG])
    with pytest.raises(RuntimeError, match=r"no model of rocdl\.raw\.ptr\.buffer\.load"):
        fresh.check(EVERYTHING)
    assert fresh.check(STRIDE_BUG).verdict.kind == Kind.MISMATCH


def test_a_kernel_that_does_not_build_for_the_host_is_our_fault_and_spares_its_batch(monkeypatch):
    without_rule(monkeypatch, "A barrier", new="llvm.call @nowhere() : () -> ()")
    fresh = checker(TARGET)
    fresh.prepare([STRIDE_BUG, EVERYTHING])
    with pytest.raises(RuntimeError, match="does not build for the host"):
        fresh.check(EVERYTHING)
    assert fresh.check(STRIDE_BUG).verdict.kind == Kind.MISMATCH


def with_slip(monkeypatch, old, new):
    """A checker whose kernels have other text."""
    from stridefuzz.backends.flydsl import backend

    def planted(case):
        launch = source.launch_of(case)
        kernel = source.FlyKernel(*(text.replace(old, new) for text in (launch.kernel.source, launch.kernel.signature)))
        assert kernel != launch.kernel
        return replace(launch, kernel=kernel)

    monkeypatch.setattr(backend, "_launch_of", planted)
    return checker(TARGET)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("fx.copy(atom", "fx.copy(atoms", "NameError"),
        ("fx.copy(", "fx.copy((", "SyntaxError"),
        ("fx.make_view", "fx.make_veiw", "AttributeError"),
        ("registers = ", "() = [1]; registers = ", "ValueError"),
        ("!fly.ptr<", "!fly.pointer<", "MLIRError"),
    ],
)
def test_a_slip_in_our_kernel_is_our_fault_also_where_the_case_may_be_refused(monkeypatch, old, new, words):
    with pytest.raises(RuntimeError, match=words):
        with_slip(monkeypatch, old, new).check(STRIDE_BUG)


@pytest.mark.parametrize(("function", "grounds"), [("copy", Grounds.DECLINED), ("make_view", Grounds.ERROR)])
def test_only_a_copy_may_decline_its_operand(monkeypatch, function, grounds, flydsl, tmp_path):
    backend = checker(TARGET).backend
    monkeypatch.setattr(f"flydsl.expr.{function}", Mock(side_effect=ValueError("it does not fit")))
    assert [refusal.grounds for refusal in backend.build([STRIDE_BUG])] == [grounds]
    script = runpy.run_path(reproducer(flydsl, STRIDE_BUG, tmp_path))
    # The script puts a stand-in there.
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(script["Refused"] if grounds is Grounds.DECLINED else ValueError):
        script["call"](script["make_buffers"]())


def test_an_operation_that_a_pass_leaves_behind_is_no_clean_refusal(flydsl, tmp_path):
    case = replace(case_file.read(CORPUS / "fragment-changes-rank.json").case, may_refuse=True)
    assert flydsl.check(case).verdict.kind == Kind.REFUSED
    done = standalone(reproducer(flydsl, case, tmp_path))
    assert (done.returncode, done.stdout.split()) == (1, ["FAILED"]) and "MLIRError" in done.stderr


def test_no_kernel_is_compiled_twice(monkeypatch):
    fresh, compiled, retarget = checker(TARGET), [], host.retarget
    monkeypatch.setattr(host, "retarget", lambda *arguments: compiled.append(1) or retarget(*arguments))
    layouts = [Layout((2, rows), (1, 2 * pitch)) for rows, pitch in ((3, 1), (7, 5), (1, 2))]
    shapes = [copy_case(layout, layout, method="slices", dynamic="shapes") for layout in layouts]
    verdicts = [fresh.check(case).verdict for case in (STRIDE_BUG, *shapes, STRIDE_BUG)]
    assert [verdict is None for verdict in verdicts] == [False, True, True, True, False]
    assert len(compiled) == 2


def test_the_reproducer_of_a_correct_kernel_passes(flydsl, tmp_path):
    done = standalone(reproducer(flydsl, EVERYTHING, tmp_path))
    assert (done.returncode, done.stdout.split()[-1]) == (0, "passed"), done.stderr


@pytest.mark.slow
def test_a_campaign_finds_the_stride_bug_once_and_shows_it_again(cli, tmp_path):
    found = cli("run", "flydsl", "--cases", 3, "--seed", 7, "-j", 1, "--json").json["findings"]
    (finding,) = [finding for finding in found if "the stride was ignored" in finding["summary"]]
    folder = tmp_path / finding["path"]
    assert case_file.read(folder / "case.json").case.op.src.layout.size <= 4
    for again in (cli("repro", "flydsl", finding["seed"]), cli("replay", folder)):
        assert again.returncode == 1
        assert "the stride was ignored" in " ".join(again.output.split())
    done = standalone(folder / "repro.py")
    assert done.returncode == 1
    assert "expected" in done.stdout


SLICES = Layout((4, 5), (1, 8)), Layout((4, 5), (1, 4))


@pytest.mark.parametrize(
    "knobs",
    [
        {"loop": "prefetch", "dynamic": "shapes"},
        {"buffer": True, "bounds": "layout", "tensors": True, "dynamic": "shapes", "index_bits": 64},
        {"buffer": True, "bounds": "predicate", "predicate": "1" * 12 + "0" * 8, "loop": "plain"},
        {"tensors": True, "align": 16},
    ],
)
def test_loops_bounds_and_tensor_arguments_copy_right_here_and_in_the_reproducer(flydsl, knobs, tmp_path):
    case = copy_case(*SLICES, method="slices", atom_bits=64, via="registers", **knobs)
    assert flydsl.check(case).verdict is None
    if knobs.get("bounds") == "layout":
        assert standalone(reproducer(flydsl, case, tmp_path)).returncode == 0


def test_soffset_moves_an_atom_by_elements(flydsl):
    case = copy_case(Layout(8, 1), Layout(4, 1), atom_bits=64, via="registers", buffer=True, soffset=True)
    case = replace(case, op=replace(case.op, src=replace(case.op.src, layout=Layout(4, 1), offset=4)))
    assert '"soffset", fx.Int32(4)' in source.launch_of(case).kernel.source
    assert flydsl.check(case).verdict is None


def test_an_alignment_that_the_ir_claims_and_the_address_lacks_is_a_broken_promise(flydsl, tmp_path):
    case = copy_case(Layout((4, 2), (1, 6)), Layout((4, 2), (1, 4)), atom_bits=64, via="registers")
    verdict = flydsl.check(case).verdict
    assert verdict.kind == Kind.PROMISE
    assert verdict.summary == "the LLVM IR claims 8-byte alignment for byte 12 of src, which has 4"
    done = standalone(reproducer(flydsl, case, tmp_path))
    assert done.returncode == 1 and "claims 8-byte alignment" in done.stdout + done.stderr
