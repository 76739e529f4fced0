"""Scripts that show a case with TVM alone."""

from stridefuzz.backends.base import Files
from stridefuzz.backends.program.tvm.emit import LACKS, build_script, has_unspecified
from stridefuzz.backends.program.tvm.knobs import TvmKnobs
from stridefuzz.backends.program.tvm.literals import dtype_name
from stridefuzz.backends.reproducer import short
from stridefuzz.backends.reproducer.python import indent, python_script
from stridefuzz.oracles.case.exchange import Expectation, Kind
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.program.graph import Program

_SECONDS = 120
_HEADING = """\
Builds a program with TVM, runs it on inputs between guard pages, and exits with status 1 on the bug.
If that passes, memory.py does the same with red zones round each tensor that TVM allocates."""
_REFUSABLE = """\
try:
{build}
except Exception as error:
    import re
    is_compiling = "module" in locals() and "executable" not in locals()
    if is_compiling and re.match({lacks!r}, f"{{type(error).__name__}}: {{str(error).strip()}}"):
        raise Refused(error)
    raise
"""
_RUN = """
inputs, results = {inputs}, {results}
tensors = [tvm.runtime.from_dlpack(buffers[name].content)._create_view(shape, dtype) for name, shape, dtype in inputs]
for (name, shape, dtype), result in zip(results, main(*tensors)):
    if tuple(result.shape) != shape:
        sys.exit(f"{{name}} has the shape {{result.shape}}, expected {{shape}}")
    buffers[name].fill(result.numpy().tobytes())
"""
_MEMORY = f'''\
"""Runs repro.py with red zones round each tensor that the virtual machine allocates, and checks them."""

from math import prod

import repro


def call(buffers):
    import tvm

    def alloc_storage(vm, shape, device, dtype, *scope):
        name, length = f"allocation {{len(buffers)}}", prod(shape) * tvm.DataType(dtype).itemsize
        buffers[name] = repro.GuardedBuffer(
            name, "uint8", 8, size=length + 8192, start=4096, before="a5" * length, also_right=[(0, length, 0, 255)]
        )
        return tvm.runtime.from_dlpack(buffers[name].content)

    def alloc_tensor(storage, offset, shape, dtype, *scope):
        return storage._create_view(shape, dtype, offset)

    for hook in (alloc_storage, alloc_tensor):
        tvm.register_global_func(f"vm.builtin.{{hook.__name__}}", hook, override=True)
    repro.call(buffers)


repro.report(lambda: repro.test(call), seconds={_SECONDS})
'''


def reproducer(case: Case[Program], expectation: Expectation, knobs: TvmKnobs) -> Files:
    build, count = build_script(case.op.graph, knobs), len(case.op.graph.inputs)
    if has_unspecified(case.op.graph, knobs):
        build = f"try:\n{indent(build.rstrip())}\nexcept Exception as error:\n    raise Refused(error)\n"
    elif case.may_refuse:
        build = _REFUSABLE.format(build=indent(build.rstrip()), lacks=LACKS.pattern)
    ports = [
        (each.name, shape, dtype_name(each.dtype)) for each, shape in zip(case.buffers, case.op.shapes, strict=True)
    ]
    body = build + _RUN.format(inputs=ports[:count], results=ports[count:])
    seconds = max(expectation.limits or [_SECONDS])
    return {
        **python_script(case, expectation, _HEADING, body, seconds=seconds, then="memory.py"),
        "memory.py": _MEMORY,
        "repro.sh": short.NUMPY_SCRIPT,
    }


def short_reproducer(case: Case[Program], expectation: Expectation, knobs: TvmKnobs, kind: Kind) -> Files:
    images, count = [expectation.images[buffer.name] for buffer in case.buffers], len(case.op.graph.inputs)
    if not short.is_enough(case, expectation, kind) or any(image.dtype.bits == 4 for image in images):
        return {}
    lines, checks = [build_script(case.op.graph, knobs)], []
    for slot, (buffer, image, shape) in enumerate(zip(case.buffers, images, case.op.shapes, strict=True)):
        name, dtype, patterns = buffer.name, image.dtype, image.dtype.unpack(image.expected)
        if slot < count:
            as_bits = short.has_exact_nan(image, patterns)
            given = f'"{dtype.pattern}").view(' if as_bits else ""
            array = f'np.array({short.listed(image, patterns, as_bits=as_bits)}, {given}"{dtype.numpy.name}")'
            lines.append(f"{name} = tvm.runtime.tensor({array}.reshape({shape}))")
        elif kind in short.WRONG_RESULT:
            checks.append(f"assert tuple({name}.shape) == {shape}, {name}.shape")
        if kind in short.WRONG_RESULT and (slot < count) == (kind == Kind.CLOBBER):
            flat = f"{name}.numpy().ravel()"
            numbers = f"{flat}{'.astype(float)' * dtype.is_float}.tolist()"
            checks.append(short.assertion(image, patterns, numbers, f'{flat}.view("{dtype.pattern}").tolist()'))
    names = [buffer.name for buffer in case.buffers]
    lines.append(f"[{', '.join(names[count:])}] = main({', '.join(names[:count])})")
    return short.python_files("\n".join([*lines, *checks, ""]), "tvm", "ml_dtypes")
