"""The start of Triton's compiler, which needs no GPU: specialising a launch, and making its first IR."""

import inspect
from functools import cache, lru_cache
from typing import Any

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, make_backend
from triton.compiler.errors import CompileTimeAssertionFailure
from triton.language import standard
from triton.runtime.jit import create_function_from_signature

from stridefuzz.backends import watchdog
from stridefuzz.backends.triton.internals import ir, pack_arguments
from stridefuzz.backends.triton.launch import DoesNotCompile, TritonLaunch

H100, MI300 = GPUTarget("cuda", 90, 32), GPUTarget("hip", "gfx942", 64)
_MOST_REMEMBERED = 2048

backend = cache(make_backend)


@lru_cache(maxsize=256)
def _binder(kernel: Any, target: GPUTarget) -> Any:
    return create_function_from_signature(kernel.signature, kernel.params, backend(target))


def launch_options() -> set[str]:
    """The names, such as `num_warps`, that a launch takes beside the kernel's parameters."""
    return {name for target in (H100, MI300) for name in vars(backend(target).parse_options({}))}


def specialise(launch: TritonLaunch, target: GPUTarget = H100) -> tuple[str, list[Any], list[Any]]:
    """A name for the launch's variant of its kernel, and the type and the value of each parameter."""
    bound, specialisation, options = _binder(launch.kernel, target)(**launch.values)
    return repr((specialisation, options)), [kind for kind, _ in specialisation], list(bound.values())


def source_for(launch: TritonLaunch, target: GPUTarget) -> tuple[Any, Any]:
    """What Triton would hand to its compiler at this launch, and with which options."""
    kernel = launch.kernel
    bound = _binder(kernel, target)(**launch.values)
    options, *signature = pack_arguments(kernel, backend(target), launch.values, bound)
    return ASTSource(kernel, *signature), options


def first_ir(source: Any, options: Any, target: GPUTarget) -> Any:
    own, context = backend(target), ir.context()
    ir.load_dialects(context)
    own.load_dialects(context)
    return source.make_ir(target, options, own.get_codegen_implementation(options), own.get_module_map(), context)


class FrontEnd:
    """Type-checks each variant of a kernel once. The interpreter accepts kernels that the compiler does not."""

    def __init__(self) -> None:
        self._failures: dict[tuple[Any, str], DoesNotCompile | None] = {}

    def failure(self, launch: TritonLaunch) -> DoesNotCompile | None:
        """None if the launch suits either NVIDIA or AMD."""
        # With this set at import, Triton's own library functions cannot be compiled.
        if triton.knobs.runtime.interpret:
            return None
        _, specialisation, options = _binder(launch.kernel, H100)(**launch.values)
        constants = [(kind, value if "constexpr" in str(kind) else "") for kind, value in specialisation]
        if (variant := (launch.kernel, repr((constants, options)))) not in self._failures:
            if len(self._failures) == _MOST_REMEMBERED:
                del self._failures[next(iter(self._failures))]
            with watchdog.building():
                failure = _failure(launch, H100)
                self._failures[variant] = failure if failure and _failure(launch, MI300) else None
        return self._failures[variant]

    def require_valid(self, launch: TritonLaunch) -> None:
        """For a kernel of ours that has failed. If it suits no card at all, that is our mistake."""
        if (failure := self.failure(launch)) and not _is_in_library(failure):
            raise RuntimeError(f"a kernel of stridefuzz does not compile: {failure}") from failure


def _is_in_library(failure: DoesNotCompile) -> bool:
    """Whether one of Triton's own functions, such as `tl.flip`, broke on arguments that its assertions let through."""
    error = failure.__cause__
    source = getattr(error, "src", None)
    return bool(source and source in inspect.getsource(standard)) and not isinstance(error, CompileTimeAssertionFailure)


def _failure(launch: TritonLaunch, target: GPUTarget) -> DoesNotCompile | None:
    try:
        first_ir(*source_for(launch, target), target)
    except Exception as error:
        return DoesNotCompile.of(error)
    return None
