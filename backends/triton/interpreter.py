"""Runs launches on Triton's interpreter, in guarded memory."""

import traceback
import warnings
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import triton
import triton.language as tl
from triton.runtime import interpreter

from stridefuzz.backends.gpu.tensor import PlacedBuffers
from stridefuzz.backends.memory.host import GuardedMemory
from stridefuzz.backends.memory.permissions import Permission
from stridefuzz.backends.own_errors import began_in_our_code
from stridefuzz.backends.source_lines import source_line
from stridefuzz.backends.triton import front_end, hints, internals, repairs
from stridefuzz.backends.triton.accesses import CheckingBuilder, Spans, Stop, Watch
from stridefuzz.backends.triton.device import Device
from stridefuzz.backends.triton.language import Language, Patch
from stridefuzz.backends.triton.launch import DoesNotCompile, TritonLaunch
from stridefuzz.backends.triton.rewrite import KERNEL_MARK
from stridefuzz.oracles.case import data
from stridefuzz.oracles.case.errors import Untested
from stridefuzz.oracles.case.exchange import Incident, Kind, Outcome, Refusal, Setup
from stridefuzz.oracles.case.model import Case

_TALLEST_GRID = 65535


class Interpreter(Device):
    """With Triton's own arithmetic, for kernels that test the interpreter."""

    device, name = "interpreter", "Triton's interpreter"
    remark = "Ran on Triton's interpreter, on the CPU, and not on a GPU: generated code was not tested."
    _builder_type: Any = CheckingBuilder
    _repairs: Sequence[Patch] = ()

    def __init__(self) -> None:
        self._builder = self._builder_type()
        self._language = Language(self._builder, self._repairs)
        self._front_end = front_end.FrontEnd()

    def place(self, case: Case, setup: Setup) -> GuardedMemory:
        self._builder.poison = data.poison(case.seed, len(case.buffers), 8, setup.poison)
        return GuardedMemory(case, setup)

    def compile(self, launch: TritonLaunch) -> None:
        """The interpreter runs the source."""

    def run(
        self, launch: TritonLaunch, memory: PlacedBuffers, permissions: Sequence[Permission], others: Spans = ()
    ) -> Outcome:
        assert isinstance(memory, GuardedMemory)
        watch = self._builder.watch = Watch(memory, permissions, others)
        incidents = []
        self.compile(launch)
        if max(launch.grid[1:], default=0) > _TALLEST_GRID:
            return Outcome.of(
                Refusal(f"a card refuses a grid of {launch.grid}: its last two sizes are at most {_TALLEST_GRID}")
            )
        try:
            self._interpret(launch)
        except Stop as stop:
            incidents.append(stop.incident)
        except Exception as error:
            incidents.append(self._incident(launch, error))
        outcome = Outcome(memory.regions(), [*watch.strays.values(), *map(hints.as_promise, incidents)])
        outcome.find_unwritten_read = lambda: ("", "")
        # A broken promise has ended the launch, and left the outputs unfinished.
        return Outcome([], outcome.events) if incidents and not outcome.stopped else outcome

    def _interpret(self, launch: TritonLaunch) -> None:
        (_, kinds, values), grid = front_end.specialise(launch), (*launch.grid, 1, 1)[:3]
        self._builder.set_grid_dim(*grid)
        with self._language.interpreted(), np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            function = self._language.rewritten(launch.kernel.fn)
            arguments = {
                parameter.name: value if parameter.is_constexpr else _as_tensor(kind, value)
                for parameter, kind, value in zip(launch.kernel.params, kinds, values, strict=True)
            }
            for program in product(*map(range, grid)):
                self._builder.set_grid_idx(*program)
                function(**arguments)

    def _incident(self, launch: TritonLaunch, error: Exception) -> Incident:
        if began_in_our_code(error):
            raise error
        self._front_end.require_valid(launch)
        return Incident(Kind.CRASH, f"the interpreter raised {type(error).__name__}: {error}", where=_line_of(error))


class RepairedInterpreter(Interpreter):
    """With a GPU's arithmetic, for users' kernels, which must not be blamed for the interpreter's faults."""

    _builder_type, _repairs = repairs.RepairedBuilder, repairs.PATCHES

    def compile(self, launch: TritonLaunch) -> None:
        if failure := self._front_end.failure(launch):
            raise failure.with_traceback(None)

    def _incident(self, launch: TritonLaunch, error: Exception) -> Incident:
        failure = f"{type(error).__name__}: {error}\n  {_line_of(error)}"
        if triton.knobs.runtime.interpret and not isinstance(error, NotImplementedError):
            raise DoesNotCompile(failure) from error
        raise Untested(f"the kernel needs a GPU, since Triton's interpreter cannot run it: {failure}")


def _as_tensor(kind: Any, value: Any) -> Any:
    """The interpreter by itself leaves floats as Python's, and ignores annotated types."""
    if isinstance(value, int | float) and kind != "constexpr":
        return interpreter.interpreter_semantic.scalar_constant(value, tl.str_to_ty(kind, None))
    return internals.as_interpreted(value)


def _line_of(error: Exception) -> str:
    lines = [
        (f.f_code.co_filename, n) for f, n in traceback.walk_tb(error.__traceback__) if f.f_globals.get(KERNEL_MARK)
    ]
    return source_line(*lines[-1]) if lines else ""
