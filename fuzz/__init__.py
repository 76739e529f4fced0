"""A differential fuzzer for data movement on accelerators."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stridefuzz.api import strategies as strategies
    from stridefuzz.api.check import check as check
    from stridefuzz.api.kernel import kernel as kernel
    from stridefuzz.api.kernel import kernels as kernels
    from stridefuzz.api.planners import Tensix as Tensix
    from stridefuzz.api.runners.aie import AIE as AIE
    from stridefuzz.api.runners.c import C as C
    from stridefuzz.api.runners.command import Command as Command
    from stridefuzz.api.runners.cuda import CUDA as CUDA
    from stridefuzz.api.runners.iree import IREE as IREE
    from stridefuzz.api.runners.python import Python as Python
    from stridefuzz.api.runners.torch import Torch as Torch
    from stridefuzz.api.runners.triton import Triton as Triton
    from stridefuzz.backends.aie.split import L2Buffer as L2Buffer
    from stridefuzz.backends.aie.split import Piece as Piece
    from stridefuzz.generators.call.draw import Draw as Draw
    from stridefuzz.oracles.meaning.call_masks import unspecified as unspecified
    from stridefuzz.targets.builtin.aie import aie_target as aie_target

# Imported on first use: pytest loads this package, for its plugin, in every project that has it installed.
_EXPORTS = {
    "AIE": "api.runners.aie",
    "C": "api.runners.c",
    "CUDA": "api.runners.cuda",
    "Command": "api.runners.command",
    "Draw": "generators.call.draw",
    "IREE": "api.runners.iree",
    "L2Buffer": "backends.aie.split",
    "Piece": "backends.aie.split",
    "Python": "api.runners.python",
    "Tensix": "api.planners",
    "Torch": "api.runners.torch",
    "Triton": "api.runners.triton",
    "check": "api.check",
    "aie_target": "targets.builtin.aie",
    "kernel": "api.kernel",
    "kernels": "api.kernel",
    "unspecified": "oracles.meaning.call_masks",
}
__all__ = ["strategies", *_EXPORTS]


def __getattr__(name: str) -> Any:
    if name == "strategies":
        return importlib.import_module("stridefuzz.api.strategies")
    if name not in _EXPORTS:
        raise AttributeError(f"module 'stridefuzz' has no attribute {name!r}")
    return getattr(importlib.import_module(f"stridefuzz.{_EXPORTS[name]}"), name)


def __dir__() -> list[str]:
    return __all__
