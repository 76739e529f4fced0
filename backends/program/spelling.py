"""What the compilers share in writing a step down."""

from collections.abc import Iterable


class NoSpelling(Exception):
    """The compiler has no way to say a step. Generators try each step, so such a one is never drawn."""


def listed(items: Iterable[object]) -> str:
    return f"[{', '.join(map(str, items))}]"
