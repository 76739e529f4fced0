"""`sf.kernel` and `sf.kernels`: join a kernel, a draw function and a reference into a target."""

import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, overload

from stridefuzz.api.runner import Runner
from stridefuzz.backends.base import Backend
from stridefuzz.draw.generator import Depth
from stridefuzz.generators.call.depth import depth_of
from stridefuzz.generators.call.draw import KernelDraw
from stridefuzz.generators.call.function import UserFunction
from stridefuzz.generators.call.generator import CallGenerator, DrawFunction
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.tolerances import Tolerances, tolerances_of
from stridefuzz.targets.reference import RunnerMeaning
from stridefuzz.targets.target import Target, Targets

Reference = Runner | Callable[..., object]


@dataclass(frozen=True, kw_only=True)
class Kernel(Target):
    """A user's kernel as a target. Calling it calls the reference, if that is a Python function."""

    runner: Runner
    reference: UserFunction
    file: Path

    def __call__(self, *arguments: object, **keywords: object) -> object:
        return self.reference.function(*arguments, **keywords)


@overload
def kernel(runner: Runner, draw: DrawFunction, *, tolerance: Any = None) -> Callable[[Reference], Kernel]: ...
@overload
def kernel(runner: Runner, draw: DrawFunction, *, reference: Reference, tolerance: Any = None) -> Kernel: ...
def kernel(runner: Runner, draw: DrawFunction, *, reference: Reference | None = None, tolerance: Any = None) -> Any:
    """Decorates the reference of a kernel, which gets the kernel's arguments with numpy views for pointers.

    `runner` says how to run the kernel, such as `sf.C(...)`. `draw` takes an `sf.Draw` and returns the arguments.
    With `reference`, which is such a function or another runner, it gives the target at once.
    `tolerance` is for all floats that have none of their own: "torch", `dict(atol=, rtol=, ulps=)`, or either by dtype.
    """
    if not isinstance(runner, Runner) or not callable(draw):
        raise BadInput("write @sf.kernel(runner, draw), with a runner such as sf.C(...) and then a draw function")
    join = partial(_join, _callers_file(), tolerances_of(tolerance), runner, draw)
    return join if reference is None else join(reference)


def kernels(
    table: Iterable[Sequence[Any]] | Mapping[str, Sequence[Any]],
    draw: DrawFunction | None = None,
    *,
    tolerance: Any = None,
) -> Targets:
    """A target for each row: (runner, reference), or (runner, reference, draw) with a draw function of its own.

    Each is named by its key in a dictionary, or else by the function that its runner calls.
    """
    file, targets = _callers_file(), Targets()
    for key, row in table.items() if isinstance(table, Mapping) else ((None, row) for row in table):
        runner, reference, its_draw = (
            (*row, draw)[:3] if isinstance(row, Sequence) and len(row) in (2, 3) else [None] * 3
        )
        if not isinstance(runner, Runner) or not callable(its_draw):
            raise BadInput(
                f"row {len(targets) + 1} of sf.kernels must be (runner, reference), with a draw function "
                "as its third item or after the table"
            )
        name = runner.name if key is None else key
        if not (isinstance(name, str) and name.isidentifier()) or name in targets:
            raise BadInput(f"sf.kernels cannot name a target {name!r}; give the table as a dictionary, by name")
        targets[name] = _join(file, tolerances_of(tolerance), runner, its_draw, reference, name)
    return targets


def _callers_file() -> Path:
    return Path(sys._getframe(2).f_code.co_filename).resolve()


def _join(
    file: Path, tolerances: Tolerances, runner: Runner, draw: DrawFunction, reference: Any, name: str = ""
) -> Kernel:
    if isinstance(reference, Kernel):
        reference = reference.reference.function
    reference = runner.reference_from(reference)
    if isinstance(reference, Runner):
        function, runners = UserFunction(reference.stand_in(), "the reference"), [runner, reference]
        name = name or runner.name
    else:
        function, runners = UserFunction(reference, "the reference"), [runner]
    function.name = name or function.name
    own, *others = runners = [each.beside(function, file.parent) for each in runners]

    def depth(samples: list[Case[Call]]) -> Depth:
        return depth_of(samples, own.placements, meaning.expect, repeats=own.repeats, is_native=is_native)

    is_native = bool(others) and others[0].repeats
    generator = CallGenerator(
        draw,
        function,
        partial(_draw_for, runners),
        own.placements,
        own.specialised_to,
        lambda: all(each.places_sparse() for each in runners),
        tolerances,
        depth,
    )
    backend, *of_others = [partial(_backend, each, file.parent, generator) for each in runners]
    meaning = RunnerMeaning(*of_others) if others else own.meaning(tolerances)
    return Kernel(
        description=", against ".join(
            [own.description, *(re.sub("^The ", "the ", each.description) for each in others)]
        ),
        family=Call,
        generator=generator,
        meaning=meaning,
        backend=backend,
        blind_to=own.blind_to,
        extra=next((each.extra for each in runners if each.extra), ""),
        modules=tuple(module for each in runners for module in each.modules),
        exclusive=any(each.exclusive for each in runners),
        timeout=max(each.timeout for each in runners),
        build_timeout=max(each.build_timeout for each in runners),
        runner=own,
        reference=function,
        file=file,
    )


def _draw_for(runners: Sequence[Runner], draw: KernelDraw) -> None:
    for runner in runners:
        runner.draw(draw)


def _backend(runner: Runner, home: Path, generator: CallGenerator, fault: str | None = None) -> Backend:
    return runner.backend(home, lambda: generator.samples)
