"""The backend of `sf.IREE`: one function of a user's own module."""

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from stridefuzz.backends import mlir
from stridefuzz.backends.base import Backend, Files
from stridefuzz.backends.program.iree.commands import Module
from stridefuzz.backends.program.iree.compiler import CompileFailure, IreeCompiler
from stridefuzz.backends.program.iree.emit import port_dtype
from stridefuzz.backends.program.iree.knobs import IreeKnobs
from stridefuzz.backends.program.iree.reproducer import reproducer
from stridefuzz.backends.program.iree.runtime import IMPORTS_MEMORY, ON_COPIES, Function, Runtime
from stridefuzz.backends.program.running import Port, Ports
from stridefuzz.oracles.case.arguments import Pointer, Real, Scalar
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.errors import BadInput, Untested
from stridefuzz.oracles.case.exchange import Expectation, Outcome, Refusal, Setup
from stridefuzz.oracles.case.file import read_text
from stridefuzz.oracles.case.model import Case

# Of CPU time.
_COMPILE_SECONDS = 600
# What IREE assumes of every tensor.
_ALIGN = 64
_DECLARED = re.compile(r"%(input|output)\d+: (?:tensor<((?:[\d?]+x)*)([^>,]+)[^>]*>|([^,)\s]+))")
# How the runtime says that it was called wrongly.
_WRONG_CALL = re.compile(r"INVALID_ARGUMENT; [^\n]*?(?:mismatch|input list)")


class ModuleBackend(Backend[Call, Function]):
    def __init__(self, path: Path, function: str, flags: Sequence[str]) -> None:
        self._path, self._name = path, function
        self._compiler, self._runtime = IreeCompiler(flags), Runtime()
        # The user may choose the device in the older way, which cannot be mixed with ours.
        has_device = any("iree-hal-target-backends" in flag for flag in self._compiler.extra_flags)
        self._flags = [flag for flag in IreeKnobs(cpu="host").flags() if not (has_device and "-device" in flag)]
        self.files.add(path)
        if not IMPORTS_MEMORY:
            self.notice(ON_COPIES)

    @cached_property
    def _source(self) -> str:
        return read_text(self._path)

    def build(self, cases: Sequence[Case[Call]]) -> list[Function]:
        built = self._compiler.compile(self._source, self._flags, _COMPILE_SECONDS)
        if isinstance(built, CompileFailure):
            said = built.log.replace("<stdin>", str(self._path)) or "the compiler says nothing"
            raise Untested(f"{self._path} does not compile:\n{said}")
        try:
            loaded = self._runtime.load(built, [self._name])
        except BadInput as error:
            raise BadInput(f"{self._path}: {error}") from None
        if isinstance(loaded, Refusal):
            raise Untested(f"{self._path} does not load on this CPU: {loaded.message}")
        return loaded * len(cases)

    def run(self, built: Function, case: Case[Call], setup: Setup) -> Outcome:
        try:
            ports = _ports(case)
            if declaration := built.function.reflection.get("iree.abi.declaration"):
                _require_fit(declaration, case, ports)
            outcome = self._runtime.run(built, _aligned(case), setup, ports)
            if outcome.refusal and not declaration and _WRONG_CALL.search(outcome.refusal.message):
                raise BadInput(outcome.refusal.message.partition("\n")[0])
        except BadInput as error:
            raise BadInput(f"{self._path}: @{self._name} does not match the draw: {error}") from None
        return outcome

    def reproducer(self, case: Case[Call], expectation: Expectation) -> Files:
        module = Module(self._source, self._name, self._compiler.flags(self._flags))
        return reproducer(_aligned(case), expectation, module, _ports(case))

    def versions(self) -> dict[str, str]:
        return self._compiler.versions()


def _aligned(case: Case[Call]) -> Case[Call]:
    """Each buffer lies against one of its guard pages."""
    buffers = tuple(replace(buffer, align=max(buffer.align, _ALIGN)) for buffer in case.buffers)
    return replace(case, buffers=buffers, placements=("end" if case.seed & 1 else 0,) * len(buffers))


def _ports(case: Case[Call]) -> Ports:
    names = [buffer.name for buffer in case.buffers]
    arguments: list[Port | int | float] = []
    results: list[Port] = []
    for position, argument in enumerate(case.op.arguments, 1):
        if isinstance(argument, Scalar | Real) and isinstance(argument.value, int | float):
            arguments.append(argument.value)
            continue
        if not isinstance(argument, Pointer):
            raise BadInput(f"argument {position} is {argument}, and IREE takes tensors and numbers")
        view, buffer = argument.view, case.buffer(argument.view.buffer)
        step, is_dense = 1, view.offset == 0 and view.layout.size == buffer.length
        for size, stride in zip(view.layout.sizes[::-1], view.layout.strides[::-1], strict=True):
            step, is_dense = step * size, is_dense and (size == 1 or stride == step or not buffer.length)
        if not is_dense:
            raise BadInput(f"argument {position} is {view}, and IREE's tensors are whole, dense and row-major")
        (results if buffer.role == "output" else arguments).append(Port(names.index(buffer.name), view.layout.sizes))
    return Ports(arguments, results)


def _require_fit(declaration: str, case: Case[Call], ports: Ports) -> None:
    declared = _DECLARED.findall(declaration)
    for side, word, given in (("input", "argument", ports.arguments), ("output", "result", ports.results)):
        wanted = [each[1:] for each in declared if each[0] == side]
        if len(wanted) != len(given):
            drawn = "inputs and numbers" if side == "input" else "outputs"
            raise BadInput(f"{word}s: it has {len(wanted)}, and the draw function gives {len(given)} {drawn}")
        for position, ((sizes, element, scalar), port) in enumerate(zip(wanted, given, strict=True), 1):
            if isinstance(port, Port):
                buffer, shape = case.buffers[port.slot], sizes.split("x")[:-1]
                drawn = f"{buffer.name} is {buffer.dtype}{list(port.shape)}"
                fits = len(shape) == len(port.shape) and element in _spellings(buffer.dtype)
                fits = fits and all(size in ("?", str(own)) for size, own in zip(shape, port.shape, strict=True))
            else:
                drawn, fits = f"the draw gives {port!r}", scalar[:1] == ("f" if isinstance(port, float) else "i")
            if not fits:
                raise BadInput(f"{word} {position} is {scalar or f'tensor<{sizes}{element}>'}, and {drawn}")


def _spellings(dtype: str) -> set[str]:
    plain = "i1" if dtype == "bool" else mlir.element(dtype)
    return {plain, mlir.element(port_dtype(dtype)), f"u{plain}" if dtype.startswith("u") else f"s{plain}"}
