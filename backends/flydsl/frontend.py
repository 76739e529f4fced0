"""FlyDSL itself: its Python front end and its release's own passes, down to AMDGPU assembly."""

import os
import re
import sys
from collections.abc import Callable
from typing import Any
from unittest.mock import MagicMock

from stridefuzz.backends.flydsl.source import Kernel
from stridefuzz.oracles.case.exchange import Refusal

ARCH = os.environ["FLYDSL_GPU_ARCH"] = "gfx942"

# FlyDSL imports torch, which takes seconds and gigabytes, for argument types that no kernel here has.
_torch = sys.modules.setdefault("torch", MagicMock())
try:
    import flydsl.expr as fx
    from flydsl._mlir import ir
    from flydsl._mlir.passmanager import PassManager
    from flydsl.compiler.backends.rocm import RocmBackend
    from flydsl.expr.meta import tracing_context
finally:
    if isinstance(_torch, MagicMock):
        del sys.modules["torch"]

_MODULE = (
    "module attributes {gpu.container_module} { gpu.module @kernels { gpu.func @kernel(%s) kernel { gpu.return } } }"
)
# A diagnostic may quote the whole module.
_MOST_LINES = 8
_QUOTED_IR = re.compile(r"""[(%]|: "|'?!""")


class Frontend:
    """Holds a context, which keeps every type that it has seen, and stays in it for good."""

    def __init__(self) -> None:
        context = ir.Context()
        context.enable_multithreading(False)
        context.load_all_available_dialects()
        context.__enter__()
        ir.Location.unknown().__enter__()
        *passes, _ = RocmBackend(RocmBackend.make_target(ARCH)).pipeline_fragments(compile_hints={})
        self._passes = PassManager.parse(f"builtin.module({','.join(passes)})")
        # The last pass, but ending at assembly: a binary would take ROCm's linker.
        self._assembler = PassManager.parse("builtin.module(gpu-module-to-binary{format=isa})")

    def lower(self, kernel: Kernel) -> str | Refusal:
        """The kernel's LLVM IR, in MLIR's generic form. Only FlyDSL's two ways of saying no are refusals."""
        names: dict[str, Any] = {"fx": fx}
        exec(kernel.source, names)
        try:
            return self.compile(names["kernel"], kernel)
        except ir.MLIRError as error:
            return Refusal(_reason(error))
        except ValueError as error:
            return Refusal(str(error))

    def compile(self, function: Callable[..., None], kernel: Kernel) -> str:
        module = ir.Module.parse(_MODULE % kernel.signature)
        body = module.body.operations[0].regions[0].blocks[0].operations[0].regions[0].blocks[0]
        with ir.InsertionPoint.at_block_begin(body), tracing_context(function):
            function(*body.arguments)
        self.run_passes(module)
        text = module.operation.get_asm(print_generic_op_form=True)
        # The assembly is not run, but a kernel that has none must not pass.
        self.generate_amdgpu_code(module)
        return text

    # A crash is reported with the name of the function that it happened in, so each stage has its own.
    def run_passes(self, module: ir.Module) -> None:
        self._passes.run(module.operation)

    def generate_amdgpu_code(self, module: ir.Module) -> None:
        self._assembler.run(module.operation)


def _reason(error: ir.MLIRError) -> str:
    """The first error without the operands and types that it quotes, and then the start of all that was said."""
    first = next((diagnostic.message for diagnostic in error.error_diagnostics), str(error))
    return "\n".join([_QUOTED_IR.split(first)[0].rstrip(": "), *str(error).splitlines()[1:_MOST_LINES]])
