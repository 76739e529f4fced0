"""The user's numbers or functions for the sizes of a launch."""

import inspect
from collections.abc import Callable, Sequence
from operator import index
from typing import Any

from stridefuzz.oracles.case.errors import BadInput

GridSpec = int | Sequence[int] | Callable[..., int | Sequence[int]]
Sizes = tuple[int, int, int]


class OfLaunch:
    """A constant, or a function of a launch's values in any of the usual forms."""

    def __init__(self, given: object) -> None:
        self._function: Callable[..., Any] = given if callable(given) else lambda: given
        parameters = inspect.signature(self._function).parameters.values()
        self._names = [each.name for each in parameters if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)]
        self._needed = [each.name for each in parameters if each.name in self._names and each.default is each.empty]
        self._takes_arguments = any(each.kind == each.VAR_POSITIONAL for each in parameters)
        self._takes_keywords = any(each.kind == each.VAR_KEYWORD for each in parameters)

    def __call__(self, arguments: list[Any], values: dict[str, Any]) -> Any:
        """`values` starts with the `arguments`, under the names of the kernel's parameters."""
        strangers = [name for name in self._needed if name not in values]
        if strangers and len(self._needed) == 1 and not (self._takes_arguments or self._takes_keywords):
            # Triton's own convention.
            return self._function(values)
        count = len(arguments) if strangers or self._takes_arguments else 0
        taken = {*list(values)[:count], *(() if self._takes_arguments else self._names[:count])}
        wanted = [name for name in values if name not in taken and (self._takes_keywords or name in self._names)]
        return self._function(*arguments[:count], **{name: values[name] for name in wanted})


def as_sizes(given: Any, what: str = "a grid") -> Sizes:
    try:
        sizes = tuple(map(index, given if isinstance(given, tuple | list) else [given]))
    except TypeError:
        sizes = ()
    if not 1 <= len(sizes) <= 3 or min(sizes) < 0:
        raise BadInput(f"{what} is one to three integers, none of them negative, not {given!r}")
    x, y, z = (*sizes, 1, 1)[:3]
    return x, y, z
