"""Stands in for external functions that have no source. What they would have written is unknown, and never judged."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from stridefuzz.backends.aie.design import Design
from stridefuzz.backends.aie.problems import Problem
from stridefuzz.backends.aie.simulator.cores import CoreAgent, Kernel
from stridefuzz.backends.aie.simulator.host import Simulation
from stridefuzz.backends.aie.simulator.refs import Ref
from stridefuzz.oracles.case.errors import Untested

# More than any function of a design returns.
_MOST_RESULTS = 16
_OTHER_FILL = 0x3D


def run_with_stubs(
    run: Callable[[Mapping[str, Kernel]], Simulation], design: Design, kernels: Mapping[str, Kernel], *, compares: bool
) -> Simulation:
    """Stubs write zeros. Where a verdict or, with `compares`, an output may rest on that, another value is tried."""
    names = [name for name in design.called if name not in kernels]
    result = run({**dict.fromkeys(names, partial(_stub, 0)), **kernels})
    if not names:
        return result
    design.note(f"stubs stand in for @{', @'.join(names)}; what these read and write is not checked", 0)
    if any(phase.cascades for phase in design.phases):
        if kernels and result.problems:
            text = (
                f"a stub sends nothing on a cascade, so there is no verdict. If none should: {result.problems[0].text}"
            )
            raise Untested(f"{design.source}: {text}")
        for problem in [problem for problem in result.problems if problem.is_about_order]:
            design.note(f"unless a stub's cascade orders it, {problem.text}", problem.line)
            result.problems.remove(problem)
    if line := max(phase.steered_at for phase in design.phases):
        cause = f"{design.source}:{line}: a branch or an address may depend on what a stub would have written"
        if result.problems:
            raise Untested(f"{cause}, so there is no verdict. With zeros for that: {result.problems[0].text}")
        design.note(f"{cause}; the run shows the way that zeros take", 0)
    elif compares or (result.problems and kernels):
        other = run({**dict.fromkeys(names, partial(_stub, _OTHER_FILL)), **kernels})
        places = set(map(_place, other.problems))
        result.problems = [problem for problem in result.problems if _place(problem) in places]
        _note_unknown_bytes(design, result, other)
    return result


def _stub(fill: int, core: CoreAgent, arguments: list[Any], line: int) -> Sequence[Any]:
    for place in (argument.place for argument in arguments if isinstance(argument, Ref)):
        place.data[place.start : place.start + place.size] = bytes([fill]) * place.size
        core.memories.take_as_written(place)
    return [fill] * _MOST_RESULTS


def _place(problem: Problem) -> tuple[object, ...]:
    return problem.kind, problem.line, problem.site or problem.where


def _note_unknown_bytes(design: Design, one: Simulation, other: Simulation) -> None:
    for buffer in design.arguments:
        contents = [np.frombuffer(run.memories.places[buffer].content, np.uint8) for run in (one, other)]
        if unknown := np.count_nonzero(contents[0] != contents[1]):
            design.note(f"at least {unknown} bytes of {buffer.name} follow from a stub, and mean nothing", 0)
