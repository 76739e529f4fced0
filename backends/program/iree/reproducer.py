"""A case as an MLIR file, and scripts that run it with IREE's stock tools."""

import shlex
from collections.abc import Sequence
from functools import cache

import numpy as np

from stridefuzz.backends.mlir import element
from stridefuzz.backends.program.iree.emit import element_code, function_source, port_dtype
from stridefuzz.backends.program.iree.knobs import IreeKnobs
from stridefuzz.backends.program.results import any_nans, judged_bits
from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.exchange import Expectation, Image
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.program.graph import Program

_MOST_SHOWN = 64
_SCRIPT = """\
#!/bin/sh
# Ends with status 0 only if the program compiles, runs, and is right.
set -e
cd "$(dirname "$0")"
{files}
{commands}

status=0
check() {{ # The bytes of a file against those expected, as a shell pattern.
    got=$(od -An -v -tx1 "$1" | tr -d '\\n')
    case "$got" in
        $2) echo "$1 is right" ;;
        *) printf '%s is wrong\\n  got     %s\\n  expected%s\\n' "$1" "$got" "$2"; status=1 ;;
    esac
}}
{checks}
if python3 -c 'import iree.runtime' 2> /dev/null; then python3 memory.py || status=1; fi
exit $status
"""
_NO_INFINITY = """\
for i in {elements}; do
    case $(od -An -j $((i * {size})) -N {size} -tx{size} {name}.actual) in
        " {plus:x}" | " {minus:x}") echo "but {name}.actual is wrong: element $i is infinite, expected NaN"; status=1 ;;
    esac
done"""
_MEMORY = '''\
"""What iree-run-module cannot show: whether the program changes an input, or writes past a buffer's end."""
from pathlib import Path

import iree.runtime as rt
import numpy as np

# Each buffer's name, and an input's shape and element type.
ARGUMENTS = {arguments}
MARGIN = np.arange(1, 252, dtype=np.uint8).tobytes() * 64

instance, device = rt.VmInstance(), rt.get_device("local-sync")
module = rt.VmModule.copy_buffer(instance, Path("repro.vmfb").read_bytes())
context = rt.VmContext(instance, [rt.create_hal_module(instance, device), module])
memory = int(rt.MemoryType.DEVICE_LOCAL) | int(rt.MemoryType.HOST_VISIBLE)
usage = int(rt.BufferUsage.DEFAULT) | int(rt.BufferUsage.MAPPING)
arguments, results, buffers = rt.VmVariantList(0), rt.VmVariantList(0), []
for name, view in ARGUMENTS:
    before = np.frombuffer(Path(name + ".bin").read_bytes() + MARGIN, np.uint8)
    buffer = device.allocator.allocate_buffer_copy(memory, usage, device, before)
    arguments.push_ref(rt.HalBufferView(buffer, *view) if view else buffer)
    buffers.append((name, before, buffer, 0 if view else before.size - len(MARGIN)))
context.invoke(module.lookup_function("main"), arguments, results)
for name, before, buffer, start in buffers:
    changed = start + np.flatnonzero((buffer.map().asarray([before.size], before.dtype) != before)[start:])
    if changed.size:
        raise SystemExit(f"{{name}} has {{before.size - len(MARGIN)}} bytes, and bytes {{changed}} were overwritten")
'''


def reproducer(case: Case[Program], expectation: Expectation, knobs: IreeKnobs, flags: Sequence[str]) -> dict[str, str]:
    files, options, checks, values = [], [], [], []
    arguments: list[tuple[str, tuple | None]] = []
    for buffer, shape in zip(case.buffers, case.op.shapes, strict=True):
        name, image = buffer.name, expectation.images[buffer.name]
        values.append(f"{name}{'' if image.is_input else ', expected'}: {_shown(buffer, image.expected)}")
        if image.is_input or knobs.in_place:
            octal = "".join(f"\\{byte:o}" for byte in expectation.initial[name])
            files.append(f"printf '{octal}' > {name}.bin")
            kind = "".join(f"{size}x" for size in shape) + element(port_dtype(buffer.dtype))
            options.append(f"--input={kind if image.is_input else f'&{buffer.nbytes}xi8'}=@{name}.bin")
            arguments.append((name, (shape, element_code(buffer.dtype)) if image.is_input else None))
        if not image.is_input:
            options.append(f"--output=@{name}.actual")
            checks.append(f"check {name}.actual '{_pattern(image)}'")
            if nans := any_nans(image):
                plus, minus = np.array([np.inf, -np.inf], image.dtype.numpy).view(image.dtype.pattern).tolist()
                elements, size = " ".join(map(str, nans)), image.dtype.bits // 8
                checks.append(_NO_INFINITY.format(name=name, elements=elements, size=size, plus=plus, minus=minus))
    commands = [
        shlex.join(["iree-compile", "repro.mlir", "-o", "repro.vmfb", *flags]),
        shlex.join(["iree-run-module", "--device=local-sync", "--module=repro.vmfb", "--function=main", *options]),
    ]
    heading = ["`sh repro.sh` writes the inputs, runs these commands and compares the results.", *commands, *values]
    comment = "".join(f"// {line}\n" for line in "\n".join(heading).splitlines())
    return {
        "repro.mlir": comment + function_source("main", case.op.graph, knobs),
        "repro.sh": _SCRIPT.format(files="\n".join(files), commands="\n".join(commands), checks="\n".join(checks)),
        "memory.py": _MEMORY.format(arguments=arguments),
    }


def _shown(buffer: Buffer, content: bytes) -> str:
    dtype = DTYPES[buffer.dtype]
    values = dtype.unpack(content)[: min(buffer.length, _MOST_SHOWN)].view(dtype.numpy)
    return " ".join(map(str, values)) + " ..." * (buffer.length > _MOST_SHOWN)


def _pattern(image: Image) -> str:
    """The expected bytes as `od` prints them, with a wildcard for each digit that is not wholly judged."""
    pairs = zip(image.expected, image.dtype.pack(judged_bits(image)), strict=True)
    return "".join(f" {_digit(byte >> 4, mask >> 4)}{_digit(byte & 15, mask & 15)}" for byte, mask in pairs)


@cache
def _digit(expected: int, mask: int) -> str:
    digits = "".join(f"{digit:x}" for digit in range(16) if not (digit ^ expected) & mask)
    return {1: digits, 16: "?"}.get(len(digits), f"[{digits}]")
