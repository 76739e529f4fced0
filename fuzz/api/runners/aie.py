"""`sf.AIE`."""

import inspect
import json
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from stridefuzz.api.runner import File, Runner
from stridefuzz.api.runners.c import C
from stridefuzz.backends.base import Backend
from stridefuzz.backends.memory.layout import require_dense
from stridefuzz.backends.user_code import blame_user
from stridefuzz.draw.sources import replay
from stridefuzz.generators.call.draw import KernelDraw
from stridefuzz.generators.call.function import UserFunction
from stridefuzz.generators.call.numbers import label
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.dma import DESIGN_DRAWS, Era, require_era
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.case.file import read_text
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.layout import View
from stridefuzz.oracles.case.model import Case


class AIE(Runner):
    """An AI Engine design on the simulator. The drawn buffers are the arguments of its host sequence, in order.

    `design` is a file, or a function that returns MLIR. That function takes the reference's arguments, or one
    named `draw` to draw further choices from, or neither; and as keywords any defines that it names.
    `kernels` gives each external function as an `sf.C`, or as a Python function of numpy views.
    `device` and `sequence` name what to run, in a file with several.
    """

    blind_to = (Kind.ACCEPTED,)
    timeout = 30.0
    placements = 0

    def __init__(
        self,
        design: File | Callable[..., object],
        kernels: Mapping[str, C | Callable[..., object]] | None = None,
        *,
        era: Era | None = None,
        device: str | None = None,
        sequence: str | None = None,
    ) -> None:
        if not callable(design) and not isinstance(design, str | os.PathLike):
            raise BadInput(f"a design is a file, or a function that returns MLIR, not {design!r}")
        if not isinstance(kernels, Mapping | None):
            raise BadInput('kernels= takes a dict, such as {"scale": sf.C("scale.cc", "scale")}')
        require_era(era)
        if not isinstance(device, str | None) or not isinstance(sequence, str | None):
            raise BadInput('device= and sequence= take names, such as "main"')
        self._design = _DesignFunction(design) if callable(design) else Path(design)
        self._era, self._names = era, (device, sequence)
        self._kernels = {
            name.removeprefix("@"): kernel if isinstance(kernel, C) else UserFunction(kernel, f"the kernel for {name}")
            for name, kernel in (kernels or {}).items()
        }
        self.description = f"The AI Engine design {self._design.name}, on the simulator"

    def places_sparse(self) -> bool:
        return False

    def draw(self, draw: KernelDraw) -> None:
        if isinstance(self._design, _DesignFunction):
            self._design.draw(draw)

    def backend(self, home: Path, samples: Callable[[], list[Case[Call]]]) -> Backend:
        from stridefuzz.backends.aie.call_backend import DesignBackend
        from stridefuzz.backends.aie.reader.read import Choice

        choice = Choice(*self._names)
        kernels = {name: each.sources(home) if isinstance(each, C) else each for name, each in self._kernels.items()}
        if isinstance(self._design, _DesignFunction):
            return DesignBackend("design.mlir", self._design.text, kernels, self._era, samples, choice)
        text = read_text(home / self._design)
        backend = DesignBackend(self._design.name, lambda case: text, kernels, self._era, samples, choice)
        backend.files.add(home / self._design)
        return backend


class _DesignFunction:
    def __init__(self, function: Callable[..., object]) -> None:
        self._function = UserFunction(function, "the design function")
        self.name = self._function.name
        parameters = inspect.signature(function).parameters.values()
        self._required = [
            each.name for each in parameters if each.default is each.empty and each.kind < each.KEYWORD_ONLY
        ]

    def draw(self, draw: KernelDraw) -> None:
        """Makes the function's own choices part of the case."""
        if self._required[:1] == ["draw"]:
            earlier = len(draw.drawn)
            self._call([draw], draw.defines)
            draw.defines[DESIGN_DRAWS] = json.dumps(draw.drawn[earlier:])

    def text(self, case: Case[Call]) -> str:
        call = case.op
        defines = Knobs(call.defines)
        if DESIGN_DRAWS in defines:
            return self._call([_Replay(json.loads(str(defines.pop(DESIGN_DRAWS))), defines)], defines)
        if all(name in defines for name in self._required):
            return self._call([], defines)

        # A design depends on the shapes, strides and types of its buffers, never on their data.
        def zeros(view: View) -> np.ndarray:
            buffer = case.buffer(view.buffer)
            flat = np.zeros(buffer.length, DTYPES[buffer.dtype].numpy)
            strides = [stride * flat.itemsize for stride in view.layout.strides]
            return np.ndarray(view.layout.sizes, flat.dtype, flat, view.offset * flat.itemsize, strides)

        require_dense(case, "a design")
        arguments, named = call.split(call.as_numpy(zeros))
        return self._call(arguments, named)

    def _call(self, arguments: list[object], defines: Knobs) -> str:
        with blame_user(f"the design function {self.name} failed"):
            # A module of MLIR's Python bindings prints as its text.
            returned = self._function(arguments, defines)
        if returned is None:
            raise BadInput(f"the design function {self.name} must return MLIR, not print it")
        return str(returned)


class _Replay(KernelDraw):
    """Gives a design function the answers that it got when its case was drawn."""

    def __init__(self, answers: list[int | str], defines: Knobs) -> None:
        super().__init__(replay([]))
        self._answers, self.defines = iter(answers), defines

    def _pick_size(self, lo: int, hi: int, multiple_of: int) -> int:
        return int(next(self._answers))

    def _pick_option(self, options: Sequence[object]) -> int:
        return [label(option, position) for position, option in enumerate(options)].index(next(self._answers))
