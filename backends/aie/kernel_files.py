"""Finds a design's external functions in the source files that were given with it."""

import os
import re
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from threading import Timer
from typing import Any

from stridefuzz.backends.aie.cascade import with_cascades
from stridefuzz.backends.aie.design import Design
from stridefuzz.backends.aie.kernels.dialect import in_its_dialect
from stridefuzz.backends.aie.native_kernel import NativeKernel
from stridefuzz.backends.aie.simulator.cores import CoreAgent, Kernel
from stridefuzz.backends.call.c.sources import Sources, is_c
from stridefuzz.backends.call.c.variant import Variant
from stridefuzz.backends.call.variants import MissingSymbol
from stridefuzz.backends.toolchain.compiler import BuildError
from stridefuzz.oracles.case.errors import BadInput, Untested
from stridefuzz.oracles.case.knobs import Knobs

_SECONDS_PER_CALL = 60


def find_kernels(
    design: Design, names: Sequence[str], files: Sequence[Path], flags: Sequence[str]
) -> dict[str, Kernel]:
    """Each file is built by itself, as for a core. A function that none of them defines is left out."""
    kernels: dict[str, Kernel] = {}
    for file in files:
        text, count = _sources(design, file, "main", flags).files[0].read_text(errors="replace"), len(kernels)
        # A macro may put a name together.
        for name in [
            name
            for name in names
            if name not in kernels
            and ("##" in text or '#include "' in text or re.search(rf"\b{re.escape(name)}\b", text))
        ]:
            sources = _sources(design, file, name, flags)
            try:
                variant = Variant(sources, Knobs(), set())
            except MissingSymbol:
                continue
            except BuildError as error:
                raise Untested(f"{file} does not compile:\n{sources.explain(str(error))}") from None
            kernels[name] = partial(_timed, f"@{name} of {file}", NativeKernel(name, variant))
            for caveat in variant.build.remarks:
                design.note(caveat, 0)
        if len(kernels) == count:
            wanted = ", ".join(f"@{name}" for name in names if name not in kernels) or "none"
            raise BadInput(f"{file} defines none of the functions that {design.source} lacks: {wanted}")
    return kernels


def _sources(design: Design, file: Path, name: str, flags: Sequence[str]) -> Sources:
    found = Sources.find(Path.cwd(), [file], name, flags, checks=True)
    return with_cascades(in_its_dialect(found, None if is_c(file) else design.device.arch))


def _timed(what: str, kernel: Kernel, core: CoreAgent, arguments: list[Any], line: int) -> Sequence[Any]:
    def give_up() -> None:
        # Native code cannot be interrupted, and `simulate` has no worker to kill.
        print(f"Error: {what} has not returned after {_SECONDS_PER_CALL} s, so there is no verdict", file=sys.stderr)
        os._exit(3)

    timer = Timer(_SECONDS_PER_CALL, give_up)
    timer.start()
    try:
        return kernel(core, arguments, line)
    finally:
        timer.cancel()
