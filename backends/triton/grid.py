"""The `grid` of `sf.Triton`."""

import inspect
from collections.abc import Callable, Sequence
from operator import index
from typing import Any

from stridefuzz.oracles.case.errors import BadInput

GridSpec = int | Sequence[int] | Callable[..., int | Sequence[int]]


class Grid:
    def __init__(self, given: GridSpec) -> None:
        self._function: Callable[..., Any] = given if callable(given) else lambda: given
        parameters = inspect.signature(self._function).parameters.values()
        self._names = [each.name for each in parameters if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)]
        self._needed = [each.name for each in parameters if each.name in self._names and each.default is each.empty]
        self._takes_arguments = any(each.kind == each.VAR_POSITIONAL for each in parameters)
        self._takes_keywords = any(each.kind == each.VAR_KEYWORD for each in parameters)

    def __call__(self, arguments: list[Any], values: dict[str, Any]) -> tuple[int, ...]:
        """`values` starts with the `arguments`, under the names of the kernel's parameters."""
        sizes = self._call(arguments, values)
        try:
            grid = tuple(map(index, sizes if isinstance(sizes, tuple | list) else [sizes]))
        except TypeError:
            grid = ()
        if not 1 <= len(grid) <= 3 or min(grid) < 0:
            raise BadInput(f"a grid is one to three integers, none of them negative, not {sizes!r}")
        return grid

    def _call(self, arguments: list[Any], values: dict[str, Any]) -> Any:
        strangers = [name for name in self._needed if name not in values]
        if strangers and len(self._needed) == 1 and not (self._takes_arguments or self._takes_keywords):
            # Triton's own convention.
            return self._function(values)
        count = len(arguments) if strangers or self._takes_arguments else 0
        taken = {*list(values)[:count], *(() if self._takes_arguments else self._names[:count])}
        wanted = [name for name in values if name not in taken and (self._takes_keywords or name in self._names)]
        return self._function(*arguments[:count], **{name: values[name] for name in wanted})
