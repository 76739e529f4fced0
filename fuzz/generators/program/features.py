"""What a program is made of, in words: for telling bugs apart, and for the summary of what was covered."""

from collections.abc import Iterator
from functools import lru_cache

from stridefuzz.generators.base import Traits
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.program import steps
from stridefuzz.oracles.case.program.graph import Graph, Program
from stridefuzz.oracles.case.program.indexed import Gather, Indexed, Scatter
from stridefuzz.oracles.case.program.sizes import least
from stridefuzz.oracles.case.program.types import Range


def traits(case: Case[Program]) -> Traits:
    graph = case.op.graph
    layout = "dynamic" if graph.symbols else "static"
    return Traits(graph.inputs[0].dtype, len(graph.inputs[0].shape), layout, len(graph.steps))


def signature(case: Case[Program]) -> frozenset[str]:
    """Holds only what a shrink removes where a bug does not need it."""
    bindings = case.op.bindings
    is_empty = any(0 in value.at(bindings) for value in case.op.graph.types)
    return _features(case.op.graph) | ({"empty"} if is_empty else set())


@lru_cache(maxsize=256)
def _features(graph: Graph) -> frozenset[str]:
    features = {feature for step in graph.steps for feature in _step_features(step)}
    for value in graph.types:
        if any(least(size) < 2 for size in value.shape):
            features.add("unit axis")
        if value.bits == 4:
            features.add("4-bit")
        if value.bits <= 8 and DTYPES[value.dtype].is_float:
            features.add("narrow float")
    return frozenset(features | ({"dynamic"} if graph.symbols else set()))


def _step_features(step: steps.AnyStep) -> Iterator[str]:
    """Steps that compilers lower to the same thing have the same name."""
    yield "slice" if isinstance(step, steps.Split) else step.kind
    yield from ["operand twice"] * (len(set(step.operands)) < len(step.operands))
    if isinstance(step, steps.Slice | steps.Insert):
        strides = [entry.step for entry in step.index if isinstance(entry, Range)]
        yield from ["unit axis"] * (len(strides) < len(step.index))
        yield from ["reverse"] * any(stride < 0 for stride in strides)
        yield from ["strided"] * any(abs(stride) > 1 for stride in strides)
    if isinstance(step, steps.Pad):
        yield from ["slice"] * (min(step.low + step.high) < 0)
        yield from ["insert", "strided"] * any(step.interior)
    if isinstance(step, steps.Repeat):
        yield from ("broadcast", "reshape")
    if isinstance(step, Indexed):
        yield from ["per element"] * step.per_element
        yield from ["insert"] * isinstance(step, Scatter)
        yield from ["transpose"] * (isinstance(step, Scatter) and step.axis > 0)
        yield from ["out of range"] * (isinstance(step, Gather) and (step.clamps or step.wraps))
