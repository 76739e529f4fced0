"""Errors that reach the user as one message and an exit status."""

from collections.abc import Iterable
from difflib import get_close_matches


class StridefuzzError(Exception):
    exit_status = 3


class BadInput(StridefuzzError, ValueError):
    """The user's command, file or code is wrong."""

    exit_status = 2


class Untested(StridefuzzError):
    """Something asked for cannot be tested: it is not installed, never builds, or is stale."""


def unknown(what: str, name: str, known: Iterable[str]) -> BadInput:
    """The error for a name that is not among `known`, with the nearest one that is."""
    names = list(known)
    if nearest := get_close_matches(name.lower(), names, n=1, cutoff=0.5):
        return BadInput(f"unknown {what} {name!r}; did you mean {nearest[0]!r}?")
    return BadInput(f"unknown {what} {name!r}; there are: {', '.join(names) or 'none'}")
