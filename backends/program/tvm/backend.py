"""Compiles each program once, and runs it at many shapes on inputs in guarded memory."""

import os
import re
import resource
from collections.abc import Callable, Sequence
from typing import Any

import tvm
from tvm import relax

from stridefuzz.backends.base import Backend, Files
from stridefuzz.backends.memory.host import GuardedMemory
from stridefuzz.backends.own_errors import began_in_our_code
from stridefuzz.backends.program.compiling import MOST_MEMORY_GB, PLAINEST, require_working
from stridefuzz.backends.program.running import Ports, Result, may_scatter_astray, run_program
from stridefuzz.backends.program.tvm import storage
from stridefuzz.backends.program.tvm.emit import LACKS, build_script, has_unspecified
from stridefuzz.backends.program.tvm.knobs import TvmKnobs
from stridefuzz.backends.program.tvm.literals import dtype_name
from stridefuzz.backends.program.tvm.reproducer import reproducer, short_reproducer
from stridefuzz.backends.toolchain.process import lower_limit
from stridefuzz.oracles.case.exchange import Expectation, Grounds, Kind, Outcome, Refusal, Setup
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.program.graph import Graph, Program

_SCRIPT = "repro.py"
_CLAMPED = re.compile(r"\b(?:min|max)\(")
# Shapes, expressions and types differ between two occurrences of one error.
_PARTICULARS = re.compile(r"\b[RT]\.\w+\(.*|\b(?:u?int|b?float)\d+\w*")
# So do the length of a number, which moves the place where a message is cut, which end of a range was passed, the
# formula of a symbolic size, and the name of a value.
_INCIDENTALS = re.compile(
    r"-?\d[\d.]*(?:e[+-]?\d+)?|[<>]= std::numeric_limits<\w+>::\w+\(\)|minimum of|maximum of"
    r"|\(+(?:n\d|_$).*|\b[lg]v\d*"
)


class TvmBackend(Backend[Program, Callable[..., Any]]):
    def __init__(self) -> None:
        # Scatters have parallel loops, and a pool in each worker would fight the others for the cores.
        os.environ.setdefault("TVM_NUM_THREADS", "1")
        self._storage = storage.GuardedAllocator()
        require_working(f"TVM {tvm.__version__}", _build(PLAINEST, TvmKnobs()))

    def kernel_of(self, case: Case[Program]) -> tuple[Graph, Knobs]:
        return case.op.graph, case.knobs

    def build(self, cases: Sequence[Case[Program]]) -> list[Callable[..., Any] | Refusal]:
        return [_build(case.op.graph, case.knobs.typed(TvmKnobs)) for case in cases]

    def run(self, main: Callable[..., Any], case: Case[Program], setup: Setup) -> Outcome:
        shapes, inputs, memory = case.op.shapes, len(case.op.graph.inputs), GuardedMemory(case, setup)
        arguments = [
            storage.view(tvm.runtime.from_dlpack(memory.array(slot)), 0, shapes[slot], dtype_name(buffer.dtype))
            for slot, buffer in enumerate(case.buffers[:inputs])
        ]

        def call() -> list[Result] | Refusal:
            try:
                results = main(*arguments)
            except Exception as error:
                return _refusal(error, Grounds.ERROR)
            return [Result(tuple(result.shape), result.numpy().tobytes()) for result in results]

        self._storage.begin(case.seed, setup.poison, is_wide=may_scatter_astray(case.op.graph))
        outcome = run_program(Ports.of(case.op), memory, call)
        outcome.events += self._storage.overruns()
        return outcome

    def reproducer(self, case: Case[Program], expectation: Expectation) -> Files:
        return reproducer(case, expectation, case.knobs.typed(TvmKnobs))

    def short_reproducer(self, case: Case[Program], expectation: Expectation, kind: Kind) -> Files:
        return short_reproducer(case, expectation, case.knobs.typed(TvmKnobs), kind)

    def versions(self) -> dict[str, str]:
        return {"tvm": tvm.__version__}


def _build(graph: Graph, knobs: TvmKnobs) -> Callable[..., Any] | Refusal:
    script, names = build_script(graph, knobs), dict[str, Any]()
    # TVM compiles inside the worker.
    limits = lower_limit(0, resource.RLIMIT_DATA, MOST_MEMORY_GB << 30)
    try:
        exec(compile(script, _SCRIPT, "exec"), names)
    except Exception as error:
        if has_unspecified(graph, knobs):
            return _refusal(error, Grounds.DECLINED)
        if "module" not in names and any(map(_has_lost_a_size, names.values())):
            return Refusal("Relax has lost track of a symbolic size that a later step needs", Grounds.DECLINED)
        if "module" not in names:
            raise RuntimeError(f"{script}\nstridefuzz wrote invalid Relax: {error}") from error
        is_declined = "executable" not in names and LACKS.match(_text(error))
        return _refusal(error, Grounds.DECLINED if is_declined else Grounds.ERROR)
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, limits)
    return names["main"]


def _has_lost_a_size(value: object) -> bool:
    """Relax cannot prove a clamped size equal to another, and a step that needs that refuses, or forgets all sizes."""
    if not (isinstance(value, relax.Var) and isinstance(value.ty, relax.TensorType)):
        return False
    return value.ty.shape is None or bool(_CLAMPED.search(str(value.ty)))


def _text(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).strip()}"


def _refusal(error: Exception, grounds: Grounds) -> Refusal:
    """Raises the error again if it began in the script, or in our allocator."""
    if began_in_our_code(error, _SCRIPT):
        raise error
    text = _text(error)
    line = _PARTICULARS.sub("_", text.splitlines()[0])
    return Refusal(f"{line[:120]}\n{text[:1500]}", grounds, _INCIDENTALS.sub("N", line)[:120])
