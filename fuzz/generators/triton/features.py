"""What a case of the tile family is made of, in the terms that tell one bug of the compiler from another."""

from collections.abc import Iterator

from stridefuzz.backends.triton.knobs import TritonKnobs
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.tile.bounds import Scope
from stridefuzz.oracles.case.tile.index import Binary, Lookup, Negate, Node, Operator, Where, Widen, axes_of, nodes
from stridefuzz.oracles.case.tile.operation import Tile

# Sums, and products with one number, are in nearly every kernel and tell nothing.
_NAMES: dict[Operator, str] = {
    "//": "quotient",
    "%": "remainder",
    "minimum": "extreme",
    "maximum": "extreme",
    "&": "and",
    "|": "or",
    "^": "xor",
    "<<": "left shift",
    ">>": "right shift",
}
_KINDS = {Where: "where", Widen: "64 bits", Lookup: "lookup"}


def signature(case: Case[Tile]) -> frozenset[str]:
    tile, knobs = case.op, case.knobs.typed(TritonKnobs)
    found = {"tile", *(step.kind for step in tile.steps)}
    for index, shape in tile.indices():
        scope = tile.scope(shape, case.buffers[2:])
        found.update(feature for node in nodes(index) for feature in _features(node, scope))
    if tile.store.mask or any(load.mask for load, _ in tile.loads()):
        found.add("mask")
    if knobs.programs:
        found.add("loop")
    if knobs.programs and knobs.stages > 1:
        found.add("pipeline")
    return frozenset(found)


def _features(node: Node, scope: Scope) -> Iterator[str]:
    if type(node) in _KINDS:
        yield _KINDS[type(node)]
    if isinstance(node, Negate) and axes_of(node):
        yield "descending"
    if not isinstance(node, Binary) or not axes_of(node):
        return
    if name := _NAMES.get(node.operator):
        yield name
    has_negative = any(isinstance(operand, int) and operand < 0 for operand in node.operands)
    if (node.operator == "-" and axes_of(node.right)) or (node.operator == "*" and has_negative):
        yield "descending"
    if node.operator == "*" and axes_of(node.left) and axes_of(node.right):
        yield "product of ranges"
    if node.operator in ("//", "%") and scope.bounds(node.left).lo < 0:
        yield f"{name} of a negative number"
