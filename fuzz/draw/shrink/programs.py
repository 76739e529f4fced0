"""The edits that take parts out of a tensor program."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.program.graph import Graph, Input, Program
from stridefuzz.oracles.case.program.sizes import as_symbol
from stridefuzz.oracles.case.program.steps import AnyStep, Concat
from stridefuzz.oracles.case.program.types import require


def without_parts(case: Case) -> Iterator[Case]:
    """They are still to be `tidied`."""
    if not isinstance(program := case.op, Program):
        return
    graph, types = program.graph, program.graph.types

    def edited(**changes: object) -> Case:
        return replace(case, op=replace(program, graph=replace(graph, **changes)))

    computed = [value for value, _ in graph.numbered_steps()]
    for value in computed:
        yield edited(results=(value,))
    for position in range(len(graph.results)):
        yield edited(results=graph.results[:position] + graph.results[position + 1 :])
    if graph.symbols:
        yield edited(inputs=tuple(Input(each.dtype, each.at(program.bindings)) for each in types[: len(graph.inputs)]))
    for value, step in graph.numbered_steps()[::-1]:
        if types[value].is_plain:
            shape = tuple(symbol.name if (symbol := as_symbol(size)) else size for size in types[value].shape)
            numbers = [number + (number >= len(graph.inputs)) for number in range(len(types))]
            numbers[value] = len(graph.inputs)
            inputs = (*graph.inputs, Input(types[value].dtype, shape))  # type: ignore[arg-type]
            yield edited(inputs=inputs, **_renumbered(graph.steps, graph.results, numbers))
        for operand in dict.fromkeys(step.operands):
            numbers = [operand if number == value else number for number in range(len(types))]
            yield edited(**_renumbered(graph.steps, graph.results, numbers))
        for position in range(len(step.operands)) if isinstance(step, Concat) else ():
            fewer = replace(step, operands=step.operands[:position] + step.operands[position + 1 :])
            yield edited(steps=tuple(fewer if number == value else each for number, each in graph.numbered_steps()))
    for dtype in dict.fromkeys(each.dtype for each in graph.inputs):
        yield edited(inputs=tuple(replace(each, dtype="i32") if each.dtype == dtype else each for each in graph.inputs))


def tidied(case: Case[Program], before: Case[Program]) -> Case[Program]:
    """Without what the results do not need, and with buffers that fit. Its first inputs are those of `before`."""
    graph, bindings = case.op.graph, case.op.bindings
    needed = set(graph.results)
    for value, step in graph.numbered_steps()[::-1]:
        require(all(0 <= operand < value for operand in step.operands), "an operand is no earlier value")
        needed.update(step.operands if value in needed else ())
    kept = sorted(needed)
    inputs = [value for value in kept if value < len(graph.inputs)]
    names = {size for value in inputs for size in graph.inputs[value].shape}
    symbols = tuple(symbol for symbol in graph.symbols if symbol.name in names)
    steps = [step for value, step in graph.numbered_steps() if value in needed]
    numbers = [kept.index(value) if value in needed else -1 for value in range(len(graph.inputs) + len(graph.steps))]
    graph = Graph(
        tuple(graph.inputs[value] for value in inputs), symbols=symbols, **_renumbered(steps, graph.results, numbers)
    )
    program = Program(graph, tuple(bindings[symbol.name] for symbol in symbols))
    values = [case.buffers[value].values if value < len(before.op.graph.inputs) else () for value in inputs]
    buffers = program.buffers(max(buffer.align for buffer in case.buffers), values)
    placements = case.placements if len(case.placements) == len(buffers) else ()
    return replace(case, op=program, buffers=buffers, placements=placements)


def _renumbered(steps: Sequence[AnyStep], results: Sequence[int], numbers: Sequence[int]) -> dict:
    return {
        "steps": tuple(replace(step, operands=tuple(numbers[operand] for operand in step.operands)) for step in steps),
        "results": tuple(numbers[result] for result in results),
    }
