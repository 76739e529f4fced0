"""A map of memory as the page draws it."""

import re
from dataclasses import dataclass
from itertools import groupby

from stridefuzz.oracles.judge.memory_map import ByteState, Element, RegionMap

# A phone shows one group of this many elements in a line, and a wide screen four.
_GROUP = 8
_ORIGIN = re.compile(r"byte (?P<byte>-?\d+) of (?P<region>\S+)|(?P<buffer>.+?) element (?P<element>-?\d+)")


@dataclass
class Group:
    first: int
    follows_gap: bool
    #: None where the region has no element.
    elements: list[Element | None]

    @property
    def is_untouched(self) -> bool:
        return all(element.state == ByteState.KEPT for element in self.elements if element)


def groups(region: RegionMap) -> list[Group]:
    found: list[Group] = []
    for number, elements in groupby(region.elements, key=lambda element: element.index // _GROUP):
        by_index, first = {element.index: element for element in elements}, number * _GROUP
        follows_gap = bool(found) and found[-1].first + _GROUP != first
        found.append(Group(first, follows_gap, [by_index.get(index) for index in range(first, first + _GROUP)]))
    return found


def is_bad(element: Element) -> bool:
    return element.state not in (ByteState.RIGHT, ByteState.KEPT)


def origin(element: Element) -> tuple[str, str]:
    """The buffer that it was copied from, and its index there; or two empty strings."""
    found = _ORIGIN.match(element.origin)
    return (found["buffer"] or found["region"], found["element"] or found["byte"]) if found else ("", "")


def tip(element: Element, region: RegionMap) -> str:
    is_inside = 0 <= element.index < region.length
    place = "" if is_inside or not region.length else ", before its start" if element.index < 0 else ", past its end"
    lines = [f"{region.name} element {element.index}{place}: {element.state}", f"holds {element.holds}"]
    if element.origin:
        lines.append(f"from {element.origin}")
    elif element.state in (ByteState.WRONG, ByteState.STRAY):
        lines.append("a copy of no element")
    if element.expected:
        lines.append(f"expected {element.expected}")
    return "\n".join(lines)
