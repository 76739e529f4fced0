"""Compiles many programs in one module, and runs each at many shapes."""

from bisect import bisect_right
from collections.abc import Sequence
from importlib.metadata import version
from itertools import accumulate

from msgspec import Struct

from stridefuzz.backends.base import Backend
from stridefuzz.backends.program.iree.compiler import Compiler, Failure
from stridefuzz.backends.program.iree.emit import function_source
from stridefuzz.backends.program.iree.knobs import IreeKnobs
from stridefuzz.backends.program.iree.reproducer import reproducer
from stridefuzz.backends.program.iree.runtime import IMPORTS_MEMORY, Function, Runtime
from stridefuzz.oracles.case.errors import Untested
from stridefuzz.oracles.case.exchange import Expectation, Incident, Outcome, Refusal, Setup
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.program.graph import Graph, Input, Program
from stridefuzz.oracles.case.program.steps import Transpose

# More than a shrink tries, so that it compiles nothing twice. A campaign never comes back to a program.
_MOST_KEPT = 512
_FAN_OUT = 4
# CPU seconds. A program takes about a quarter of one. A hang is believed only once it has outlasted the long limit.
_TIME, _TIME_PER_PROGRAM, _LONG_TIME = 2.5, 0.5, 15
_PLAINEST = Graph((Input("i32", (2, 3)),), (Transpose((0,), (1, 0)),), (1,))


class _Kernel(Struct, frozen=True):
    graph: Graph
    knobs: IreeKnobs
    may_refuse: bool

    @classmethod
    def of(cls, case: Case) -> "_Kernel":
        assert isinstance(case.op, Program)
        return cls(case.op.graph, case.knobs.typed(IreeKnobs), case.may_refuse)


class IreeBackend(Backend):
    def __init__(self) -> None:
        self._compiler, self._runtime = Compiler(), Runtime()
        self._built: dict[_Kernel, Function | Refusal | Incident] = {}
        self._has_worked = self._has_hung = self._is_patient = False
        if not IMPORTS_MEMORY:
            self.notices.append(
                "this IREE runs on copies of our buffers: reads out of bounds, and writes before a buffer, go unseen"
            )

    def prepare(self, cases: Sequence[Case]) -> None:
        kernels = dict.fromkeys(map(_Kernel.of, cases))
        # One program comes alone to be confirmed, replayed or shrunk. Once it has hung, its like are not waited for.
        self._is_patient = len(kernels) == 1 and not self._has_hung
        for kernel in [kernel for kernel in list(self._built)[:-_MOST_KEPT] if kernel not in kernels]:
            del self._built[kernel]
        # Programs that may well be refused go together, where they do not make the others compile again.
        modules: dict[tuple[tuple[str, ...], bool], list[_Kernel]] = {}
        for kernel in kernels:
            if kernel not in self._built:
                modules.setdefault((kernel.knobs.flags(), kernel.may_refuse), []).append(kernel)
        for members in modules.values():
            self._build(members)
        for flag in sorted(self._compiler.unknown_flags):
            if (notice := f"this iree-compile has no {flag}, so that is left out") not in self.notices:
                self.notices.append(notice)

    def run(self, case: Case, setup: Setup) -> Outcome | Refusal:
        kernel = _Kernel.of(case)
        built = self._built[kernel]
        if isinstance(built, Function):
            return self._runtime.run(built, case, setup, in_place=kernel.knobs.in_place)
        return built if isinstance(built, Refusal) else Outcome([], [built])

    def reproducer(self, case: Case, expectation: Expectation) -> dict[str, str]:
        knobs = case.knobs.typed(IreeKnobs)
        return reproducer(case, expectation, knobs, self._compiler.flags(knobs.flags()))

    def versions(self) -> dict[str, str]:
        return {"iree-compile": self._compiler.version(), "iree-base-runtime": version("iree-base-runtime")}

    def _build(self, kernels: list[_Kernel]) -> None:
        names = [f"program{number}" for number in range(len(kernels))]
        sources = [function_source(name, k.graph, k.knobs) for name, k in zip(names, kernels, strict=True)]
        built = self._compile(sources, names, kernels[0].knobs)
        if not isinstance(built, Failure):
            self._built.update(zip(kernels, built, strict=True))
            return
        self._require_working_release()
        if len(kernels) == 1:
            self._built[kernels[0]] = built.outcome
            return
        ends = list(accumulate(source.count("\n") for source in sources))
        blamed = {bisect_right(ends, line - 1): refusal for line, refusal in reversed(built.errors)}
        suspects = {kernel: blamed[position] for position, kernel in enumerate(kernels) if position in blamed}
        for kernel, refusal in suspects.items():
            if kernel.may_refuse:
                self._built[kernel] = refusal
            else:
                # A finding must hold for the program alone.
                self._build([kernel])
        rest = [kernel for kernel in kernels if kernel not in suspects]
        # Where no line is blamed, halving would compile the good programs, or wait for the limit, at each level.
        parts = 1 if suspects else len(rest) if built.hit_limit or len(rest) <= 2 * _FAN_OUT else _FAN_OUT
        for start in range(min(parts, len(rest))):
            self._build(rest[start::parts])

    def _compile(self, sources: Sequence[str], names: Sequence[str], knobs: IreeKnobs) -> list[Function] | Failure:
        seconds = _LONG_TIME if self._is_patient else _TIME + _TIME_PER_PROGRAM * len(sources)
        binary = self._compiler.compile("".join(sources), knobs.flags(), seconds)
        if isinstance(binary, Failure):
            self._has_hung |= self._is_patient and binary.hit_limit
            return binary
        functions = self._runtime.load(binary, names)
        self._has_worked |= not isinstance(functions, Refusal)
        return Failure(functions) if isinstance(functions, Refusal) else functions

    def _require_working_release(self) -> None:
        """A compiler that fails on everything is said once, and not as a finding for each program."""
        if not self._has_worked:
            built = self._compile([function_source("main", _PLAINEST, IreeKnobs())], ["main"], IreeKnobs())
            if isinstance(built, Failure):
                reason = built.outcome.message if isinstance(built.outcome, Refusal) else built.outcome.text
                raise Untested(f"this IREE does not compile and load even a 2x3 transpose: {reason}")
