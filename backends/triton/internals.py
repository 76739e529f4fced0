"""Every private name of Triton's that we use. They are why pyproject.toml bounds its release from above."""

from types import SimpleNamespace
from typing import Any

import triton.language as tl
from triton._C.libtriton import get_cache_invalidating_env_vars
from triton._C.libtriton import ir as ir
from triton.backends.driver import decompose_descriptor
from triton.runtime import interpreter

PatchScope = interpreter._LangPatchScope
as_interpreted = interpreter._implicit_cvt
numpy_type = interpreter._get_np_dtype
#: The parameters that a tensor descriptor becomes on a card without tensor maps.
descriptor_as_words = decompose_descriptor
#: The environment variables that change what is compiled.
environment = get_cache_invalidating_env_vars
#: What code needs in its scope once Triton's own transformer has rewritten it.
REWRITTEN_SCOPE = {
    "interpreter_semantic": interpreter.interpreter_semantic,
    "_InterpreterComparison": interpreter._InterpreterComparison,
}


def pack_arguments(kernel: Any, backend: Any, values: dict[str, Any], bound: tuple) -> tuple:
    """The options of a launch, and then what `ASTSource` takes after the kernel."""
    return kernel._pack_args(backend, values, *bound)


def interpreter_patches(library: Any) -> dict[tuple[Any, str], Any]:
    """What the interpreter would put in `triton.language` and in a library of builtins, by owner and name."""
    scope = interpreter._patch_lang(SimpleNamespace(__globals__={"tl": tl, "core": tl.core}))
    interpreter._patch_builtin(library, None, scope)
    patches = {(owner, name): vars(owner)[name] for owner, name, _ in scope._changes}
    scope.restore()
    return patches
