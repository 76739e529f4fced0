"""A graph as a Python script. The backend runs the very text that a reproducer shows."""

import re

from stridefuzz.backends.program.tvm.knobs import PASSES, TvmKnobs
from stridefuzz.backends.program.tvm.literals import dtype_name
from stridefuzz.backends.program.tvm.relax import expression, is_unspecified
from stridefuzz.oracles.case.program.graph import Graph

#: How TVM says that it lacks something. Any other error in a program that it has accepted is one that nobody meant.
LACKS = re.compile(r"(?i)NotImplementedError|.*(?:unsupported (?!operand)|not (?:yet )?supported|cannot handle)")
_IMPORTS = """\
import ml_dtypes  # noqa: F401
import numpy as np
import tvm
from tvm import relax
from tvm.relax import op
"""
_TARGETS = {"generic": '"llvm"', "host": '{"kind": "llvm", "mcpu": tvm.target.codegen.llvm_get_system_cpu()}'}


def has_unspecified(graph: Graph, knobs: TvmKnobs) -> bool:
    return any(is_unspecified(step, graph.types[step.operands[0]], knobs) for step in graph.steps)


def build_script(graph: Graph, knobs: TvmKnobs) -> str:
    """Leaves the compiled function in `main`. Of the case it holds numbers and our own names, nothing else."""
    types, inputs = graph.types, [graph.name(value) for value in range(len(graph.inputs))]
    lines = [f'{symbol.name} = tvm.tirx.Var("{symbol.name}", "int64")' for symbol in graph.symbols]
    for name, entry in zip(inputs, graph.inputs, strict=True):
        shape = ", ".join(map(str, entry.shape))
        lines.append(f'{name} = relax.Var("{name}", relax.TensorType([{shape}], "{dtype_name(entry.dtype)}"))')
    attributes = ""
    if knobs.known_ranges and graph.symbols:
        lower, upper = ({s.name: s.least for s in graph.symbols}, {s.name: s.most for s in graph.symbols})
        attributes = f', {{"tir_var_lower_bound": {lower}, "tir_var_upper_bound": {upper}}}'
    lines += ["builder = relax.BlockBuilder()", f'with builder.function("main", [{", ".join(inputs)}]{attributes}):']
    body = []
    for value, step in graph.numbered_steps():
        name, operands = graph.name(value), step.operands
        text = expression(step, [graph.name(x) for x in operands], [types[x] for x in operands], types[value], knobs)
        body.append(f"{name} = builder.emit({text})")
        if knobs.tuples:
            body.append(f"{name} = builder.emit(relax.TupleGetItem(builder.emit(relax.Tuple([in0, {name}])), 1))")
        if knobs.erased_shapes:
            erased = f"relax.TensorType(ndim={types[value].rank}, dtype={name}.ty.dtype)"
            body.append(f"{name} = builder.match_cast(builder.match_cast({name}, {erased}), {name}.ty)")
        if knobs.aliases:
            body.append(f"{name} = builder.match_cast({name}, {name}.ty)")
    results = f"relax.Tuple([{', '.join(map(graph.name, graph.results))}])"
    if knobs.no_dataflow:
        lines += [f"    {line}" for line in [*body, f"results = builder.emit({results})"]]
    else:
        lines.append("    with builder.dataflow():")
        lines += [f"        {line}" for line in [*body, f"results = builder.emit_output({results})"]]
    lines += ["    builder.emit_func_output(results)", "module = builder.get()", ""]
    passes = [name for knob, names in PASSES.items() if getattr(knobs, knob) for name in names]
    lines += [f"module = relax.transform.{name}()(module)" for name in passes]
    pipeline = "relax.get_default_pipeline(target)" if knobs.pipeline == "fused" else '"default"'
    lines += [
        f"target = tvm.target.Target({_TARGETS[knobs.cpu]})",
        f'executable = relax.build(module, target, relax_pipeline={pipeline}, exec_mode="{knobs.mode}")',
        'main = relax.VirtualMachine(executable, tvm.cpu())["main"]',
    ]
    if knobs.reuse_memory:
        lines += [
            "# A call that works in place may spoil the next one, so it is the second that counts.",
            "main = lambda *tensors, once=main: (once(*[t.copyto(t.device) for t in tensors]), once(*tensors))[1]",
        ]
    return "\n".join([_IMPORTS, *lines, ""])
