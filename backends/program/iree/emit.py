"""A graph as one MLIR function."""

import contextlib
from collections.abc import Sequence

from stridefuzz.backends.program.iree import linalg, stablehlo, wrappers
from stridefuzz.backends.program.iree.knobs import IreeKnobs
from stridefuzz.backends.program.iree.writer import Value, Writer
from stridefuzz.backends.program.spelling import NoSpelling
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.program.graph import Graph
from stridefuzz.oracles.case.program.sizes import Size
from stridefuzz.oracles.case.program.steps import AnyStep
from stridefuzz.oracles.case.program.types import Type

_DIALECTS = {"linalg": linalg.write_step, "stablehlo": stablehlo.write_step}
# iree_hal_numerical_type_t, from runtime/src/iree/hal/buffer_view.h. The bindings of old releases lack some names.
_INTEGER, _IEEE = 0x10, 0x21
_NUMERICAL_TYPES = {
    "bool": 0x13,
    "bf16": 0x22,
    "f8e5m2": 0x24,
    "f8e4m3fn": 0x25,
    "f8e5m2fnuz": 0x26,
    "f8e4m3fnuz": 0x27,
}


def port_dtype(dtype: str) -> str:
    """IREE's buffer views have no name for 4-bit floats, so those come and go as integers."""
    return "i4" if dtype == "f4e2m1fn" else dtype


def element_code(name: str) -> int:
    """The element type of a buffer view."""
    dtype = DTYPES[port_dtype(name)]
    return _NUMERICAL_TYPES.get(name, _IEEE if dtype.is_float else _INTEGER) << 24 | dtype.bits


def _port(value: Type) -> Type:
    return Type(port_dtype(value.dtype), value.shape)


class _Scratch(Writer):
    """For a step outside any function, where no input gives the dynamic sizes."""

    def index(self, size: Size) -> str:
        return "%size"


def spell_alone(knobs: IreeKnobs, step: AnyStep, operands: Sequence[Type], result: Type) -> None:
    """Raises `NoSpelling` if `function_source` would."""
    _DIALECTS[knobs.dialect](_Scratch((), knobs), step, [Value("%x", each) for each in operands], result)


def _write_step(out: Writer, step: AnyStep, operands: Sequence[Value], result: Type) -> Value:
    write, knobs = _DIALECTS[out.knobs.dialect], out.knobs
    for is_wanted, wrapper in ((knobs.loops, wrappers.in_a_loop), (knobs.erased_shapes, wrappers.with_erased_shapes)):
        with contextlib.suppress(NoSpelling):
            if is_wanted:
                return wrapper(write, out, step, operands, result)
    return write(out, step, operands, result)


def function_source(name: str, graph: Graph, knobs: IreeKnobs) -> str:
    types = graph.types
    inputs = [Value(f"%{graph.name(value)}", types[value]) for value in range(len(graph.inputs))]
    ports = [Value(value.name, _port(value.type)) for value in inputs]
    out = Writer(ports, knobs)
    values = [linalg.bitcast(out, port, value.type) for port, value in zip(ports, inputs, strict=True)]
    out.values = values
    for number, step in graph.numbered_steps():
        values.append(_write_step(out, step, [values[operand] for operand in step.operands], types[number]))
    results = [linalg.bitcast(out, values[result], _port(types[result])) for result in graph.results]
    parameters = [f"{value}: {value.tensor}" for value in ports]
    if knobs.in_place:
        parameters += [f"%out{slot}: !hal.buffer {{iree.abi.output = {slot} : index}}" for slot in range(len(results))]
    returned = ", ".join(result.tensor for result in results)
    body = [*out.lines, f"return {', '.join(map(str, results))} : {returned}"]
    lines = [f"func.func @{name}({', '.join(parameters)}) -> ({returned}) {{", *(f"  {line}" for line in body), "}"]
    return "\n".join(lines) + "\n"
