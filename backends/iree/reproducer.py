"""A case as an MLIR file, and a script that runs it with IREE's stock tools."""

import shlex
import textwrap
from collections.abc import Sequence

import numpy as np

from stridefuzz.backends.iree.emit import function_source, port_type
from stridefuzz.backends.iree.knobs import IreeKnobs
from stridefuzz.backends.iree.writer import element
from stridefuzz.backends.program_results import judged_mask
from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.exchange import Expectation, Image
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.program import Program
from stridefuzz.oracles.case.program_types import Type

_MOST_SHOWN = 64
_CHECK = """\
check() { # The bytes of a file against those expected, where ?? is any byte.
    got=$(od -An -v -tx1 "$1" | xargs)
    case "$got" in
        $2) echo "$1 is right" ;;
        *) printf '%s is wrong\\n  got      %s\\n  expected %s\\n' "$1" "$got" "$2"; status=1 ;;
    esac
}
status=0"""


def reproducer(case: Case, expectation: Expectation, knobs: IreeKnobs, flags: Sequence[str]) -> dict[str, str]:
    assert isinstance(case.op, Program)
    files, arguments, checks, values = [], [], [], []
    for buffer, shape in zip(case.buffers, case.op.shapes, strict=True):
        name, image = buffer.name, expectation.images[buffer.name]
        values.append(f"{name}{'' if image.is_input else ', expected'}: {_shown(buffer, image.expected)}")
        if image.is_input or knobs.in_place:
            octal = "".join(f"\\{byte:o}" for byte in expectation.initial[name])
            files.append(f"printf '{octal}' > {name}.bin")
            kind = "".join(f"{size}x" for size in shape) + element(port_type(Type(buffer.dtype, ())).dtype)
            arguments.append(
                f"--input={kind}=@{name}.bin" if image.is_input else f"--input=&{buffer.nbytes}xi8=@{name}.bin"
            )
        if not image.is_input:
            arguments.append(f"--output=@{name}.actual")
            checks.append(f"check {name}.actual '{_pattern(image)}'")
    commands = [
        shlex.join(["iree-compile", "repro.mlir", "-o", "repro.vmfb", *flags]),
        shlex.join(["iree-run-module", "--device=local-sync", "--module=repro.vmfb", "--function=main", *arguments]),
    ]
    heading = ["`sh repro.sh` writes the inputs, runs these commands and compares the results.", *commands, "", *values]
    script = ["#!/bin/sh", "set -e", 'cd "$(dirname "$0")"', *files, *commands, _CHECK, *checks, "exit $status"]
    return {
        "repro.mlir": textwrap.indent("\n".join(heading), "// ", lambda _: True)
        + "\n"
        + function_source("main", case.op.graph, knobs),
        "repro.sh": "\n".join(script) + "\n",
    }


def _shown(buffer: Buffer, content: bytes) -> str:
    dtype = DTYPES[buffer.dtype]
    values = dtype.unpack(content)[: min(buffer.length, _MOST_SHOWN)].view(dtype.numpy)
    return " ".join(map(str, values)) + " ..." * (buffer.length > _MOST_SHOWN)


def _pattern(image: Image) -> str:
    """The expected bytes in hexadecimal, with ? for each digit that is not judged."""
    halves = np.repeat(judged_mask(image), image.dtype.bits // 4).reshape(-1, 2)
    return " ".join(
        (f"{byte >> 4:x}" if high else "?") + (f"{byte & 15:x}" if low else "?")
        for byte, (low, high) in zip(image.expected, halves.tolist(), strict=True)
    )
