"""The reproducer of a call in which a design's C kernel goes wrong. It needs neither an NPU nor the simulator."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from stridefuzz.backends.aie.native_kernel import NativeKernel
from stridefuzz.backends.aie.simulator.cores import CoreAgent
from stridefuzz.backends.aie.simulator.refs import Ref
from stridefuzz.backends.base import Files
from stridefuzz.backends.call.c.reproducer import c_reproducer
from stridefuzz.backends.call.c.sources import Sources
from stridefuzz.backends.call.c.variant import Variant
from stridefuzz.oracles.case.arguments import Argument, Pointer, Real, Scalar
from stridefuzz.oracles.case.buffer import PAGE, Buffer
from stridefuzz.oracles.case.call import Call, Contract
from stridefuzz.oracles.case.dtypes import DTYPES, dtype
from stridefuzz.oracles.case.exchange import Expectation, Image
from stridefuzz.oracles.case.layout import Layout, View
from stridefuzz.oracles.case.model import Case


class WatchedKernel:
    """Keeps the first of its calls that has a fault."""

    def __init__(self, name: str, sources: Sources, variant: Variant) -> None:
        self._kernel, self._sources, self._variant = NativeKernel(name, variant), sources, variant
        self._faulty: tuple[Case[Call], Expectation] | None = None

    def __call__(self, core: CoreAgent, arguments: list[Any], line: int) -> Sequence[Any]:
        call, problems = self._as_case(arguments), len(core.array.problems)
        try:
            return self._kernel(core, arguments, line)
        finally:
            if len(core.array.problems) > problems:
                self._faulty = self._faulty or call

    def reproducer(self, read: Iterable[Path]) -> Files:
        """`read` are the user's files that builds have read. A cascade has no other end outside the design."""
        if self._faulty is None or self._variant.addresses_of("sf_cascade"):
            return {}
        return c_reproducer(self._sources, self._variant, read, *self._faulty)

    def _as_case(self, arguments: list[Any]) -> tuple[Case[Call], Expectation]:
        """Each buffer is bytes, which the kernel may change as it likes."""
        places = dict.fromkeys(each.place for each in arguments if isinstance(each, Ref))
        names = {place: f"memref{number}" for number, place in enumerate(places)}

        def argument(value: Any) -> Argument:
            if isinstance(value, Ref):
                offset = int(value.offset) * value.cells.itemsize
                return Pointer(View(names[value.place], Layout(value.place.size - offset, 1), offset))
            is_integer = value.dtype.kind in "ib"
            return Scalar(int(value)) if is_integer else Real(repr(float(value)), dtype(value.dtype).name)

        buffers = tuple(Buffer(name, "u8", place.size, "inout") for place, name in names.items())
        contracts = tuple(Contract(View(each.name, Layout(each.length, 1))) for each in buffers)
        call = Call(tuple(map(argument, arguments)), contracts, self._variant.defines)
        initial = {name: place.content for place, name in names.items()}
        images = {
            name: Image(DTYPES["u8"], content, slice(None), unjudged=np.ones(len(content), bool))
            for name, content in initial.items()
        }
        placements = tuple(place.start % PAGE for place in places)
        return Case(call, buffers, placements=placements), Expectation(initial, images)
