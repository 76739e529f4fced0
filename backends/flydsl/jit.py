"""Builds host functions, many to a module, with the LLVM inside FlyDSL's wheel."""

import ctypes
from collections.abc import Mapping, Sequence

from msgspec import Struct

from stridefuzz.backends.base import Retry
from stridefuzz.backends.flydsl.host import DECLARATIONS
from stridefuzz.backends.flydsl.internals import ExecutionEngine, ir
from stridefuzz.backends.flydsl.isolation import Gap


class EntryPoint(Struct):
    address: int
    #: The code lives as long as this does.
    engine: object


def build(functions: list[str], runtime: Mapping[str, int]) -> Sequence[EntryPoint | Gap | Retry]:
    """FlyDSL has accepted all of them, so one that does not build is a gap of ours."""
    if not functions:
        return []
    names = [f"kernel{number}" for number in range(len(functions))]
    text = "\n".join([DECLARATIONS, *(f"llvm.func @{name}{rest}" for name, rest in zip(names, functions, strict=True))])
    try:
        return compile_module(text, names, runtime)
    except (ir.MLIRError, RuntimeError) as error:
        if len(functions) > 1:
            return [Retry.IN_PARTS] * len(functions)
        return [Gap(f"a kernel does not build for the host: {error}")]


def compile_module(text: str, names: list[str], runtime: Mapping[str, int]) -> list[EntryPoint]:
    with ir.Context() as context:
        context.enable_multithreading(False)
        # The host's optimiser is not under test, and would make the most of any undefined behaviour.
        engine = ExecutionEngine(ir.Module.parse(text), opt_level=0)
    for name, address in runtime.items():
        engine.raw_register_runtime(name, ctypes.c_void_p(address))
    entries = [EntryPoint(engine.raw_lookup(name), engine) for name in names]
    if not all(entry.address for entry in entries):
        raise RuntimeError("it calls a function that the host does not have")
    return entries
