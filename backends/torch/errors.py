"""Tells a function's own failures from what cannot be run without a GPU."""

import dis
import mmap
import re
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

from msgspec.structs import replace
from triton.compiler.errors import CompilationError, CompileTimeAssertionFailure
from triton.runtime.errors import OutOfResources, PTXASError

from stridefuzz.backends.call.python.exceptions import raised
from stridefuzz.backends.call.python.refusals import is_refusal
from stridefuzz.backends.source_lines import file_of, source_line
from stridefuzz.backends.triton.launch import DoesNotCompile
from stridefuzz.oracles.case.errors import Untested
from stridefuzz.oracles.case.exchange import Grounds, Incident, Refusal

COMPILER_ERRORS = (CompilationError, OutOfResources, PTXASError)
#: Starts the cause of each refusal that is the compiler's.
CANNOT_COMPILE = "Triton: "
# How torch, its CPU kernels and CUDA's libraries say that something is not there.
_LACKING = re.compile(
    r"not compiled with CUDA|NVIDIA driver|CUDA driver|[Nn]o CUDA|CUDA (?:error|runtime|library)|ATen_cuda|libcuda"
    r"|CUDA_ERROR|cudaError"
    r"|from the 'CPU' backend|not implemented for '|'_OpNamespace' .* no attribute|'torch\._C' has no attribute"
    r"|dummy base class|torch\.cuda\.\w+Tensor not available|not linked with support for cuda|[Jj]iterator"
    r"|'types.SimpleNamespace' object has no|'(?:_Driver|\w*Stream|Event)' object has no|[aA]ccelerator device"
)
_LAUNCHES = re.compile(rb"cudaLaunchKernel|cuLaunchKernel|__cudaRegisterFatBinary|hipLaunchKernel")
_NOT_THE_LIBRARYS = {"stridefuzz", "torch", "triton", *sys.stdlib_module_names}


def compile_refusal(error: BaseException) -> Refusal:
    failure = DoesNotCompile.of(error)
    is_deliberate = isinstance(failure.__cause__, CompileTimeAssertionFailure | OutOfResources)
    return Refusal(
        str(failure), Grounds.DECLINED if is_deliberate else Grounds.ERROR, cause=CANNOT_COMPILE + str(failure)
    )


def librarys_line(stack: Iterable[tuple[FrameType, int]]) -> str:
    """The innermost, which comes last. The function under test may well be installed."""
    frames = [(frame, line) for frame, line in stack if _is_the_librarys(frame)]
    return source_line(file_of(frames[-1][0]), frames[-1][1]) if frames else ""


def _is_the_librarys(frame: FrameType) -> bool:
    return frame.f_globals.get("__name__", "").partition(".")[0] not in _NOT_THE_LIBRARYS


def failure_of(name: str, error: BaseException) -> Incident:
    """Raises `Untested` if the error says nothing of the function."""
    line = librarys_line(traceback.walk_tb(error.__traceback__))
    if isinstance(error, ImportError) or _LACKING.search(str(error)) or _is_an_extensions(error):
        cause = f"{type(error).__name__}: {error}".partition("\n")[0][:300]
        raise Untested(f"{name} needs what cannot be run here: {cause}" + (f"\n  at {line}" if line else ""))
    return replace(raised("the function", error), where=line)


def _is_an_extensions(error: BaseException) -> bool:
    """Whether compiled code other than torch's has raised it, as it would on seeing where a tensor really is."""
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    if last is None or not _is_the_librarys(last.tb_frame):
        return False
    return dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] != "RAISE_VARARGS" and is_refusal(error)


@contextmanager
def refusing_extensions(name: str) -> Iterator[None]:
    """Raises `Untested` after a call into compiled code that launches kernels. Watching for one is slow."""
    called = []

    def watch(frame: FrameType, event: str, function: Any) -> None:
        if event == "c_call" and _is_the_librarys(frame) and _launches_kernels(function.__module__ or ""):
            line = source_line(file_of(frame), frame.f_lineno)
            called.append(f"{function.__module__}.{function.__name__}, at {line}")

    sys.setprofile(watch)
    try:
        yield
    finally:
        sys.setprofile(None)
        if called:
            raise Untested(f"{name} calls a compiled extension, which needs a GPU: {called[0]}")


@cache
def _launches_kernels(module: str) -> bool:
    # A submodule of an extension has no file.
    while module and not getattr(sys.modules.get(module), "__file__", None):
        module = module.rpartition(".")[0]
    path = Path(getattr(sys.modules.get(module), "__file__", ""))
    if path.suffix != ".so" or module.partition(".")[0] in _NOT_THE_LIBRARYS:
        return False
    with path.open("rb") as file:
        return bool(_LAUNCHES.search(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)))
