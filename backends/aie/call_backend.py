"""The backend of `sf.AIE`: a call's buffers are the arguments of a design's host sequence."""

import re
from collections import ChainMap
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from stridefuzz.backends import watchdog
from stridefuzz.backends.aie.cascade import with_cascades
from stridefuzz.backends.aie.compile import compile_design
from stridefuzz.backends.aie.design import Design
from stridefuzz.backends.aie.faulty_call import WatchedKernel
from stridefuzz.backends.aie.native_kernel import NativeKernel
from stridefuzz.backends.aie.problems import Problem, RulesBroken
from stridefuzz.backends.aie.python_kernel import PythonKernel, call_python
from stridefuzz.backends.aie.reader.read import Choice, read_design
from stridefuzz.backends.aie.reproducer import data_script, kernel_options, running_script
from stridefuzz.backends.aie.simulator.cores import Kernel
from stridefuzz.backends.aie.simulator.host import poison_of, simulate
from stridefuzz.backends.base import Backend, Files, shape_of
from stridefuzz.backends.call.c.reproducer import c_reproducer
from stridefuzz.backends.call.c.signature import POINTER
from stridefuzz.backends.call.c.sources import Sources
from stridefuzz.backends.call.c.variant import Variant
from stridefuzz.backends.call.c.variants import Variants
from stridefuzz.backends.memory.incidents import as_refusal
from stridefuzz.backends.memory.layout import require_dense
from stridefuzz.backends.reproducer.sources import Carried
from stridefuzz.backends.toolchain.compiler import BuildError
from stridefuzz.oracles.case.arguments import Items, Record
from stridefuzz.oracles.case.call import Call, Pointer, Scalar
from stridefuzz.oracles.case.dma import DESIGN_DRAWS, Era
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.exchange import Expectation, Incident, Outcome, Refusal, Region, Setup
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.model import Case

_HAS_SCALAR = re.compile(r"runtime_sequence[^(]*\((?:[^)]*,)?\s*%\w+\s*:\s*[su]?i")


class _Bound(NamedTuple):
    text: str
    design: Design
    kernels: dict[str, Kernel]


class DesignBackend(Backend[Call, _Bound]):
    def __init__(
        self,
        source: str,
        text_of: Callable[[Case[Call]], str],
        kernels: Mapping[str, Sources | PythonKernel],
        era: Era | None,
        samples: Callable[[], list[Case[Call]]],
        choice: Choice,
    ) -> None:
        """`text_of` gives the design for a case, and `source` is what messages call it."""
        self._source, self._text_of, self._era, self._choice = source, text_of, era, choice
        self._compiled = lru_cache(maxsize=256)(self._compile_text)
        self._in_python = {name: each for name, each in kernels.items() if not isinstance(each, Sources)}
        self._in_c = {
            name: Variants(with_cascades(each), lambda: map(_defines, samples()), self)
            for name, each in kernels.items()
            if isinstance(each, Sources)
        }

    def kernel_of(self, case: Case[Call]) -> Hashable:
        return shape_of(case)

    def build(self, cases: Sequence[Case[Call]]) -> list[_Bound | Refusal]:
        return list(map(self._build, cases))

    def _build(self, case: Case[Call]) -> _Bound | Refusal:
        design = self._compile(text := self._text_of(case), case)
        if isinstance(design, Refusal):
            return design
        kernels = self._bind(design, case)
        return kernels if isinstance(kernels, Refusal) else _Bound(text, design, kernels)

    def run(self, built: _Bound, case: Case[Call], setup: Setup) -> Outcome:
        text, design, kernels = built
        names, poison = _buffer_names(design, case), poison_of(case.seed, setup.poison)
        initial = [
            setup.initial[name] if name else poison(argument.type.nbytes)
            for name, argument in zip(names, design.arguments, strict=True)
        ]
        result = simulate(design, initial, poison, case.seed, kernels)
        self.notice(*design.notes)
        regions = [
            Region(name or argument.name, before, result.memories.places[argument].content)
            for name, argument, before in zip(names, design.arguments, initial, strict=True)
        ]
        outcome = as_refusal(case, Outcome(regions, [self._incident(problem, text) for problem in result.problems]))
        # After a failed kernel the outputs are unfinished through no further fault.
        return outcome if result.has_ended or outcome.refusal else Outcome([], outcome.events)

    def reproducer(self, case: Case[Call], expectation: Expectation) -> Files:
        text, options = self._text_of(case), self._options(case)
        if isinstance(design := self._compile(text, case), Refusal):
            return running_script(text, None, options)
        script = data_script(design, _buffer_names(design, case), case, expectation)
        variants = {name: self._in_c[name].attempt(_defines(case)) for name in design.called if name in self._in_c}
        of_kernel = self._kernels_reproducer(text, design, variants, case, expectation)
        if of_kernel:
            return {"design.mlir": text, **script, **of_kernel}
        carried = Carried(self.files)
        kernels = {name: self._in_c[name].sources for name in variants}
        more = None if self._in_python.keys() & design.called else kernel_options(kernels, _defines(case), carried)
        return {**running_script(text, design, None if more is None else options + more), **script, **carried.files()}

    def _kernels_reproducer(
        self,
        text: str,
        design: Design,
        variants: Mapping[str, Variant | BuildError],
        case: Case[Call],
        expectation: Expectation,
    ) -> Files:
        """Where the fault lies in a C kernel: it does not build, or goes wrong in one call."""
        watched = {}
        for name, variant in variants.items():
            sources = self._in_c[name].sources
            if isinstance(variant, BuildError):
                return c_reproducer(sources, None, self.files, Case(Call((), (), _defines(case)), ()), expectation)
            watched[name] = WatchedKernel(name, sources, variant)
        # A hang would be waited out once more.
        if watched and not expectation.limits and not isinstance(kernels := self._bind(design, case), Refusal):
            with watchdog.during(watchdog.RUN):
                self.run(_Bound(text, design, kernels | watched), case, expectation.setup())
        return next(filter(None, (each.reproducer(self.files) for each in watched.values())), {})

    def _options(self, case: Case[Call]) -> list[str]:
        """Those of `simulate` that say what to run."""
        named = {"seed": case.seed % (1 << 63), "era": self._era, "device": self._choice.device}
        named["sequence"] = self._choice.sequence
        scalars = [f"--input={at}={value}" for at, value in _scalars(self._text_of(case), case)]
        return [*(f"--{name}={value}" for name, value in named.items() if value is not None), *scalars]

    def versions(self) -> dict[str, str]:
        return {"device": "simulated", **ChainMap(*(each.sources.versions() for each in self._in_c.values()))}

    def remarks(self, case: Case[Call]) -> list[str]:
        design = self._compile(self._text_of(case), case)
        if isinstance(design, Refusal):
            return []
        variants = [self._in_c[name].attempt(_defines(case)) for name in design.called if name in self._in_c]
        built = [variant for variant in variants if isinstance(variant, Variant)]
        return design.notes + [
            remark
            for variant in built
            for remark in (_declaration(variant), *variant.build.warnings, *variant.build.remarks)
        ]

    def _compile(self, text: str, case: Case[Call]) -> Design | Refusal:
        return self._compiled(text, _scalars(text, case))

    def _compile_text(self, text: str, scalars: tuple[tuple[int, object], ...]) -> Design | Refusal:
        try:
            design = compile_design(read_design(text, self._source, self._era, self._choice._replace(scalars=scalars)))
        except RulesBroken as error:
            return Refusal("\n".join(f"{each.text}, at {self._source}:{each.line}" for each in error.problems))
        if design.sequence is None:
            raise BadInput(f"{self._source} has no host sequence, so there is nothing to run")
        return design

    def _bind(self, design: Design, case: Case[Call]) -> dict[str, Kernel] | Refusal:
        bound: dict[str, Kernel] = {}
        for name in design.called:
            if name in self._in_python:
                bound[name] = partial(call_python, name, self._in_python[name], _defines(case))
            elif name in self._in_c:
                if isinstance(variant := self._in_c[name].of(_defines(case)), Refusal):
                    return variant
                bound[name] = NativeKernel(name, variant)
        return bound

    def _incident(self, problem: Problem, text: str) -> Incident:
        """A bug has one name in whichever of a FIFO's buffers it shows, and whatever sizes were drawn."""
        place = f"{self._source}:{problem.line}"
        buffer = re.sub(r"\d+", "N", problem.buffer)
        if problem.where:
            return Incident(
                problem.kind, f"{problem.text}, called at {place}", buffer, problem.where, problem.site, problem.reason
            )
        words = re.findall(r"(?<![%\w])[a-z]+\.[\w.]+|@\w+", text.split("\n")[problem.line - 1])
        return Incident(problem.kind, problem.text, buffer, f"{place}: {' '.join(words[:2])}", reason=problem.reason)


def _scalars(text: str, case: Case[Call]) -> tuple[tuple[int, object], ...]:
    """A sequence with scalar arguments takes the drawn numbers at their positions."""
    drawn = enumerate(case.op.arguments) if _HAS_SCALAR.search(text) else ()
    return tuple((at, each.value) for at, each in drawn if isinstance(each, Scalar))


def _declaration(variant: Variant) -> str:
    signature = variant.signature
    widths = sorted({8 * each.size for each in signature.parameters if each.form == POINTER and each.size})
    pointers = f", with pointers to {' and '.join(map(str, widths))}-bit elements" if widths else ""
    return f"the kernel was built as {signature}{pointers}"


def _defines(case: Case[Call]) -> Knobs:
    return Knobs({name: value for name, value in case.op.defines.items() if name != DESIGN_DRAWS})


def _buffer_names(design: Design, case: Case[Call]) -> list[str | None]:
    """The case's buffer for each argument of the sequence. Numbers are left out."""
    require_dense(case, "a design")
    if any(isinstance(each, Record | Items) for each in case.op.arguments) or any(
        contract.links for contract in case.op.contracts
    ):
        raise BadInput("a design takes buffers and numbers, and no struct, tuple or table of pointers")
    wholes = [contract.view for contract in case.op.contracts]
    passed = [each for each in case.op.arguments if isinstance(each, Pointer) or each == Scalar(None)]
    if len(passed) != len(design.arguments):
        raise BadInput(
            f"the sequence of {design.source} has {len(design.arguments)} arguments, but the draw function gives "
            f"{len(passed)} buffers; give None for one that is not used"
        )
    names: list[str | None] = []
    for given, argument in zip(passed, design.arguments, strict=True):
        if not isinstance(given, Pointer):
            names.append(None)
            continue
        buffer = case.buffer(given.view.buffer)
        if buffer.name in names or given.view not in wholes or given.view.layout.reach() != (0, buffer.length):
            raise BadInput(f"a design takes whole buffers, each of them once, and {buffer.name} is not so")
        if buffer.nbytes != argument.type.nbytes:
            raise BadInput(
                f"{buffer.name} is drawn with {buffer.nbytes} bytes, but {argument.name} has {argument.type.nbytes}, "
                f"at {design.source}:{argument.line}"
            )
        names.append(buffer.name)
    return names
