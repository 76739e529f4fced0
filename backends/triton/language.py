"""Switches `triton.language` over to the interpreter, for kernels that were decorated without TRITON_INTERPRET."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from types import MethodType
from typing import Any

import triton.language as tl
from triton.language.extra import libdevice
from triton.language.extra.cuda import libdevice as cuda_libdevice
from triton.runtime import interpreter
from triton.runtime.jit import JITFunction

from stridefuzz.backends.triton import internals
from stridefuzz.backends.triton.rewrite import counted_range, rewrite

#: An object, the name of one of its attributes, and the value to give that.
Patch = tuple[Any, str, Any]
_MODULES = (tl, tl.core, tl.math, libdevice, cuda_libdevice)


class Language:
    """Triton works out its patches anew at each launch and each call, which takes longer than most kernels."""

    def __init__(self, builder: Any, repairs: Sequence[Patch]) -> None:
        self.rewritten: Callable[[Any], Callable[..., Any]] = cache(lambda function: rewrite(function, self._by_id))
        patches = [*_stock_patches(), *self._own_patches(builder), *repairs]
        self._other_patches = [patch for patch in patches if patch[0] not in _MODULES]
        # There are hundreds of these, so each module takes its own at once.
        self._module_patches = [
            (vars(module), {name: new for owner, name, new in patches if owner is module}) for module in _MODULES
        ]
        self._originals = [(names, {name: names[name] for name in news}) for names, news in self._module_patches]
        self._by_id = {id(getattr(owner, name)): new for owner, name, new in patches if owner in _MODULES}

    @contextmanager
    def interpreted(self) -> Iterator[None]:
        scope = internals.PatchScope()
        try:
            for names, news in self._module_patches:
                names.update(news)
            for patch in self._other_patches:
                scope.set_attr(*patch)
            yield
        finally:
            scope.restore()
            for names, originals in self._originals:
                names.update(originals)

    def _own_patches(self, builder: Any) -> list[Patch]:
        def call(kernel: Any, *arguments: Any, **keywords: Any) -> Any:
            return self.rewritten(kernel.fn)(*arguments, **keywords)

        def as_method(kernel: Any, instance: Any, owner: Any = None) -> Any:
            return kernel if instance is None else MethodType(kernel, instance)

        return [
            (interpreter.interpreter_semantic, "builder", builder),
            (JITFunction, "__call__", call),
            (JITFunction, "__get__", as_method),
            (interpreter.InterpretedFunction, "__call__", call),
            (tl, "range", counted_range),
        ]


def _stock_patches() -> list[Patch]:
    patches = internals.interpreter_patches(cuda_libdevice)
    # The portable libdevice is only names, which the compiler looks up in the vendor's.
    portable = {(libdevice, name): new for (owner, name), new in patches.items() if owner is cuda_libdevice}
    return [(*place, new) for place, new in (patches | portable).items() if place not in portable or hasattr(*place)]
