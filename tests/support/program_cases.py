"""Cases for the targets iree and tvm, written by their steps."""

import importlib

from inprocess import checker

from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.program import steps
from stridefuzz.oracles.case.program.graph import Graph, Input, Program
from stridefuzz.oracles.case.program.sizes import Symbol
from stridefuzz.oracles.case.program.types import Range
from stridefuzz.targets import registry

# Each is applied to a 4 x n x 6 tensor. Value 1 is its reverse.
STEPS = [
    steps.Slice((0,), (-1, Range(1, None, 2), Range(4, 0, -1))),
    steps.Transpose((0,), (2, 0, 1)),
    steps.Reshape((0,), 1, 3, (-1, 3)),
    steps.Broadcast((0,), (0, 1, 3), (-1, -1, 2, -1)),
    steps.Pad((0,), (1, 0, 2), (0, 3, 0), (0, 0, 0), value=7),
    steps.Concat((0, 1), 1),
    steps.Split((0,), 2, 3, 1),
    steps.Pack((0,), (2, 0), (4, 2), (1, 2, 0), 9),
    steps.Unpack((0,), (0,), (1,), (1, 0)),
    steps.Bitcast((0,), "f32"),
    steps.Cast((0,), "u8"),
    steps.Elementwise((0, 1), "max"),
    steps.Repeat((0,), 1, 2),
    steps.Repeat((0,), 1, 3, tiles=True),
    steps.Iota((0,), 1),
    steps.Constant((0,), (5,)),
]


def case_of(graph, sizes=(), values=(), **knobs):
    program = Program(graph, sizes)
    case = Case(program, program.buffers(64, values), Knobs(knobs))
    case.validate()
    return case


def every_step(size, **knobs):
    symbols = (Symbol("n0", 2, 40),) if size == "n0" else ()
    body = (steps.Reverse((0,), (1,)), *STEPS)
    graph = Graph((Input("u32", (4, size, 6)),), body, tuple(range(1, len(body) + 1)), symbols)
    return [case_of(graph, (n,), **knobs) for n in (2, 7, 33)] if symbols else [case_of(graph, **knobs)]


def reverse(length, **knobs):
    return case_of(Graph((Input("i32", (length,)),), (steps.Reverse((0,), (0,)),), (1,)), **knobs)


def verdicts(target, cases):
    check = checker(registry.load_backend(target))
    check.prepare(cases)
    checked = [check.check(case) for case in cases]
    assert not any(result.refusal for result in checked)
    return [result.verdict for result in checked]


def plant(monkeypatch, target, old, new):
    """Changes the text that is written for programs of 13 elements, so that the release still passes its own test."""
    name = f"stridefuzz.backends.program.{target}.backend"
    writer = {"iree": "function_source", "tvm": "build_script"}[target]
    real = getattr(importlib.import_module(name), writer)

    def planted(*arguments):
        text = real(*arguments)
        assert old in text or "13" not in text
        return text.replace(old, new) if "13" in text else text

    monkeypatch.setattr(f"{name}.{writer}", planted)
