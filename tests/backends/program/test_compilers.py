import os
import shlex
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest
from inprocess import checker
from msgspec.structs import replace
from program_cases import case_of, every_step, plant, reverse, verdicts

from stridefuzz.oracles.case.errors import BadInput, Untested
from stridefuzz.oracles.case.exchange import Grounds, Kind, Setup
from stridefuzz.oracles.case.program import steps
from stridefuzz.oracles.case.program.graph import Graph, Input
from stridefuzz.oracles.case.program.sizes import Symbol
from stridefuzz.oracles.case.program.steps import Gather, Scatter
from stridefuzz.oracles.case.program.types import Range
from stridefuzz.targets import registry

iree, tvm = pytest.mark.needs("iree"), pytest.mark.needs("tvm")
WHOLE = Range()


@pytest.fixture
def compiler(tmp_path, monkeypatch):
    """Names an iree-compile that first runs a shell command on its source. Returns a count of the calls."""
    from stridefuzz.backends.program.iree.compiler import IreeCompiler

    def install(command=""):
        script, calls, real = tmp_path / "my-compile", tmp_path / "calls", shlex.join(IreeCompiler().command)
        lines = ["#!/bin/sh", f"echo >> {calls}", "source=$(cat)", command, f'printf %s "$source" | {real} "$@"']
        script.write_text("\n".join(lines))
        script.chmod(0o755)
        monkeypatch.setenv("STRIDEFUZZ_IREE_COMPILE", str(script))
        return lambda: len(calls.read_text())

    return install


@pytest.mark.parametrize(
    ("target", "size", "knobs"),
    [
        pytest.param("iree", "n0", {"in_place": True, "known_ranges": True}, marks=iree),
        pytest.param("iree", 5, {"dialect": "stablehlo"}, marks=iree),
        pytest.param("tvm", "n0", {"known_ranges": True}, marks=tvm),
        pytest.param("tvm", 5, {"negative_axes": True, "aliases": True, "dynamic_slices": True}, marks=tvm),
        pytest.param("tvm", 5, {"pipeline": "fused"}, marks=tvm),
    ],
)
def test_compiler_and_oracle_agree_on_each_step(target, size, knobs):
    assert not any(verdicts(target, every_step(size, **knobs)))


@pytest.mark.parametrize(
    ("target", "knobs"),
    [
        pytest.param("iree", {"device": "vmvx"}, marks=iree),
        pytest.param("iree", {"dialect": "stablehlo", "loose_offsets": True}, marks=iree),
        pytest.param("tvm", {"negative_axes": True}, marks=tvm),
    ],
)
def test_compiler_and_oracle_agree_on_gather_scatter_and_insert(target, knobs):
    body = [
        Gather((0, 1), 1, clamps=True),
        steps.Reverse((0,), (0,)),
        steps.Insert((5, 4), (WHOLE, Range(5, 0, -2))),
        Gather((0, 3), 1, per_element=True),
        steps.Reverse((0,), (1,)),
        Scatter((8, 2, 7), 1),
        steps.Insert((9, 7), (WHOLE, Range(3, None)), hides_offsets=True),
    ]
    if knobs.get("device") != "vmvx":
        body.append(Scatter((10, 3, 4), 1, per_element=True))
    inputs = tuple(Input("i32", shape) for shape in [(2, 6), (3,), (3,), (2, 3)])
    graph = Graph(inputs, tuple(body), (6, 3 + len(body)))
    values = [(), (9, 0xFFFFFFFF, 2), (4, 0, 2), (5, 0, 3, 1, 2, 4)]
    assert verdicts(target, [case_of(graph, values=values, **knobs)]) == [None]


@tvm
@pytest.mark.parametrize(("extent", "kind"), [(5, None), (7, Kind.OVERRUN), (4, Kind.UNINITIALISED)])
@pytest.mark.slow
def test_a_tvm_kernel_that_misses_the_end_of_its_result_is_seen(extent, kind, monkeypatch, tmp_path):
    """The planted kernel reverses five elements in a loop of another length."""
    from stridefuzz.backends.program.tvm import emit

    planted = f"""builder.call_te(lambda x: tvm.te.extern([(5,)], [x], lambda ins, outs: tvm.tirx.For(
        i := tvm.tirx.Var("i", "int32"), 0, {extent}, tvm.tirx.ForKind.SERIAL,
        tvm.tirx.BufferStore(outs[0], tvm.tirx.BufferLoad(ins[0], [(9 - i) % 5]), [i])), dtype="int32"), in0)"""
    real = emit.expression
    monkeypatch.setattr(
        emit, "expression", lambda step, *rest: planted if step.kind == "reverse" else real(step, *rest)
    )
    (verdict,) = verdicts("tvm", [reverse(5)])
    assert (verdict and verdict.kind) == kind
    if kind == Kind.OVERRUN:
        assert verdict.summary == "8 bytes written past the end of a tensor that TVM allocated (20 bytes long)"
        reproduce("tvm", reverse(5), tmp_path, wrong=False)
        done = subprocess.run([sys.executable, tmp_path / "memory.py"], capture_output=True, text=True)
        assert done.returncode == 1 and "8 bytes changed outside allocation 2, from offset 20" in done.stdout


@iree
def test_many_programs_and_shapes_take_one_compile_and_none_is_compiled_twice(compiler):
    calls, graph = (
        compiler(),
        Graph((Input("i8", ("n0",)),), (steps.Reverse((0,), (0,)),), (1,), (Symbol("n0", 1, 99),)),
    )
    cases = [reverse(3), reverse(4), *(case_of(graph, (n,)) for n in range(1, 100))]
    check = checker(registry.load_backend("iree"))
    check.prepare(cases)
    check.prepare(cases[:1])
    assert not any(check.check(case).verdict for case in cases)
    assert calls() == 1


@iree
def test_a_program_that_fails_only_for_want_of_a_plugin_is_no_finding(compiler):
    calls = compiler('case "$*" in *--iree-plugin=-*) kill -ABRT $$;; esac')
    assert verdicts("iree", [reverse(3), reverse(4)]) == [None, None]
    assert calls() > 2


@iree
@pytest.mark.parametrize(
    ("planted", "kind", "words"),
    [
        ("kill -SEGV $$", Kind.CRASH, "died of SIGSEGV"),
        ("kill -XCPU $$", Kind.HANG, "did not finish"),
        ("echo 'LLVM ERROR: out of memory' >&2; kill -ABRT $$", Kind.CRASH, "ran out of memory"),
        ("echo 'error: op was not bufferized' >&2; exit 1", Kind.REFUSED, "not bufferized"),
    ],
)
def test_a_compiler_that_fails_on_one_program_costs_that_program(compiler, planted, kind, words):
    compiler(f'case "$source" in *13xi32*) {planted} ;; esac')
    before, culprit, after = verdicts("iree", [reverse(length, device="vmvx") for length in (12, 13, 14)])
    assert (before, culprit.kind, after) == (None, kind, None)
    assert words in culprit.summary


def outcome_of(target, case):
    check = checker(registry.load_backend(target))
    return check.run(case, Setup(check.expect(case).initial))


@iree
def test_a_silent_failure_of_code_generation_has_one_vague_cause_for_all_cpus(compiler):
    said = "error: failed to run translation of source executable to target executable for backend"
    compiler(f'case "$source" in *13xi32*) echo "{said} $4" >&2; exit 1 ;; esac')
    generic, host = (outcome_of("iree", reverse(13, cpu=cpu)).refusal for cpu in ("generic", "host"))
    assert generic.message != host.message
    assert (generic.cause, generic.is_vague, generic.grounds) == (host.cause, True, Grounds.ERROR)


def refusable(case):
    return replace(case, may_refuse=True)


@pytest.mark.parametrize(
    ("target", "old", "new", "error", "words"),
    [
        pytest.param("iree", "linalg.generic", "linalg.generik", RuntimeError, "invalid MLIR", marks=iree),
        pytest.param("iree", "-> (tensor<13xi32>)", "-> (tensor<12xi32>)", RuntimeError, "invalid MLIR", marks=iree),
        pytest.param("tvm", "op.flip(in0", "op.flip(in1", RuntimeError, "invalid Relax.*in1", marks=tvm),
        pytest.param("tvm", "op.flip(", "op.flip((", RuntimeError, "invalid Relax", marks=tvm),
        pytest.param("tvm", "op.flip", "op.flop", RuntimeError, "invalid Relax.*flop", marks=tvm),
        pytest.param("tvm", "in0, 0)", "in0, 1)", RuntimeError, "invalid Relax", marks=tvm),
        pytest.param("tvm", "in0, 0)", "in0, axes=0)", RuntimeError, "invalid Relax.*axes", marks=tvm),
        pytest.param("tvm", "(module, target", "(modul, target", NameError, "modul", marks=tvm),
        pytest.param("tvm", "exec_mode=", "exec_mod=", TypeError, "exec_mod", marks=tvm),
        pytest.param("tvm", '["main"]', '["main"]; main = lambda x: mane(x)', NameError, "mane", marks=tvm),
    ],
)
def test_a_slip_in_what_we_write_is_our_fault_also_where_the_case_may_be_refused(
    target, old, new, error, words, monkeypatch
):
    plant(monkeypatch, target, old, new)
    with pytest.raises(error, match=words):
        verdicts(target, [refusable(reverse(12)), refusable(reverse(13))])


@iree
def test_what_iree_says_that_it_lacks_is_a_clean_refusal():
    cast = case_of(Graph((Input("f64", (4,)),), (steps.Cast((0,), "f8e5m2"),), (1,)), device="vmvx")
    checked = checker(registry.load_backend("iree")).check(refusable(cast))
    assert checked.verdict is None and "failed to legalize" in checked.refusal


@iree
def test_an_internal_error_of_iree_is_a_finding_also_in_a_batch_that_may_be_refused(compiler):
    line = '$(printf %s "$source" | grep -n -m1 13xi32 | cut -d: -f1)'
    fails = f'echo "<stdin>:{line}:1: error: op was not bufferized" >&2; exit 1'
    compiler(f'case "$*$source" in *compile-to*) ;; *13xi32*) {fails} ;; esac')
    fine, culprit = verdicts("iree", [refusable(reverse(length, device="vmvx")) for length in (12, 13)])
    assert (fine, culprit.kind) == (None, Kind.REFUSED)


@tvm
@pytest.mark.parametrize(
    ("stage", "raised", "grounds"),
    [
        ("build", NotImplementedError("symbolic shapes"), Grounds.DECLINED),
        ("build", RuntimeError("CodeGenVM cannot handle this intrinsic now"), Grounds.DECLINED),
        ("VirtualMachine", RuntimeError("the device is not supported"), Grounds.ERROR),
        ("build", RuntimeError("Check failed: axis < rank"), Grounds.ERROR),
        ("build", TypeError("unsupported operand type(s) for +"), Grounds.ERROR),
    ],
)
def test_tvm_declines_a_program_only_by_saying_that_it_lacks_something(stage, raised, grounds, monkeypatch):
    check, case = checker(registry.load_backend("tvm")), replace(reverse(3), may_refuse=True)
    backend = check.backend
    monkeypatch.setattr(f"tvm.relax.{stage}", Mock(side_effect=raised))
    assert [refusal.grounds for refusal in backend.build([case])] == [grounds]
    exec(backend.reproducer(case, check.expect(case))["repro.py"], script := {"__name__": __name__})
    with pytest.raises(script["Refused"] if grounds is Grounds.DECLINED else type(raised)):
        script["call"]({})


@iree
def test_an_error_when_iree_runs_is_never_clean_and_comes_with_the_memory():
    """The result is a copy of the input, within which the runtime will not copy."""
    body = steps.Slice((0,), (Range(None, 2),)), steps.Insert((0, 1), (Range(1, 3),))
    outcome = outcome_of("iree", case_of(Graph((Input("i32", (3,)),), body, (2,)), in_place=True))
    assert outcome.refusal.grounds is Grounds.ERROR and outcome.refusal.message.startswith("the runtime says")
    assert [region.name for region in outcome.regions] == ["in0", "out0"]


@tvm
def test_an_error_when_tvm_runs_is_never_clean_and_comes_with_the_memory(monkeypatch):
    spoils_then_fails = '["main"]; main = lambda x, real=main: (x.copyfrom(np.zeros(13, "int32")), real(x, x))'
    plant(monkeypatch, "tvm", '["main"]', spoils_then_fails)
    outcome = outcome_of("tvm", reverse(13))
    region = outcome.regions[0]
    assert outcome.refusal.grounds is Grounds.ERROR
    assert region.after[region.start :][:52] == bytes(52) != region.before[region.start :][:52]


@tvm
def test_relax_accepts_a_static_part_of_a_dynamic_axis():
    body = steps.Split((0,), 0, (2,), 0), steps.Concat((2, 1), 1), steps.Iota((3,), 0)
    split = Graph((Input("i32", ("n0", 2)), Input("i32", (2, 1))), body, (4,), (Symbol("n0", 3, 9),))
    assert verdicts("tvm", [case_of(split, (5,))]) == [None]


@tvm
@pytest.mark.parametrize(
    "rest",
    [
        (steps.Concat((2, 3), 1), steps.Bitcast((4,), "f32")),
        (steps.Insert((3, 1), (WHOLE, Range(1, None, -1))),),
    ],
    ids=["forgotten", "unproven"],
)
def test_a_size_that_relax_has_lost_is_a_refusal_and_no_fault_of_ours(rest):
    body = (steps.Reverse((0,), (1,)), steps.Slice((0,), (Range(2 - (1 << 63), (1 << 63) - 1), WHOLE)), *rest)
    graph = Graph((Input("i32", ("n0", 2)),) * 2, body, (len(body) + 1,), (Symbol("n0", 2, 9),))
    checked = checker(registry.load_backend("tvm")).check(refusable(case_of(graph, (3,))))
    assert checked.verdict is None and "lost track" in checked.refusal


@iree
def test_iree_has_a_repeat_of_a_tensor_that_is_empty_and_dynamic():
    graph = Graph((Input("i32", (0, "n0")),), (steps.Repeat((0,), 1, 2),), (1,), (Symbol("n0", 1, 9),))
    assert verdicts("iree", [case_of(graph, (3,))]) == [None]


@iree
def test_limits_on_time_and_memory_reach_the_compiler(compiler, tmp_path, monkeypatch):
    compiler(f"(ulimit -t; ulimit -d) > {tmp_path}/limits")
    monkeypatch.setenv("STRIDEFUZZ_IREE_MEMORY_GB", "3")
    verdicts("iree", [reverse(2, device="vmvx")])
    assert (tmp_path / "limits").read_text().split() == ["75", str(3 << 20)]


@iree
def test_a_compiler_that_builds_nothing_is_said_once(compiler, cli):
    compiler("echo 'error: unsupported release' >&2; exit 1")
    done = cli("run", "iree", "--cases", 500, "--seed", 0, "-j", 1, "--json")
    assert (done.returncode, done.json["findings"]) == (3, [])
    assert "unsupported release" in done.output


@iree
@pytest.mark.parametrize(
    ("variable", "text", "error"),
    [
        ("STRIDEFUZZ_IREE_FLAGS", "--no-such-flag", BadInput),
        ("STRIDEFUZZ_IREE_FLAGS", "'unclosed", BadInput),
        ("STRIDEFUZZ_IREE_COMPILE", "no-such-compiler", Untested),
    ],
)
def test_a_wrong_setting_is_named(monkeypatch, variable, text, error):
    monkeypatch.setenv(variable, text)
    with pytest.raises(error, match=variable):
        verdicts("iree", [reverse(2)])


def reproduce(target, case, folder, wrong):
    check = checker(registry.load_backend(target))
    expectation = check.expect(case)
    if wrong:
        expectation.images["out0"].expected = expectation.images["in0"].expected
    return run_reproducer(check.backend.reproducer(case, expectation), folder)


def run_reproducer(files, folder):
    for name, text in files.items():
        assert "stridefuzz" not in text
        (folder / name).write_text(text)
    command = ["sh", "repro.sh"] if "repro.sh" in files else [sys.executable, "repro.py"]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.run(command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True)


@pytest.mark.parametrize("wrong", [False, True])
@pytest.mark.parametrize("target", [pytest.param("iree", marks=iree), pytest.param("tvm", marks=tvm)])
@pytest.mark.slow
def test_a_reproducer_fails_only_where_the_result_differs(target, wrong, tmp_path):
    done = reproduce(target, reverse(5, **({"in_place": True} if target == "iree" else {})), tmp_path, wrong)
    assert (done.returncode, "of out0 is" in done.stdout) == (wrong, wrong), done.stderr


@pytest.mark.parametrize(("given", "status"), [(0x7FC00001, 0), (0x7F800000, 1)])
@pytest.mark.parametrize("target", [pytest.param("iree", marks=iree), pytest.param("tvm", marks=tvm)])
@pytest.mark.slow
def test_a_reproducer_takes_any_nan_for_a_nan_but_no_infinity(target, given, status, tmp_path):
    case = case_of(Graph((Input("f32", (2,)),), (steps.Cast((0,), "f64"),), (1,)), values=[(0, 0xFFC00000)])
    check = checker(registry.load_backend(target))
    expectation, content = check.expect(case), bytes(4) + given.to_bytes(4, "little")
    expectation.initial["in0"] = expectation.images["in0"].expected = content
    assert run_reproducer(check.backend.reproducer(case, expectation), tmp_path).returncode == status
