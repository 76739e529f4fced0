"""Imports FlyDSL, with every private name of its that we use. They are why pyproject.toml bounds its release."""

import os
import sys
from unittest.mock import MagicMock

ARCH = os.environ["FLYDSL_GPU_ARCH"] = "gfx942"

# FlyDSL imports torch, which takes seconds and gigabytes, for argument types that no kernel here has.
_torch = sys.modules.setdefault("torch", MagicMock())
try:
    import flydsl.expr as fx
    from flydsl._mlir import ir
    from flydsl._mlir.dialects import scf
    from flydsl._mlir.execution_engine import ExecutionEngine
    from flydsl._mlir.passmanager import PassManager
    from flydsl.compiler.backends.rocm import RocmBackend
    from flydsl.expr.meta import tracing_context
finally:
    if isinstance(_torch, MagicMock):
        del sys.modules["torch"]

__all__ = ["ARCH", "ExecutionEngine", "PassManager", "RocmBackend", "fx", "ir", "scf", "tracing_context"]
