"""Varies a kernel's arguments without asking for another variant of it, which would have to be compiled."""

from stridefuzz.oracles.case.draw import Draw

#: Triton compiles one variant for an integer or an address that is a multiple of this, one for 1, and one for the rest.
DIVISOR = 16


def draw_smaller(draw: Draw, number: int, least: int = 0, unit: int = 1) -> int:
    """A multiple of `unit` from `least` up to `number`, which Triton treats as it does `number`."""
    step = DIVISOR if number % DIVISOR == 0 else unit
    smaller = number - draw.size(0, max(number - least, 0), step)
    return smaller if is_alike(smaller, number) else number


def is_alike(one: int, other: int) -> bool:
    return (one == 1, one % DIVISOR == 0) == (other == 1, other % DIVISOR == 0)
