"""Planted faults: named changes to a correct plan, which show what the fuzzer would catch."""

import inspect
from collections.abc import Callable
from typing import Generic, TypeVar

P = TypeVar("P")


class Faults(Generic[P]):
    """The faults of one backend. An instance is the decorator that registers them."""

    def __init__(self) -> None:
        self._changes: dict[str, Callable[[P], P]] = {}

    def __call__(self, name: str) -> Callable[[Callable[[P], P]], Callable[[P], P]]:
        return lambda change: self._changes.setdefault(name, change)

    def plant(self, name: str | None, plan: P) -> P:
        return self._changes[name](plan) if name else plan

    @property
    def descriptions(self) -> dict[str, str]:
        return {name: inspect.getdoc(change) or "" for name, change in self._changes.items()}
