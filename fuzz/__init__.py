"""A differential fuzzer for data movement on accelerators."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stridefuzz import strategies as strategies
    from stridefuzz.backends.aie.split import L2Buffer as L2Buffer
    from stridefuzz.backends.aie.split import Piece as Piece
    from stridefuzz.kernels.aie import AIE as AIE
    from stridefuzz.kernels.c import C as C
    from stridefuzz.kernels.check import check as check
    from stridefuzz.kernels.command import Command as Command
    from stridefuzz.kernels.draw import Draw as Draw
    from stridefuzz.kernels.kernel import kernel as kernel
    from stridefuzz.kernels.python import Python as Python
    from stridefuzz.kernels.triton import Triton as Triton
    from stridefuzz.oracles.call import unspecified as unspecified
    from stridefuzz.planners import Tensix as Tensix
    from stridefuzz.targets.aie import aie_target as aie_target

# Imported on first use: pytest loads this package, for its plugin, in every project that has it installed.
_EXPORTS = {
    "AIE": "kernels.aie",
    "C": "kernels.c",
    "Command": "kernels.command",
    "Draw": "kernels.draw",
    "L2Buffer": "backends.aie.split",
    "Piece": "backends.aie.split",
    "Python": "kernels.python",
    "Tensix": "planners",
    "Triton": "kernels.triton",
    "check": "kernels.check",
    "aie_target": "targets.aie",
    "kernel": "kernels.kernel",
    "unspecified": "oracles.call",
}
__all__ = ["strategies", *_EXPORTS]


def __getattr__(name: str) -> Any:
    if name == "strategies":
        return importlib.import_module("stridefuzz.strategies")
    if name not in _EXPORTS:
        raise AttributeError(f"module 'stridefuzz' has no attribute {name!r}")
    return getattr(importlib.import_module(f"stridefuzz.{_EXPORTS[name]}"), name)


def __dir__() -> list[str]:
    return __all__
