"""Compiles many programs in one module, and runs each at many shapes."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import partial
from itertools import accumulate

from msgspec import Struct

from stridefuzz.backends.base import Backend, Files, Retry
from stridefuzz.backends.program.compiling import PLAINEST, require_working
from stridefuzz.backends.program.iree.apart import apart
from stridefuzz.backends.program.iree.commands import Commands, Module
from stridefuzz.backends.program.iree.compiler import CompileFailure, IreeCompiler
from stridefuzz.backends.program.iree.emit import function_source
from stridefuzz.backends.program.iree.knobs import IreeKnobs
from stridefuzz.backends.program.iree.reproducer import reproducer, short_reproducer
from stridefuzz.backends.program.iree.runtime import IMPORTS_MEMORY, ON_COPIES, Function, Runtime
from stridefuzz.backends.program.running import Ports, may_scatter_astray
from stridefuzz.oracles.case.exchange import Expectation, Grounds, Incident, Kind, Outcome, Refusal, Setup
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.program.graph import Graph, Program

# CPU seconds. A program takes a fifth to a half of one. A hang is believed only once it has outlasted the long limit.
_TIME, _TIME_PER_PROGRAM, _LONG_TIME = 2, 1, 15

_Result = Function | Refusal | Incident | Retry


class _Kernel(Struct, frozen=True):
    graph: Graph
    knobs: IreeKnobs
    may_refuse: bool

    @classmethod
    def of(cls, case: Case[Program]) -> "_Kernel":
        return cls(case.op.graph, case.knobs.typed(IreeKnobs), case.may_refuse)


class IreeBackend(Backend[Program, Function]):
    def __init__(self) -> None:
        self._compiler, self._runtime = IreeCompiler(), Runtime()
        self._has_worked = self._has_hung = self._has_long_limit = False
        if not IMPORTS_MEMORY:
            self.notice(ON_COPIES)

    def kernel_of(self, case: Case[Program]) -> _Kernel:
        return _Kernel.of(case)

    def build(self, cases: Sequence[Case[Program]]) -> list[_Result]:
        kernels = list(map(_Kernel.of, cases))
        # One program comes alone to be confirmed, replayed or shrunk. After one hang, the short limit will do.
        self._has_long_limit = len(kernels) == 1 and not self._has_hung
        # Programs that may well be refused go together, where they do not make the others compile again.
        modules: dict[tuple[tuple[str, ...], bool], list[_Kernel]] = {}
        for kernel in kernels:
            modules.setdefault((kernel.knobs.flags(), kernel.may_refuse), []).append(kernel)
        built: dict[_Kernel, _Result] = {}
        for members in modules.values():
            built.update(zip(members, self._build(members), strict=True))
        for flag in sorted(self._compiler.unknown_flags):
            self.notice(f"this iree-compile has no {flag}, so that is left out")
        return [built[kernel] for kernel in kernels]

    def run(self, built: Function, case: Case[Program], setup: Setup) -> Outcome:
        ports, in_place = Ports.of(case.op), case.knobs.typed(IreeKnobs).in_place
        run = partial(self._runtime.run, built, case, setup, ports, in_place=in_place)
        return apart(run) if may_scatter_astray(case.op.graph) else run()

    def reproducer(self, case: Case[Program], expectation: Expectation) -> Files:
        in_place = case.knobs.typed(IreeKnobs).in_place
        return reproducer(case, expectation, self._module(case), Ports.of(case.op), in_place=in_place)

    def short_reproducer(self, case: Case[Program], expectation: Expectation, kind: Kind) -> Files:
        in_place = case.knobs.typed(IreeKnobs).in_place
        commands = Commands(case, expectation, self._module(case), Ports.of(case.op), in_place=in_place)
        return short_reproducer(case, expectation, commands, kind)

    def _module(self, case: Case[Program]) -> Module:
        knobs = case.knobs.typed(IreeKnobs)
        return Module(function_source("main", case.op.graph, knobs), "main", self._compiler.flags(knobs.flags()))

    def versions(self) -> dict[str, str]:
        return self._compiler.versions()

    def _build(self, kernels: list[_Kernel]) -> Sequence[_Result]:
        names = [f"program{number}" for number in range(len(kernels))]
        sources = [function_source(name, k.graph, k.knobs) for name, k in zip(names, kernels, strict=True)]
        built = self._compile(sources, names, kernels[0].knobs)
        if not isinstance(built, CompileFailure):
            return built
        is_refused = isinstance(built.outcome, Refusal)
        invalid = self._compiler.invalid("".join(sources), _LONG_TIME) if is_refused else ()
        if not self._has_worked:
            plainest = self._compile([function_source("main", PLAINEST, IreeKnobs())], ["main"], IreeKnobs())
            require_working("this IREE", plainest.outcome if isinstance(plainest, CompileFailure) else plainest)
        ends = list(accumulate(source.count("\n") for source in sources))
        blamed = {bisect_right(ends, line - 1): refusal for line, refusal in reversed(invalid or built.errors)}
        if invalid:
            return [self._lacked(blamed[at]) if at in blamed else Retry.TOGETHER for at in range(len(kernels))]
        if len(kernels) == 1:
            refusal = built.outcome
            is_lacked = isinstance(refusal, Refusal) and refusal.grounds is Grounds.DECLINED and self._compiler.is_older
            return [self._lacked(refusal) if isinstance(refusal, Refusal) and is_lacked else refusal]
        has_suspects = any(position in blamed for position in range(len(kernels)))
        others = Retry.TOGETHER if has_suspects else Retry.ALONE if built.hit_limit else Retry.IN_PARTS
        return [
            _blamed_in_batch(kernel, blamed[position]) if position in blamed else others
            for position, kernel in enumerate(kernels)
        ]

    def _lacked(self, refusal: Refusal) -> Refusal:
        self.notice("this IREE is older than some spellings; programs that it lacks one for count as refused cleanly")
        return Refusal(refusal.message, Grounds.UNUSED)

    def _compile(
        self, sources: Sequence[str], names: Sequence[str], knobs: IreeKnobs
    ) -> list[Function] | CompileFailure:
        seconds = _LONG_TIME if self._has_long_limit else _TIME + _TIME_PER_PROGRAM * len(sources)
        # A finding is of one program alone, and so rests on no flag that its reproducer lacks.
        shortcuts = knobs.shortcuts() if len(sources) > 1 else ()
        binary = self._compiler.compile("".join(sources), (*knobs.flags(), *shortcuts), seconds)
        if isinstance(binary, CompileFailure):
            self._has_hung |= self._has_long_limit and binary.hit_limit
            return binary
        functions = self._runtime.load(binary, names)
        self._has_worked |= not isinstance(functions, Refusal)
        return CompileFailure(functions) if isinstance(functions, Refusal) else functions


def _blamed_in_batch(kernel: _Kernel, refusal: Refusal) -> Refusal | Retry:
    """A finding must hold for the program alone."""
    return refusal if kernel.may_refuse and refusal.grounds is Grounds.DECLINED else Retry.ALONE
