"""One file that shows a bug of Triton's with torch tensors, or with its compiler alone."""

from typing import Any

import numpy as np

from stridefuzz.backends.base import Files
from stridefuzz.backends.ptx.library import MOST_SHARED
from stridefuzz.backends.reproducer import short
from stridefuzz.backends.triton import front_end
from stridefuzz.backends.triton.launch import TritonLaunch, TritonTensor
from stridefuzz.backends.triton.quote import Module, expression
from stridefuzz.oracles.case.exchange import Expectation, Image, Kind
from stridefuzz.oracles.case.model import Case

_INTERPRETED = 'import os\n\nos.environ["TRITON_INTERPRET"] = "1"\n\n'
_ALLOCATOR = 'triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.uint8, device="cuda"))'
_COMPILE = """\
source = triton.compiler.ASTSource({name}, {source.signature}, {{{constants}}}, {source.attrs})
compiled = triton.compile(source, triton.backends.compiler.GPUTarget("cuda", 90, 32), {options})
assert compiled.metadata.shared <= {most_shared}, "it needs more shared memory than an H100 has"
"""


def compiling_script(launch: TritonLaunch) -> Files:
    """For a kernel that does not compile, which the interpreter would run all the same. Raises `Unquotable`."""
    module, name = Module(), launch.kernel.__name__
    module.define(name, launch.kernel)
    source, _ = front_end.source_for(launch, front_end.H100)
    call = _COMPILE.format(
        name=name,
        source=source,
        constants=", ".join(f"{at}: {expression(value)}" for at, value in source.constants.items()),
        options={key: value for key, value in launch.values.items() if key not in launch.kernel.arg_names},
        most_shared=MOST_SHARED,
    )
    return short.python_files(f"{module}\n\n{call}", "triton")


def short_reproducer(
    case: Case, expectation: Expectation, launch: TritonLaunch, kind: Kind, *, is_compiled: bool
) -> Files:
    if kind == Kind.REFUSED and is_compiled:
        return compiling_script(launch)
    module, name = Module(), launch.kernel.__name__
    module.define(name, launch.kernel)
    images = [expectation.images[buffer.name] for buffer in case.buffers]
    if not short.is_enough(case, expectation, kind) or any(image.dtype.bits == 4 for image in images):
        return {}
    lines, checks = [_ALLOCATOR] if is_compiled and "make_tensor_descriptor" in str(module) else [], []
    for buffer, image in zip(case.buffers, images, strict=True):
        lines.append(f"{buffer.name} = {_tensor(image, buffer.length)}{'.cuda()' * is_compiled}")
        if not image.is_input and kind in short.WRONG_RESULT:
            checks.append(_check(buffer.name, image))
    parameters = [_argument(launch.values[each]) for each in launch.kernel.arg_names]
    options = [f"num_warps={launch.values['num_warps']}"] * is_compiled
    lines.append(f"{name}[{launch.grid}]({', '.join(parameters + options)})")
    text = f"{'' if is_compiled else _INTERPRETED}import torch\n{module}\n\n" + "\n".join([*lines, *checks, ""])
    if is_compiled:
        return {
            "repro.py": text,
            "repro.sh": short.shell_script("python3 repro.py || exit 1", "torch and a GPU", short.HAS_GPU),
        }
    return short.python_files(text, "torch", "triton")


def _tensor(image: Image, length: int) -> str:
    dtype, patterns = image.dtype, image.dtype.unpack(image.expected)
    if not image.is_input:
        return f"torch.zeros({length}, dtype=torch.{dtype.numpy.name})"
    as_bits = short.has_exact_nan(image, patterns)
    given = f"{dtype.pattern}).view(torch." if as_bits else ""
    return f"torch.tensor({short.listed(image, patterns, as_bits=as_bits)}, dtype=torch.{given}{dtype.numpy.name})"


def _check(name: str, image: Image) -> str:
    expected, outputs = image.dtype.unpack(image.expected), image.output_offsets()
    patterns = np.zeros_like(expected)
    patterns[outputs] = expected[outputs]
    return short.assertion(image, patterns, f"{name}.tolist()", f"{name}.view(torch.{image.dtype.pattern}).tolist()")


def _argument(value: Any) -> str:
    if not isinstance(value, TritonTensor):
        return expression(value)
    return value.view.buffer + (f"[{value.view.offset}:]" if value.view.offset else "")
