"""Compiles each program once, and runs it at many shapes on inputs in guarded memory."""

import contextlib
import os
import re
import resource
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import tvm

from stridefuzz.backends.base import Backend
from stridefuzz.backends.memory.host import GuardedMemory
from stridefuzz.backends.program.results import deliver, wrong_shape
from stridefuzz.backends.program.tvm import storage
from stridefuzz.backends.program.tvm.emit import build_script
from stridefuzz.backends.program.tvm.knobs import TvmKnobs
from stridefuzz.backends.program.tvm.relax import dtype_name
from stridefuzz.backends.program.tvm.reproducer import reproducer
from stridefuzz.oracles.case.errors import Untested
from stridefuzz.oracles.case.exchange import Expectation, Outcome, Refusal, Setup
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.program.graph import Graph, Input, Program
from stridefuzz.oracles.case.program.steps import Transpose

_MOST_MEMORY = 8 << 30
_PLAINEST = Graph((Input("i32", (2, 3)),), (Transpose((0,), (1, 0)),), (1,))
# Shapes, expressions and types differ between two occurrences of one error.
_PARTICULARS = re.compile(r"\b[RT]\.\w+\(.*|\b(?:u?int|b?float)\d+\w*")
# So do the length of a number, which moves the place where a message is cut, and which end of a range was passed.
_INCIDENTALS = re.compile(r"-?\d[\d.]*(?:e[+-]?\d+)?|[<>]= std::numeric_limits<\w+>::\w+\(\)|minimum of|maximum of")


class TvmBackend(Backend[Program, Callable[..., Any]]):
    def __init__(self) -> None:
        # Scatters have parallel loops, and a pool in each worker would fight the others for the cores.
        os.environ.setdefault("TVM_NUM_THREADS", "1")
        self._storage = storage.Storage()
        if isinstance(plainest := _build(_PLAINEST, TvmKnobs()), Refusal):
            raise Untested(f"TVM {tvm.__version__} does not build even a 2x3 transpose: {plainest.message}")

    def kernel_of(self, case: Case[Program]) -> tuple[Graph, Knobs]:
        return case.op.graph, case.knobs

    def build(self, cases: Sequence[Case[Program]]) -> list[Callable[..., Any] | Refusal]:
        return [_build(case.op.graph, case.knobs.typed(TvmKnobs)) for case in cases]

    def run(self, main: Callable[..., Any], case: Case[Program], setup: Setup) -> Outcome:
        shapes, inputs, memory = case.op.shapes, len(case.op.graph.inputs), GuardedMemory(case, setup)
        arguments = [
            tvm.runtime.from_dlpack(memory.array(slot))._create_view(shapes[slot], dtype_name(buffer.dtype))
            for slot, buffer in enumerate(case.buffers[:inputs])
        ]
        results: list[Any] = []
        self._storage.begin(case.seed, setup.poison)
        try:
            outcome = memory.watch(lambda: results.extend(main(*arguments)))
        except Exception as error:
            return Outcome.of(_refusal(error))
        outcome.events += self._storage.overruns()
        for slot, result in enumerate(results, inputs):
            if tuple(result.shape) == shapes[slot]:
                deliver(outcome.regions[slot], result.numpy().ravel().view("u1").data)
            else:
                outcome.events.append(wrong_shape(case.buffers[slot].name, tuple(result.shape), shapes[slot]))
        return outcome

    def reproducer(self, case: Case[Program], expectation: Expectation) -> dict[str, str]:
        return reproducer(case, expectation, case.knobs.typed(TvmKnobs))

    def versions(self) -> dict[str, str]:
        return {"tvm": tvm.__version__}


def _build(graph: Graph, knobs: TvmKnobs) -> Callable[..., Any] | Refusal:
    script, names = compile(build_script(graph, knobs), "repro.py", "exec"), dict[str, Any]()
    try:
        with _limited_memory():
            exec(script, names)
    except Exception as error:
        return _refusal(error)
    return names["main"]


@contextlib.contextmanager
def _limited_memory() -> Iterator[None]:
    """TVM compiles inside the worker, where running away would otherwise take the machine with it."""
    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (_MOST_MEMORY if soft == resource.RLIM_INFINITY else soft, hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))


def _refusal(error: Exception) -> Refusal:
    text = f"{type(error).__name__}: {str(error).strip()}"
    line = _PARTICULARS.sub("_", text.splitlines()[0])
    return Refusal(f"{line[:120]}\n{text[:1500]}", cause=_INCIDENTALS.sub("N", line)[:120])
