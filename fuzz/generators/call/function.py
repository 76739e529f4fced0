"""A user's function that takes a kernel's arguments: their reference, or a kernel in Python."""

import dis
import inspect
from collections.abc import Callable, Sequence
from inspect import Parameter

import numpy as np

from stridefuzz.backends.user_code import users_error
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.knobs import Knobs


class UserFunction:
    def __init__(self, function: Callable[..., object], role: str) -> None:
        if not callable(function):
            raise BadInput(f"{role} must be a function, not {function!r}")
        self.function, self._role = function, role
        self.name = getattr(function, "__name__", "kernel")
        try:
            self._signature = inspect.signature(function)
        except ValueError:
            # A binding may not say what it takes.
            self._signature = inspect.Signature([Parameter("arguments", Parameter.VAR_POSITIONAL)])
        self._bindings: dict[tuple, tuple[list[str], list[str]]] = {}
        #: Gives those of the kernel's parameters, for the arguments that the function has no names for.
        self.kernels_names: Callable[[], Sequence[str]] = tuple
        self._rebound = _rebound_parameters(function)

    def __call__(self, arguments: list[object], defines: Knobs) -> object:
        """Passes as keywords those defines that the function has parameters for."""
        _, keywords = self._bindings.get((len(arguments), *defines)) or self._bind(len(arguments), defines)
        if not keywords:
            return self.function(*arguments)
        return self.function(*arguments, **{name: defines[name] for name in keywords})

    def call_as_reference(self, arguments: list[object], defines: Knobs) -> object:
        for position, name in self._rebound:
            view = arguments[position] if position < len(arguments) else None
            if isinstance(view, np.ndarray) and view.flags.writeable:
                raise BadInput(f"in {self.name}, `{name} = ...` writes nothing to {name}; use `{name}[...] = ...`")
        try:
            return self(arguments, defines)
        except (Exception, SystemExit) as error:
            raise users_error(f"{self._role} {self.name} raised", error) from None

    def argument_names(self, count: int, defines: Knobs) -> list[str]:
        return self._bind(count, defines)[0]

    def keyword_names(self, count: int, defines: Knobs) -> list[str]:
        return self._bind(count, defines)[1]

    def _bind(self, count: int, defines: Knobs) -> tuple[list[str], list[str]]:
        """The names of `count` arguments, and of the defines that are passed."""
        if (count, *defines) not in self._bindings:
            parameters = self._signature.parameters
            named = [name for name, each in parameters.items() if each.kind <= each.POSITIONAL_OR_KEYWORD][:count]
            takes_all = any(each.kind == each.VAR_KEYWORD for each in parameters.values())
            keywords = [name for name in defines if name not in named and (takes_all or name in parameters)]
            try:
                self._signature.bind(*range(count), **dict.fromkeys(keywords))
            except TypeError as error:
                raise BadInput(
                    f"wrong number of arguments: the draw function gives {count}, "
                    f"but {self._role} is {self.name}{self._signature}: {error}"
                ) from None
            kernels = self.kernels_names() if len(named) < count else ()
            for at in range(len(named), count):
                named.append(kernels[at] if at < len(kernels) and kernels[at] not in named else f"argument{at}")
            self._bindings[count, *defines] = named, keywords
        return self._bindings[count, *defines]


def _rebound_parameters(function: object) -> list[tuple[int, str]]:
    """Those that are assigned to and never read. A reference that does so would have a right kernel blamed."""
    if not inspect.isfunction(function):
        return []
    code = function.__code__
    stored, used = set(), set(code.co_cellvars)
    for each in dis.get_instructions(code):
        if each.opname == "STORE_FAST":
            stored.add(each.argval)
        elif "_FAST" in each.opname:
            # From Python 3.13 on, one instruction may have two variables.
            used.update(each.argval if isinstance(each.argval, tuple) else [each.argval])
    parameters = enumerate(code.co_varnames[: code.co_argcount])
    return [(at, name) for at, name in parameters if name in stored - used and not name.startswith("_")]
