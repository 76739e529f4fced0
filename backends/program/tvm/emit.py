"""A graph as a Python script. The backend runs the very text that a reproducer shows."""

from stridefuzz.backends.program.results import any_nans, judged_bits
from stridefuzz.backends.program.tvm.knobs import PASSES, TvmKnobs
from stridefuzz.backends.program.tvm.relax import array, dtype_name, expression
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.exchange import Expectation
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.program.graph import Graph, Program

_IMPORTS = """\
import ml_dtypes  # noqa: F401
import numpy as np
import tvm
from tvm import relax
from tvm.relax import op
"""
_PLAIN = "tensors = [tvm.runtime.tensor(array) for array in inputs]"
_GUARDED = '''

def before_guard_page(array):
    """A copy that a read past its end cannot survive."""
    import ctypes, mmap
    size = (array.nbytes // mmap.PAGESIZE + 1) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, size + (1 << 20)), np.uint8)
    ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + size), 1 << 20, 0)
    window = memory[(size - array.nbytes) & -64 :][: array.nbytes]
    window[:] = np.frombuffer(array.tobytes(), np.uint8)
    return tvm.runtime.from_dlpack(window)._create_view(array.shape, str(array.dtype))


tensors = [before_guard_page(array) for array in inputs]'''
_TARGETS = {"generic": '"llvm"', "host": '{"kind": "llvm", "mcpu": tvm.target.codegen.llvm_get_system_cpu()}'}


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
    lines.append("    with builder.dataflow():")
    for value, step in graph.numbered_steps():
        name, operands = graph.name(value), step.operands
        text = expression(step, [graph.name(x) for x in operands], [types[x] for x in operands], types[value], knobs)
        lines.append(f"        {name} = builder.emit({text})")
        lines += [f"        {name} = builder.match_cast({name}, {name}.ty)"] * knobs.aliases
    lines.append(f"        results = builder.emit_output(relax.Tuple([{', '.join(map(graph.name, graph.results))}]))")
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


def reproducer(case: Case[Program], expectation: Expectation, knobs: TvmKnobs) -> str:
    graph, inputs, checks = case.op.graph, [], []
    for slot, (buffer, shape) in enumerate(zip(case.buffers, case.op.shapes, strict=True)):
        image, dtype = expectation.images[buffer.name], DTYPES[buffer.dtype]
        content = array(buffer.dtype, dtype.unpack(image.expected).tolist(), shape)
        if image.is_input:
            inputs.append(f"    {content},")
            continue
        masks, difference = judged_bits(image), f'(actual.view("{dtype.pattern}") ^ expected.view("{dtype.pattern}"))'
        if (~masks).any():
            difference = f'({difference}.ravel() & np.array({masks.tolist()}, "{dtype.pattern}"))'
        checks += [
            f"actual, expected = outputs[{slot - len(graph.inputs)}].numpy(), {content}",
            f'print("{buffer.name}:", actual, "expected:", expected, sep="\\n")',
            f"assert actual.shape == expected.shape and not {difference}.any()",
        ]
        if nans := any_nans(image):
            checks.append(f"assert np.isnan(actual.ravel()[{nans}]).all()")
    lines = [
        "inputs = [",
        *inputs,
        "]",
        _GUARDED if any(case.placements) else _PLAIN,
        "outputs = main(*tensors)",
        *checks,
        'assert all(t.numpy().tobytes() == a.tobytes() for t, a in zip(tensors, inputs)), "an input was changed"',
    ]
    return "\n".join([build_script(graph, knobs), *lines, ""])
