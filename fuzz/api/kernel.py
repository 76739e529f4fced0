"""`sf.kernel`: joins a kernel, a draw function and a reference into a target."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from stridefuzz.api.runner import Runner
from stridefuzz.backends.base import Backend
from stridefuzz.generators.call.function import UserFunction
from stridefuzz.generators.call.generator import CallGenerator, DrawFunction
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.meaning.call import CallMeaning
from stridefuzz.targets.target import Target


@dataclass(frozen=True, kw_only=True)
class Kernel(Target):
    """A user's kernel as a target. Calling it calls the reference."""

    runner: Runner
    reference: UserFunction
    file: Path

    def __call__(self, *arguments: object, **keywords: object) -> object:
        return self.reference.function(*arguments, **keywords)


def kernel(runner: Runner, draw: DrawFunction) -> Callable[[Callable[..., object]], Kernel]:
    """Decorates the reference of a kernel, which gets the kernel's arguments with numpy views for pointers.

    `runner` says how to run the kernel, such as `sf.C(...)`. `draw` takes an `sf.Draw` and returns the arguments.
    """
    if not isinstance(runner, Runner) or not callable(draw):
        raise BadInput("write @sf.kernel(runner, draw), with a runner such as sf.C(...) and then a draw function")
    file = Path(sys._getframe(1).f_code.co_filename).resolve()

    def decorate(function: Callable[..., object]) -> Kernel:
        reference = UserFunction(
            function.reference.function if isinstance(function, Kernel) else function, "the reference"
        )
        own = runner.beside(reference)
        generator = CallGenerator(draw, reference, runner.draw, runner.placements, runner.specialised_to)
        return Kernel(
            description=runner.description,
            family=Call,
            generator=generator,
            meaning=CallMeaning(reference.call_as_reference),
            backend=partial(_backend, own, file.parent, generator),
            blind_to=runner.blind_to,
            extra=runner.extra,
            modules=runner.modules,
            exclusive=runner.exclusive,
            timeout=runner.timeout,
            build_timeout=runner.build_timeout,
            runner=own,
            reference=reference,
            file=file,
        )

    return decorate


def _backend(runner: Runner, home: Path, generator: CallGenerator, fault: str | None) -> Backend:
    return runner.backend(home, lambda: generator.samples)
