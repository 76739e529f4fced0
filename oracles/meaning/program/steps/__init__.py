"""What each step of a program computes. Each module here registers its steps with the functions of `base`."""

from importlib import import_module
from pkgutil import iter_modules

from stridefuzz.oracles.meaning.program.steps.base import carry as carry
from stridefuzz.oracles.meaning.program.steps.base import compute as compute
from stridefuzz.oracles.meaning.program.steps.base import leeway as leeway

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
