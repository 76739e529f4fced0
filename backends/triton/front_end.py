"""Compiles launches with no GPU. The interpreter accepts kernels that Triton's compiler does not."""

from functools import cache
from typing import Any

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, make_backend
from triton.runtime.jit import create_function_from_signature

from stridefuzz.backends.triton.internals import ir, pack_arguments
from stridefuzz.backends.triton.launch import DoesNotCompile, TritonLaunch

H100, MI300 = GPUTarget("cuda", 90, 32), GPUTarget("hip", "gfx942", 64)


@cache
def _backend(target: GPUTarget) -> Any:
    return make_backend(target)


@cache
def _binder(kernel: Any, target: GPUTarget) -> Any:
    return create_function_from_signature(kernel.signature, kernel.params, _backend(target))


def launch_options() -> set[str]:
    """The names, such as `num_warps`, that a launch takes beside the kernel's parameters."""
    return {name for target in (H100, MI300) for name in vars(_backend(target).parse_options({}))}


def bind(launch: TritonLaunch) -> list[tuple[Any, Any]]:
    """The type and the value of each parameter, as Triton specialises them."""
    bound, specialisation, _ = _binder(launch.kernel, H100)(**launch.values)
    return [(kind, value) for (kind, _), value in zip(specialisation, bound.values(), strict=True)]


def source_for(launch: TritonLaunch, target: GPUTarget) -> tuple[Any, Any]:
    """What Triton would hand to its compiler at this launch, and with which options."""
    kernel = launch.kernel
    bound = _binder(kernel, target)(**launch.values)
    options, *signature = pack_arguments(kernel, _backend(target), launch.values, bound)
    return ASTSource(kernel, *signature), options


class FrontEnd:
    """Type-checks each variant of a kernel once. Generating its code too would take many times as long."""

    def __init__(self) -> None:
        self._failures: dict[str, DoesNotCompile | None] = {}

    def check(self, launch: TritonLaunch) -> None:
        """Raises `DoesNotCompile` unless the launch suits either NVIDIA or AMD."""
        # With this set at import, Triton's own library functions cannot be compiled.
        if triton.knobs.runtime.interpret:
            return
        _, specialisation, options = _binder(launch.kernel, H100)(**launch.values)
        variant = repr(
            [(kind, value if "constexpr" in str(kind) else "") for kind, value in specialisation] + [options]
        )
        if variant not in self._failures:
            failure = _failure(launch, H100)
            self._failures[variant] = failure if failure and _failure(launch, MI300) else None
        if failure := self._failures[variant]:
            raise failure.with_traceback(None)

    def require_valid(self, launch: TritonLaunch) -> None:
        """For a kernel of ours that has failed. If it suits no card at all, that is our mistake."""
        try:
            self.check(launch)
        except DoesNotCompile as failure:
            raise RuntimeError(f"a kernel of stridefuzz does not compile: {failure}") from failure


def _failure(launch: TritonLaunch, target: GPUTarget) -> DoesNotCompile | None:
    backend, context = _backend(target), ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    try:
        source, options = source_for(launch, target)
        source.make_ir(target, options, backend.get_codegen_implementation(options), backend.get_module_map(), context)
    except Exception as error:
        return DoesNotCompile.of(error)
    return None
