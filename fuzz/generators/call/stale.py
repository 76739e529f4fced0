"""Draws a stored case again with a user's draw function, which may have changed since."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import numpy as np
from msgspec.structs import replace

from stridefuzz.draw.generator import Redrawn
from stridefuzz.draw.sources import replay
from stridefuzz.generators.call.draw import KernelDraw
from stridefuzz.generators.call.numbers import SEED_LABEL, label
from stridefuzz.oracles.case.buffer import PAGE, Between, Buffer
from stridefuzz.oracles.case.call import Call, Pointer, Real, Scalar
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.model import Case

# The stored values in their order nearly always do. The search is for draws that were added or moved.
_MOST_ATTEMPTS = 500


class Stale(Exception):
    """Says how the nearest case that is drawn today differs."""


class _Redraw(KernelDraw):
    """Answers each draw with a stored value that fits: the `path` says which, and the next one is first."""

    def __init__(self, stored: Sequence[int | str], path: list[int]) -> None:
        super().__init__(replay([]))
        self._unused, self._path = list(stored), path
        #: How many answers there were to choose from, at each draw.
        self.widths: list[int] = []
        #: What makes a source of choices give the same answers.
        self.choices: list[int] = []

    def _pick_size(self, lo: int, hi: int, multiple_of: int) -> int:
        least = -(-lo // multiple_of) * multiple_of
        fitting = {v: v for v in self._unused if isinstance(v, int) and lo <= v <= hi and v % multiple_of == 0}
        size = self._answer(fitting, [least])
        self.choices.append((size - least) // multiple_of)
        return size

    def _pick_favouring(self, lo: int, hi: int, favourites: int) -> int:
        return self._pick_size(lo, hi, 1)

    def _pick_integer(self, lo: int, hi: int) -> int:
        return self._pick_size(lo, hi, 1)

    def _pick_option(self, options: Sequence[object]) -> int:
        positions = {label(option, position): position for position, option in enumerate(options)}
        self.choices.append(
            self._answer({v: positions[v] for v in self._unused if v in positions}, range(len(options)))
        )
        return self.choices[-1]

    def _pick_values(self) -> int:
        is_stored = str(next(iter(self._unused), "")).startswith(SEED_LABEL)
        seed = str(self._unused.pop(0)).removeprefix(SEED_LABEL) if is_stored else ""
        self.choices.append(int(seed) if seed.isdecimal() else 0)
        return self.choices[-1]

    def _answer(self, stored: dict, others: Sequence[int]) -> int:
        answers = [*stored.items(), *((None, other) for other in others[:_MOST_ATTEMPTS])]
        depth = len(self.widths)
        self.widths.append(len(answers))
        value, answer = answers[self._path[depth] if depth < len(self._path) else 0]
        if value is not None:
            self._unused.remove(value)
        return answer


def redraw(build: Callable[[KernelDraw], Case[Call]], stored: Case[Call]) -> Redrawn:
    """`build` runs the draw function. Names, allowances and tolerances are today's, and the inputs stay."""
    paths: list[list[int]] = [[]]
    nearest: list[str] = []
    # Breadth first, so that one departure from the stored order is tried before two.
    for attempt, path in enumerate(paths):
        draw = _Redraw(stored.op.drawn, path)
        with suppress(BadInput):
            drawn = build(draw)
            if not (differences := list(_differences(stored, drawn))):
                return Redrawn(_with_inputs_of(stored, drawn), draw.choices)
            nearest = min(nearest or differences, differences, key=len)
        if attempt == _MOST_ATTEMPTS:
            break
        for depth in range(len(path), len(draw.widths) if len(paths) < _MOST_ATTEMPTS else 0):
            paths += [[*path, *[0] * (depth - len(path)), other] for other in range(1, draw.widths[depth])]
    raise Stale("; ".join(nearest[:3]) or "it fails on the stored choices")


def _differences(stored: Case[Call], drawn: Case[Call]) -> Iterator[str]:
    was, now = _given(stored), _given(drawn)
    for name in dict.fromkeys([*was, *now]):
        if was.get(name) != now.get(name):
            yield f"{name} was {was.get(name, 'absent')}, and the nearest now is {now.get(name, 'absent')}"
    for slot, ((old, placement), new) in enumerate(zip(stored.placed(), drawn.buffers, strict=False)):
        if placement != "end" and (placement + _lead(stored, slot)) % new.align:
            yield f"{new.name} lay at an address that is no multiple of {new.align}, which is now its alignment"
        if old.values and old.holes and (old.holes, old.length) != (new.holes, new.length):
            yield f"{new.name} is sparse, and its values were stored for other allowances"
        if not _holds(new, old) or (drawn.op.contracts[slot].is_drawn and new.values != old.values):
            yield f"{new.name} held values that it may not hold now"


def _given(case: Case[Call]) -> dict[str, str]:
    """What the kernel is given, in words that do not depend on the names of buffers or on their allowances."""
    slots = {buffer.name: slot for slot, buffer in enumerate(case.buffers)}

    def describe(argument: Pointer | Scalar | Real) -> str:
        if not isinstance(argument, Pointer):
            return str(argument) + (f" as {argument.dtype}" if argument.dtype else "")
        slot = slots[argument.view.buffer]
        buffer, whole = case.buffers[slot], case.op.contracts[slot].view
        text, start = f"{buffer.dtype} {buffer.role} {argument.view.layout}", argument.view.offset - whole.offset
        is_alone = argument.view == whole and slot == len(seen)
        seen.add(slot)
        return text if is_alone else f"{text} at element {start} of buffer {slot + 1}, which is {whole.layout}"

    seen: set[int] = set()
    arguments = {name: describe(each) for name, each in case.op.leaves()}
    for slot, contract in enumerate(case.op.contracts, 1):
        for link in contract.links:
            arguments[f"byte {link.at} of buffer {slot}"] = f"{describe(Pointer(link.view))} + {link.shift} bytes"
    arguments |= {"the keywords": ", ".join(case.op.keywords)} if case.op.keywords else {}
    return arguments | {name: repr(value) for name, value in case.op.defines.items()}


def _lead(case: Case[Call], slot: int) -> int:
    """The bytes of a buffer before its first element, which an allowance decides."""
    return DTYPES[case.buffers[slot].dtype].nbytes(case.op.contracts[slot].view.offset)


def _holds(new: Buffer, old: Buffer) -> bool:
    """Whether the values that `old` was held to are among those of `new`."""
    if isinstance(new.domain, Between) and isinstance(old.domain, Between):
        is_on_steps = new.domain.step == 1 or not (
            old.domain.step % new.domain.step or (old.domain.lo - new.domain.lo) % new.domain.step
        )
        return new.domain.lo <= old.domain.lo and old.domain.hi <= new.domain.hi and is_on_steps
    is_wider = new.domain is None or (new.domain == "finite" and old.domain is not None)
    return is_wider and (bool(old.values) or not new.values)


def _with_inputs_of(stored: Case[Call], drawn: Case[Call]) -> Case[Call]:
    buffers, placements = [], []
    for slot, ((old, placement), new) in enumerate(zip(stored.placed(), drawn.buffers, strict=True)):
        # A case from before there were holes has data in all its gaps.
        new = new if old.holes else replace(new, length=new.span, holes=())
        # Explicit values are the case's own: numpy's generator may give others by now.
        values, moved = old.values, drawn.op.contracts[slot].view.offset - stored.op.contracts[slot].view.offset
        if moved and len(values) != 1 and old.role in ("input", "inout") and old.length:
            values = tuple(np.roll(np.resize(stored.input_elements(slot), max(old.length, new.length)), moved).tolist())
        buffers.append(replace(new, values=values, domain=old.domain))
        shift = _lead(drawn, slot) - _lead(stored, slot)
        placements.append(placement if placement == "end" else (placement - shift) % PAGE)
    placed = tuple(placements) if stored.placements or any(placements) else ()
    return replace(stored, op=drawn.op, buffers=tuple(buffers), may_refuse=drawn.may_refuse, placements=placed)
