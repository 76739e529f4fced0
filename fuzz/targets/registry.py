"""Finds targets by name: built in, installed through an entry point, or defined in a user's file."""

import ast
import importlib
import importlib.util
import json
import os
import pickle
import pkgutil
import shlex
import sys
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from importlib.metadata import distribution, entry_points
from pathlib import Path

from stridefuzz.backends.user_code import blame_user
from stridefuzz.oracles.case.errors import BadInput, Untested, unknown
from stridefuzz.targets import builtin
from stridefuzz.targets.extras import pip_command, require_supported
from stridefuzz.targets.names import TargetSpec
from stridefuzz.targets.target import Target, Targets

#: The modules of `builtin`, each of which defines `TARGET`.
BUILT_IN = [module.name for module in pkgutil.iter_modules(builtin.__path__)]
ENTRY_POINTS = "stridefuzz.targets"


def backend_names() -> list[str]:
    return list(dict.fromkeys([*BUILT_IN, *sorted(entry_points(group=ENTRY_POINTS).names)]))


def load(spec: TargetSpec) -> dict[str, Target]:
    """The targets that a spec stands for, by name. Only workers call this, since it runs the user's code."""
    if not spec.file:
        return {spec.name: load_backend(spec.name)}
    sys.path += [path for path in spec.import_paths if path not in sys.path]
    if spec.pickled:
        scope = _gpu_for_torch(spec.name, b"stridefuzz.api.runners.torch" in spec.pickled)
        with blame_user(f"{spec.name} cannot be loaded in a worker"), scope:
            return {spec.name: pickle.loads(spec.pickled)}
    targets = _loaded_once(Path(spec.file))
    if spec.name and spec.name not in targets:
        raise BadInput(f"{spec.file}: {unknown('kernel', spec.name, targets)}")
    return {spec.name: targets[spec.name]} if spec.name else targets


def load_backend(name: str) -> Target:
    if name in BUILT_IN:
        return importlib.import_module(f"stridefuzz.targets.builtin.{name}").TARGET
    for entry_point in entry_points(group=ENTRY_POINTS, name=name):
        return entry_point.load()
    raise unknown("target", name, backend_names())


def check_backend_name(typed: str) -> None:
    """What is not a backend is most often a slip in the name of a target file."""
    if typed.lower() in backend_names():
        return
    file, _, kernel = typed.rpartition(":")
    meant = f"{file}::{kernel}" if file.endswith(".py") else f"{typed}.py" if os.path.lexists(f"{typed}.py") else ""
    if meant:
        raise BadInput(f"unknown target {typed!r}; did you mean {meant!r}?")
    if typed.endswith(".mlir"):
        raise BadInput(
            f"{typed} is no target: a Python file must say what to draw for it. For IREE, write "
            f'@sf.kernel(sf.IREE("{typed}", "main"), draw) over a reference, as docs/programs.md shows, and run that '
            f"file. For an AI Engine design, use sf.AIE, or: stridefuzz simulate {shlex.quote(typed)}"
        )
    if os.path.lexists(typed):
        raise BadInput(f"{typed} is no target; give a backend, or a Python file that has a kernel under @sf.kernel")
    raise unknown("target", typed, backend_names())


def load_file(path: Path) -> dict[str, Target]:
    """The targets that a user's file holds, by the names of their variables."""
    # Like a script, the file can import its neighbours.
    sys.path.insert(0, str(path.parent))
    spec = importlib.util.spec_from_file_location(f"stridefuzz_target_{path.stem}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    scope = _gpu_for_torch(path.name, _names_torch(path, set()))
    with blame_user(f"{path} cannot be loaded"), scope:
        try:
            spec.loader.exec_module(module)
        except ModuleNotFoundError as error:
            for name in BUILT_IN:
                if error.name in (backend := load_backend(name)).modules:
                    require_installed(name, backend)
            raise
    targets: dict[str, Target] = {}
    for variable, value in vars(module).items():
        named = value if isinstance(value, Targets) else {variable: value} if isinstance(value, Target) else {}
        for name, target in named.items():
            if targets.setdefault(name, target) is not target:
                raise BadInput(f"{path} has two kernels named {name}; give sf.kernels a dictionary, by name")
    if not targets:
        raise BadInput(f"{path} defines no kernels; decorate a reference function with @sf.kernel(...)")
    return targets


def _names_torch(path: Path, seen: set[Path]) -> bool:
    """Whether a file names `sf.Torch`, or a neighbour that it imports does. One that is damaged fails as it loads."""
    seen.add(path)
    try:
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
    except (OSError, SyntaxError, ValueError):
        return False
    modules = {each.name for each in nodes if isinstance(each, ast.alias)}
    modules |= {each.module or "" for each in nodes if isinstance(each, ast.ImportFrom)}
    names = modules | {each.attr for each in nodes if isinstance(each, ast.Attribute)}
    if "Torch" in names and "stridefuzz" in modules:
        return True
    return any(_names_torch(file, seen) for file in {path.with_name(f"{each}.py") for each in modules} - seen)


def _gpu_for_torch(name: str, is_wanted: bool) -> AbstractContextManager:
    """A library asks for its GPU while it is imported, before any `sf.Torch` is made."""
    if not is_wanted:
        return nullcontext()
    if missing := [module for module in ("torch", "triton") if not importlib.util.find_spec(module)]:
        raise Untested(f"{name} needs {missing[0]}, which is not installed; run: {pip_command('torch')}")
    require_supported("torch")
    from stridefuzz.backends.torch.choice import torch_device

    return torch_device().with_a_gpu()


# One worker may go through all the kernels of a file.
_loaded_once = cache(load_file)


def is_installed(target: Target) -> bool:
    try:
        return all(importlib.util.find_spec(module) for module in target.modules)
    except ModuleNotFoundError:
        # Raised for a module whose package is missing.
        return False


def install_command(target: Target) -> str:
    if target.python is None or target.python == sys.version_info[:2]:
        return pip_command(target.extra)
    requirement = f"stridefuzz[{target.extra}]"
    # A new environment has no stridefuzz yet, and must get it from where this one did.
    origin = json.loads(distribution("stridefuzz").read_text("direct_url.json") or "{}")
    if origin:
        requirement += f" @ {'git+' * ('vcs_info' in origin)}{origin['url']}"
    release, folder = ".".join(map(str, target.python)), f".venv-{target.extra}"
    install = shlex.join([f"{folder}/bin/python", "-m", "pip", "install", requirement])
    return (
        f"python{release} -m venv {folder} && {install}  # it needs Python {release}; add --python {folder}/bin/python"
    )


def require_installed(name: str, target: Target) -> None:
    if not is_installed(target):
        raise Untested(f"{name} is not installed; run: {install_command(target)}")
    require_supported(target.extra)
