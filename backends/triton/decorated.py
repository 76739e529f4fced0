"""A user's kernel with its decorators: `triton.jit`, and any `triton.autotune` and `triton.heuristics` over it."""

from collections.abc import Callable
from functools import cache
from math import isfinite
from typing import Any

import triton.language as tl
from triton.runtime.autotuner import Autotuner, Heuristics
from triton.runtime.interpreter import InterpretedFunction
from triton.runtime.jit import JITFunction

from stridefuzz.backends.triton import pickling
from stridefuzz.backends.triton.front_end import launch_options
from stridefuzz.oracles.case.errors import BadInput, unknown
from stridefuzz.oracles.case.knobs import Knobs

_TYPES = {f"tl.{name}": value for name, value in vars(tl).items() if isinstance(value, tl.dtype)}
_launch_options = cache(launch_options)
pickling.register()


def defines_of(config: Any) -> Knobs:
    """An autotune configuration as a case stores it. What a case cannot hold is there by its text."""

    def stored(value: Any) -> Any:
        is_plain = isinstance(value, int | str) or (isinstance(value, float) and isfinite(value))
        return value if is_plain else getattr(value, "__name__", None) or str(value)

    return Knobs({name: stored(value) for name, value in config.all_kwargs().items()})


class Decorated:
    def __init__(self, kernel: Any) -> None:
        self._layers = []
        while isinstance(kernel, Autotuner | Heuristics):
            self._layers.append(kernel)
            kernel = kernel.fn
        if not isinstance(kernel, JITFunction | InterpretedFunction):
            raise BadInput(f"sf.Triton takes the @triton.jit function itself, not {kernel!r}")
        self.function = kernel if isinstance(kernel, JITFunction) else JITFunction(kernel.fn, **kernel.kwargs)
        self.name = self.function.__name__
        #: The configurations of each autotuner.
        self.configurations = {
            layer: [defines_of(config) for config in layer.configs]
            for layer in self._layers
            if isinstance(layer, Autotuner)
        }
        self.is_tuned = any(len(layer.configs) > 1 for layer in self.configurations)

    def values(self, arguments: list[Any], defines: Knobs) -> dict[str, Any] | None:
        """What a launch gives the kernel by name, under the configuration in `defines`. None if that is pruned."""
        names = self.function.arg_names
        if len(arguments) > len(names):
            raise BadInput(
                f"the draw function gives {len(arguments)} arguments, but {self._heading} takes {len(names)}"
            )
        positional = dict(zip(names, map(_typed, arguments), strict=False))
        if twice := positional.keys() & defines.keys():
            raise BadInput(f"{self._heading} gets {min(twice)} both as an argument and as a define")
        configs = {layer: self._config(layer, defines) for layer in self.configurations}
        tuned = {name for config in configs.values() for name in config.all_kwargs()}
        keywords = {name: _typed(value) for name, value in defines.items() if name not in tuned}
        for layer in self._layers:
            if isinstance(layer, Heuristics):
                for name, heuristic in layer.values.items():
                    keywords[name] = heuristic(positional | keywords)
                continue
            prune: Callable[..., Any] | None = layer.early_config_prune if len(layer.configs) > 1 else None
            if prune and configs[layer] not in prune(list(layer.configs), positional, **keywords):
                return None
            keywords |= configs[layer].all_kwargs()
            if configs[layer].pre_hook:
                configs[layer].pre_hook(positional | keywords)
        return self._complete(positional | keywords)

    @property
    def _heading(self) -> str:
        return f"{self.name}({', '.join(self.function.arg_names)})"

    def _config(self, layer: Any, defines: Knobs) -> Any:
        fitting = [
            (len(stored), -at)
            for at, stored in enumerate(self.configurations[layer])
            if stored.items() <= defines.items()
        ]
        return layer.configs[-max(fitting)[1]]

    def _complete(self, values: dict[str, Any]) -> dict[str, Any]:
        names = self.function.arg_names
        for name in values:
            if name not in names and name not in _launch_options():
                raise BadInput(
                    f"{self._heading}: {unknown('parameter or launch option', name, [*names, *_launch_options()])}"
                )
        defaults = {each.name: each.default for each in self.function.params if each.has_default}
        if missing := [name for name in names if name not in values and name not in defaults]:
            raise BadInput(
                f"{self._heading} gets no {missing[0]}: return it from the draw function, or give it to draw.define"
            )
        return values | {name: default for name, default in defaults.items() if name not in values}


def _typed(value: Any) -> Any:
    """A case holds no Python objects, so a string such as "tl.float16" stands for the type."""
    return _TYPES.get(value, value) if isinstance(value, str) else value
