"""Switches `triton.language` over to the interpreter, for kernels that were decorated without TRITON_INTERPRET."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from types import MethodType, SimpleNamespace
from typing import Any

import triton.language as tl
from triton.language.extra import libdevice
from triton.language.extra.cuda import libdevice as cuda_libdevice
from triton.runtime import interpreter
from triton.runtime.jit import JITFunction

from stridefuzz.backends.triton.rewrite import counted_range, rewrite

#: An object, the name of one of its attributes, and the value to give that.
Patch = tuple[Any, str, Any]


class Language:
    """Triton works out its patches anew at each launch and each call, which takes longer than most kernels."""

    def __init__(self, builder: Any, repairs: Sequence[Patch]) -> None:
        self.rewritten: Callable[[Any], Callable[..., Any]] = cache(lambda function: rewrite(function, self._by_id))
        self._patches = [*_stock_patches(), *self._own_patches(builder), *repairs]
        self._by_id = {id(getattr(owner, name)): new for owner, name, new in self._patches if owner in _MODULES}

    @contextmanager
    def interpreted(self) -> Iterator[None]:
        scope = interpreter._LangPatchScope()
        try:
            for patch in self._patches:
                scope.set_attr(*patch)
            yield
        finally:
            scope.restore()

    def _own_patches(self, builder: Any) -> list[Patch]:
        def call(kernel: Any, *arguments: Any, **keywords: Any) -> Any:
            return self.rewritten(kernel.fn)(*arguments, **keywords)

        def as_method(kernel: Any, instance: Any, owner: Any = None) -> Any:
            return kernel if instance is None else MethodType(kernel, instance)

        # Looking up a numpy type builds a table of all of them.
        numpy_type = interpreter._get_np_dtype
        types = {
            id(dtype): numpy_type(dtype) for dtype in vars(tl).values() if type(dtype) is tl.dtype and dtype != tl.void
        }
        return [
            (interpreter.interpreter_semantic, "builder", builder),
            (interpreter, "_get_np_dtype", lambda dtype: types[id(dtype)] if id(dtype) in types else numpy_type(dtype)),
            (JITFunction, "__call__", call),
            (JITFunction, "__get__", as_method),
            (interpreter.InterpretedFunction, "__call__", call),
            (tl, "range", counted_range),
        ]


_MODULES = (tl, tl.core, tl.math, libdevice, cuda_libdevice)


def _stock_patches() -> list[Patch]:
    scope = interpreter._patch_lang(SimpleNamespace(__globals__={"tl": tl, "core": tl.core}))
    interpreter._patch_builtin(cuda_libdevice, None, scope)
    patches = {(owner, name): vars(owner)[name] for owner, name, _ in scope._changes}
    scope.restore()
    # The portable libdevice is only names, which the compiler looks up in the vendor's.
    portable = {(libdevice, name): new for (owner, name), new in patches.items() if owner is cuda_libdevice}
    return [(*place, new) for place, new in (patches | portable).items() if place not in portable or hasattr(*place)]
