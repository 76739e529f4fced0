"""FlyDSL itself: its Python front end and its release's own passes, down to AMDGPU assembly."""

from collections.abc import Callable
from typing import Any

from stridefuzz.backends.flydsl.internals import ARCH, PassManager, RocmBackend, fx, ir, scf, tracing_context
from stridefuzz.backends.flydsl.refusals import QUOTED_IR, is_refusal
from stridefuzz.backends.flydsl.source import FlyKernel
from stridefuzz.backends.own_errors import began_in_our_code
from stridefuzz.oracles.case.exchange import Grounds, Refusal

_SOURCE = "<kernel>"
_MODULE = (
    "module attributes {gpu.container_module} { gpu.module @kernels { gpu.func @kernel(%s) kernel { gpu.return } } }"
)
# A diagnostic may quote the whole module.
_MOST_LINES = 8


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

    def lower(self, kernel: FlyKernel) -> str | Refusal:
        """The kernel's LLVM IR, in MLIR's generic form. Only FlyDSL's two ways of saying no are refusals."""
        names: dict[str, Any] = {"fx": fx, "scf": scf}
        exec(compile(kernel.source, _SOURCE, "exec"), names)
        module = ir.Module.parse(_MODULE % kernel.signature)
        try:
            return self.compile(names["kernel"], module)
        except (ir.MLIRError, ValueError) as error:
            if isinstance(error, ValueError) and began_in_our_code(error, _SOURCE):
                raise
            grounds = Grounds.DECLINED if is_refusal(error, names["kernel"], kernel.source) else Grounds.ERROR
            return Refusal(_reason(error) if isinstance(error, ir.MLIRError) else str(error), grounds)

    def compile(self, function: Callable[..., None], module: ir.Module) -> str:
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
    return "\n".join([QUOTED_IR.split(first)[0].rstrip(": "), *str(error).splitlines()[1:_MOST_LINES]])
