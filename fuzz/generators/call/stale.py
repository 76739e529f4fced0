"""Tells whether a user's draw function still yields a stored case."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from msgspec.structs import replace

from stridefuzz.draw.sources import replay
from stridefuzz.generators.call.draw import KernelDraw, label
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.model import Case

# The stored values in their order nearly always do. The search is for draws that were added or moved.
_MOST_ATTEMPTS = 500


class _Redraw(KernelDraw):
    """Answers each draw with a stored value that fits: the `path` says which, and the next one is first."""

    def __init__(self, stored: Sequence[int | str], path: list[int]) -> None:
        super().__init__(replay([]))
        self._unused, self._path = list(stored), path
        #: How many answers there were to choose from, at each draw.
        self.widths: list[int] = []

    def _pick_size(self, lo: int, hi: int, multiple_of: int) -> int:
        fitting = {v: v for v in self._unused if isinstance(v, int) and lo <= v <= hi and v % multiple_of == 0}
        return self._answer(fitting, [-(-lo // multiple_of) * multiple_of])

    def _pick_favouring(self, lo: int, hi: int, favourites: int) -> int:
        return self._pick_size(lo, hi, 1)

    def _pick_option(self, options: Sequence[object]) -> int:
        positions = {label(option, position): position for position, option in enumerate(options)}
        return self._answer({v: positions[v] for v in self._unused if v in positions}, range(len(options)))

    def _answer(self, stored: dict, others: Sequence[int]) -> int:
        answers = [*stored.items(), *((None, other) for other in others[:_MOST_ATTEMPTS])]
        depth = len(self.widths)
        self.widths.append(len(answers))
        value, answer = answers[self._path[depth] if depth < len(self._path) else 0]
        if value is not None:
            self._unused.remove(value)
        return answer


def still_yields(build: Callable[[KernelDraw, list[str]], Case], case: Case[Call]) -> bool:
    """`build` runs the draw function, and gives its buffers the stored names, which the user may have changed."""
    paths: list[list[int]] = [[]]
    # Breadth first, so that one departure from the stored order is tried before two.
    for attempt, path in enumerate(paths):
        draw = _Redraw(case.op.drawn, path)
        with suppress(BadInput):
            if _essence(build(draw, [buffer.name for buffer in case.buffers])) == _essence(case):
                return True
        if attempt == _MOST_ATTEMPTS:
            break
        for depth in range(len(path), len(draw.widths) if len(paths) < _MOST_ATTEMPTS else 0):
            paths += [[*path, *[0] * (depth - len(path)), other] for other in range(1, draw.widths[depth])]
    return False


def _essence(case: Case[Call]) -> tuple:
    # Explicit values are the case's own: numpy's generator may give others by now.
    return replace(case.op, drawn=()), [replace(buffer, values=()) for buffer in case.buffers], case.may_refuse
