"""`sf.check`: a short campaign from inside an ordinary test."""

import os
import pickle
import secrets
import sys
import tempfile
from contextlib import suppress
from math import inf
from pathlib import Path
from time import monotonic

import cloudpickle

from stridefuzz.api.kernel import Kernel
from stridefuzz.campaign.lanes import Bounds, Campaign
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.targets.names import TargetSpec
from stridefuzz.worker.client import Launch

_DEFAULT_CASES = 10_000


def check(
    kernel: Kernel,
    *,
    cases: int | None = None,
    seconds: float | None = None,
    seed: int | None = None,
    timeout: float | None = None,
    out: str | os.PathLike[str] | None = None,
) -> int:
    """Fuzzes `kernel` in a worker process, and returns the number of cases that passed.

    Raises `AssertionError` with the report of each shrunk finding, and keeps their folders under `out` if that
    is given. Without `cases` or `seconds`, it runs 10,000 cases.
    """
    __tracebackhide__ = True
    if not isinstance(kernel, Kernel):
        raise BadInput(f"sf.check takes a function that is decorated with @sf.kernel, not {kernel!r}")
    if (cases is not None and cases < 1) or (seconds is not None and seconds <= 0):
        raise BadInput("cases and seconds must be above zero")
    seed = secrets.randbits(32) if seed is None else seed
    deadline = monotonic() + seconds if seconds else inf
    bounds = Bounds(seed, 1, deadline, cases or (sys.maxsize if seconds else _DEFAULT_CASES))
    with tempfile.TemporaryDirectory() as temporary:
        tally = Campaign(Launch(_spec(kernel), timeout=timeout), bounds, Path(out or temporary), lambda _: None).run()
    if tally.findings:
        reports = "\n".join(finding.report() for finding in tally.findings)
        keep = "" if out else " To keep the reproducer's files, give it a folder as out=."
        raise AssertionError(f"{reports}\nTo run the same cases again, call sf.check with seed={seed}.{keep}")
    for error in tally.all_errors:
        raise error
    return tally.cases - tally.refusals.total()


def _spec(kernel: Kernel) -> TargetSpec:
    """Sends the kernel itself, since one that is made inside a test cannot be found by name."""
    modules = [module for module in list(sys.modules.values()) if _is_from(module, kernel.file)]
    names = [name for module in modules for name, value in vars(module).items() if value is kernel]
    name, pickled = next(iter(names), kernel.reference.name), b""
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        pickled = cloudpickle.dumps(kernel)
    except (pickle.PicklingError, TypeError, ValueError) as error:
        if not names:
            raise BadInput(f"{name} cannot be sent to a worker ({error}); define it at the top of its file") from None
    finally:
        for module in modules:
            with suppress(ValueError):
                cloudpickle.unregister_pickle_by_value(module)
    return TargetSpec(name, str(kernel.file), None, pickled, tuple(str(Path(path).absolute()) for path in sys.path))


def _is_from(module: object, file: Path) -> bool:
    source = getattr(module, "__dict__", {}).get("__file__")
    return isinstance(source, str) and source.endswith(file.name) and Path(source).resolve() == file
