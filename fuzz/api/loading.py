"""How a standalone reproducer gets hold of a user's Python function."""

import sys
from pathlib import Path

from stridefuzz.api.kernel import Kernel
from stridefuzz.api.runner import Runner
from stridefuzz.backends.reproducer.loading import Loading, by_definition, by_import, load_from_file


def loading_of(function: object, runner: Runner) -> Loading | None:
    """There is none for a function that exists only while a test runs."""
    return by_import(function) or _by_kernel(runner) or by_definition(function)


def _by_kernel(runner: Runner) -> Loading | None:
    """For anything, such as a lambda or a bound method, whose kernel is a variable of a loaded file."""
    for module in list(sys.modules.values()):
        variables = getattr(module, "__dict__", {})
        for name, value in list(variables.items()):
            if type(value) is Kernel and value.runner is runner and variables.get("__file__"):
                return load_from_file(Path(variables["__file__"]), name)
    return None
