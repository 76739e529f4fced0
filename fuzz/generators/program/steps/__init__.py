"""Draws one step of each kind on a given operand. Each module here registers its steps with `base.draws`."""

from importlib import import_module
from pkgutil import iter_modules
from typing import get_args

from stridefuzz.generators.program.steps.base import DRAWERS
from stridefuzz.oracles.case.program.steps import AnyStep

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")

KINDS = [DRAWERS[kind] for kind in get_args(AnyStep) if kind in DRAWERS]
