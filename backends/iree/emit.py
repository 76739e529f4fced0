"""A graph as one MLIR function."""

from stridefuzz.backends.iree import linalg, stablehlo
from stridefuzz.backends.iree.knobs import IreeKnobs
from stridefuzz.backends.iree.writer import Value, Writer
from stridefuzz.oracles.case.program import Graph
from stridefuzz.oracles.case.program_types import Type


def port_type(value: Type) -> Type:
    """IREE's buffer views have no name for 4-bit floats, so those come and go as integers."""
    return Type("i4", value.shape) if value.dtype == "f4e2m1fn" else value


def function_source(name: str, graph: Graph, knobs: IreeKnobs) -> str:
    write_step = stablehlo.write_step if knobs.dialect == "stablehlo" else linalg.write_step
    types = graph.types
    inputs = [Value(f"%{graph.name(value)}", types[value]) for value in range(len(graph.inputs))]
    ports = [Value(value.name, port_type(value.type)) for value in inputs]
    out = Writer(ports)
    values = [linalg.bitcast(out, port, value.type) for port, value in zip(ports, inputs, strict=True)]
    for number, step in graph.numbered_steps():
        values.append(write_step(out, step, [values[operand] for operand in step.operands], types[number]))
    results = [linalg.bitcast(out, values[result], port_type(types[result])) for result in graph.results]
    parameters = [f"{value}: {value.tensor}" for value in ports]
    if knobs.in_place:
        parameters += [f"%out{slot}: !hal.buffer {{iree.abi.output = {slot} : index}}" for slot in range(len(results))]
    returned = ", ".join(result.tensor for result in results)
    body = [*out.lines, f"return {', '.join(map(str, results))} : {returned}"]
    lines = [f"func.func @{name}({', '.join(parameters)}) -> ({returned}) {{", *(f"  {line}" for line in body), "}"]
    return "\n".join(lines) + "\n"
