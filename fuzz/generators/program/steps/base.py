"""How a kind of step is drawn.

A step that turns out invalid, or that the compiler has no spelling for, is left out, so a drawer need only make that
rare. Choices for each axis come last, where a shrink that drops an axis does not disturb the others.
"""

from collections.abc import Callable

from msgspec import Struct

from stridefuzz.generators.program.draft import Draft
from stridefuzz.oracles.case.draw import Draw
from stridefuzz.oracles.case.program.steps import AnyStep
from stridefuzz.oracles.case.program.types import Type

Drawer = Callable[[Draw, Draft, int], AnyStep]


class StepKind(Struct, frozen=True):
    name: str
    draw: Drawer
    weight: float
    applies: Callable[[Type], bool]


DRAWERS: dict[type[AnyStep], StepKind] = {}


def draws(
    kind: type[AnyStep], weight: float, applies: Callable[[Type], bool] = lambda value: value.rank > 0
) -> Callable[[Drawer], Drawer]:
    """Registers a function that draws such a step, on an operand for whose type `applies` holds."""

    def register(drawer: Drawer) -> Drawer:
        DRAWERS[kind] = StepKind(kind.__name__.lower(), drawer, weight, applies)
        return drawer

    return register
