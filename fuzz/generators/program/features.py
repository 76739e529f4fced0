"""What a program is made of, in words: for telling bugs apart, and for the summary of what was covered."""

from functools import lru_cache

from stridefuzz.draw.generator import Traits
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.program.graph import Graph, Program
from stridefuzz.oracles.case.program.sizes import least
from stridefuzz.oracles.case.program.steps.indexed import Indexed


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
    features = {feature for step in graph.steps for feature in step.features()}
    if any(len(set(step.operands)) < len(step.operands) for step in graph.steps):
        features.add("operand twice")
    indexed = (step for step in graph.steps if isinstance(step, Indexed))
    if not all(step.covers(*(graph.types[operand] for operand in step.operands[:2])) for step in indexed):
        features.add("short indices")
    for value in graph.types:
        if any(least(size) < 2 for size in value.shape):
            features.add("unit axis")
        if value.bits == 4:
            features.add("4-bit")
        if value.bits <= 8 and DTYPES[value.dtype].is_float:
            features.add("narrow float")
    return frozenset(features | ({"dynamic"} if graph.symbols else set()))
