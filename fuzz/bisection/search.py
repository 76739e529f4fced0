"""The search itself, over any ordered releases. It takes a bug to come once and to go once."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

#: Whether a release shows the bug, or None if that cannot be told.
Probe = Callable[[str], bool | None]


@dataclass
class Edge:
    """One end of the bad releases."""

    bad: str
    #: The nearest release beyond it that passes, if any does.
    good: str | None
    #: Releases beyond `bad`, and short of `good`, that could not be tested.
    untested: list[str]


def bisect(releases: Sequence[str], probe: Probe, hints: Sequence[str] = ()) -> tuple[Edge, Edge] | None:
    """The older and the newer end, or None if no release shows the bug. `hints` are tried first."""
    probe = cache(probe)
    order = [*(hint for hint in hints if hint in releases), *releases[-1:], *releases[:1], *_spread(releases)]
    tried: dict[str, bool | None] = {}
    for release in order:
        tried[release] = probe(release)
        if tried[release]:
            at = releases.index(release)
            return _edge(releases[at::-1], probe, tried), _edge(releases[at:], probe, tried)
    return None


def _spread(releases: Sequence[str]) -> Iterator[str]:
    """Each in the middle of the widest gap so far, so that a long run of bad ones is met early."""
    parts = deque([releases])
    while parts:
        if part := parts.popleft():
            middle = len(part) // 2
            yield part[middle]
            parts += [part[middle + 1 :], part[:middle]]


def _edge(releases: Sequence[str], probe: Probe, tried: dict[str, bool | None]) -> Edge:
    """The first of `releases` is bad."""
    bad, untested = 0, set[str]()
    good = next((at for at, release in enumerate(releases) if tried.get(release) is False), len(releases))
    while between := [at for at in range(bad + 1, good) if releases[at] not in untested]:
        at = between[len(between) // 2]
        is_bad = probe(releases[at])
        if is_bad is None:
            untested.add(releases[at])
        bad, good = (at, good) if is_bad else (bad, good if is_bad is None else at)
    return Edge(releases[bad], releases[good] if good < len(releases) else None, list(releases[bad + 1 : good]))
