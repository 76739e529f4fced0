"""Makes a target of a user's own reshard planner."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from inspect import isgeneratorfunction
from traceback import format_exception_only
from typing import Any

from stridefuzz.backends.reproducer.loading import loading_of
from stridefuzz.backends.source_lines import source_line, users_frame
from stridefuzz.backends.tensix.backend import PlannerDeclined, PlannerFailed, TensixBackend
from stridefuzz.backends.tensix.job import Job
from stridefuzz.backends.tensix.noc import Noc
from stridefuzz.backends.tensix.planner import Planner
from stridefuzz.generators.reshard.generator import ReshardDomain, TensixGenerator
from stridefuzz.oracles.case import dtypes as element_types
from stridefuzz.oracles.case.errors import BadInput, unknown
from stridefuzz.targets.builtin.tensix import TARGET
from stridefuzz.targets.target import Target

_ALL = ReshardDomain()
_WHOLE_BYTES = tuple(name for name, dtype in element_types.COMMON_DTYPES.items() if dtype.bits >= 8)


def Tensix(
    planner: Planner,
    *,
    chips: Sequence[str] = _ALL.chips,
    dtypes: Sequence[Any] = _ALL.dtypes,
    spaces: Sequence[str] = _ALL.spaces,
    layouts: Sequence[str] = _ALL.layouts,
    placements: Sequence[str] = _ALL.placements,
    steps: Sequence[str] = _ALL.steps,
) -> Target:
    """A target that runs `planner(job, noc)` for each step on the `tensix` model. It also works as a decorator.

    The keywords narrow what is drawn. A planner may also decline any job by raising `NotImplementedError`.
    """
    if not callable(planner) or isgeneratorfunction(planner):
        raise BadInput("a planner is a plain function of (job, noc), which calls noc.send for each transfer")
    domain = ReshardDomain(
        _among("chip", chips, _ALL.chips),
        _among("dtype", [element_types.dtype(spec).name for spec in _listed(dtypes)], _WHOLE_BYTES),
        _among("space", spaces, _ALL.spaces),
        _among("layout", layouts, _ALL.layouts),
        _among("placement", placements, _ALL.placements),
        _among("step", steps, _ALL.steps),
        may_refuse=True,
    )
    return replace(
        TARGET,
        description=f"Reshards planned by {getattr(planner, '__name__', planner)}, on a model of Tenstorrent's chips",
        generator=TensixGenerator(domain),
        backend=partial(TensixBackend, planner=partial(_guarded, planner), loading=partial(loading_of, planner)),
        timeout=5.0,
    )


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def _among(what: str, given: Sequence[str], known: tuple[str, ...]) -> tuple[Any, ...]:
    names = [str(name).lower() for name in _listed(given)]
    if not names:
        raise BadInput(f"at least one {what} is needed")
    for name in names:
        if name not in known:
            raise unknown(what, name, known)
    return tuple(name for name in known if name in names)


def _guarded(planner: Planner, job: Job, noc: Noc) -> None:
    """The planner is the code under test, so an exception in it is a finding."""
    try:
        planner(job, noc)
    except NotImplementedError as error:
        raise PlannerDeclined(str(error) or "the planner raised NotImplementedError") from None
    except (Exception, SystemExit) as error:
        frame, what = users_frame(error), "".join(format_exception_only(error)).strip()
        raise PlannerFailed(f"the planner raised {what}", source_line(*frame) if frame else "") from None
