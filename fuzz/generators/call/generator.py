"""Turns a user's draw function into a generator of calls."""

from collections.abc import Callable
from functools import cached_property
from operator import index

import numpy as np

from stridefuzz.backends.user_code import users_error
from stridefuzz.draw.generator import Generator, Redrawn, Traits
from stridefuzz.draw.sources import RandomDraw, Swarm
from stridefuzz.generators.call.buffers import Declared, DrawnView
from stridefuzz.generators.call.draw import KernelDraw, SharingDraw
from stridefuzz.generators.call.function import UserFunction
from stridefuzz.generators.call.stale import Stale, redraw
from stridefuzz.generators.layouts import layout_class
from stridefuzz.oracles.case.buffer import MAX_BYTES
from stridefuzz.oracles.case.call import Argument, Call, Pointer, Real, Scalar
from stridefuzz.oracles.case.draw import Draw
from stridefuzz.oracles.case.errors import BadInput, Untested
from stridefuzz.oracles.case.layout import Layout, View
from stridefuzz.oracles.case.model import Case

DrawFunction = Callable[[KernelDraw], object]

_SAMPLES = 48
# With more variants than this among the samples, nearly every draw costs a build.
_MANY_VARIANTS = 24


class CallGenerator(Generator[None]):
    def __init__(
        self,
        function: DrawFunction,
        reference: UserFunction,
        runners_draw: DrawFunction,
        placements: int,
        specialised_to: int = 0,
    ) -> None:
        self._function, self._reference, self._runners_draw = function, reference, runners_draw
        self.placements, self.specialised_to = placements, specialised_to

    @cached_property
    def samples(self) -> list[Case[Call]]:
        return [self.case(RandomDraw(sample, Swarm(sample)), None) for sample in range(_SAMPLES)]

    @cached_property
    def shapes(self) -> int:  # type: ignore[override]
        variants = {case.op.defines for case in self.samples}
        return 1 if len(variants) > _MANY_VARIANTS else 8

    def kernel(self, draw: Draw) -> None:
        """The user's function draws its defines among all the rest."""

    def case(self, draw: Draw, kernel: None) -> Case[Call]:
        return self._build((SharingDraw if self.specialised_to else KernelDraw)(draw))

    def traits(self, case: Case[Call]) -> Traits:
        if not case.buffers:
            return Traits("none", 0, "none", 0)
        layouts = [contract.view.layout for contract in case.op.contracts]
        # A call's last axis runs fastest.
        reversed_layouts = (Layout(layout.sizes[::-1], layout.strides[::-1]) for layout in layouts)
        sizes = layouts[0].sizes
        dtypes = "+".join({buffer.dtype: None for buffer in case.buffers})
        return Traits(dtypes, len(sizes), layout_class(*reversed_layouts), sizes[-1] if sizes else 1)

    def admit(self, case: Case[Call]) -> Redrawn:
        try:
            return redraw(self._build, case)
        except Stale as difference:
            # A draw function that fails on every case is broken, not changed.
            self.case(RandomDraw(0, Swarm(0)), None)
            raise Untested(
                f"stale: the draw function of {self._reference.name} no longer yields this case "
                f"({case.op.describe()}): {difference}. If the kernel need not handle it any more, delete it; "
                "otherwise widen the draw function, or run a campaign to find the bug again"
            ) from None

    def _build(self, draw: KernelDraw) -> Case[Call]:
        try:
            given = self._function(draw)
        except (Exception, SystemExit) as error:
            raise users_error(f"the draw function of {self._reference.name} failed", error) from None
        if given is None:
            raise BadInput(f"the draw function of {self._reference.name} must return the kernel's arguments")
        self._runners_draw(draw)
        arguments = given if isinstance(given, tuple | list) else (given,)
        passed_as: dict[Declared, list[str]] = {}
        for name, argument in zip(self._reference.argument_names(len(arguments), draw.defines), arguments, strict=True):
            if isinstance(argument, DrawnView):
                passed_as.setdefault(argument.declared, []).append(name)
        names = {declared: "_".join(parameters) for declared, parameters in passed_as.items()}
        call = Call(
            tuple([_argument(argument, names) for argument in arguments]),
            tuple([declared.contract(name) for declared, name in names.items()]),
            draw.defines,
            draw.returned,
            tuple(draw.drawn),
        )
        buffers = tuple([declared.buffer(name) for declared, name in names.items()])
        case = Case(call, buffers, may_refuse=draw.refusable)
        if len(buffers) > 8 or case.nbytes > MAX_BYTES:
            case.validate()
        return case


def _argument(value: object, names: dict[Declared, str]) -> Argument:
    if isinstance(value, DrawnView):
        return Pointer(View(names[value.declared], Layout(value.shape, value.strides), value.offset))
    dtype = getattr(value, "dtype_name", "")
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float):
        return Real(repr(float(value)), dtype)
    if value is None or isinstance(value, bool | str):
        return Scalar(value)
    if isinstance(value, int) and -(1 << 63) <= value < 1 << 64:
        return Scalar(int(value), dtype)
    if isinstance(value, tuple) and all(isinstance(each, int | np.integer) for each in value):
        return Scalar(tuple(map(index, value)))
    raise BadInput(f"the draw function returned {value!r}, but an argument is a buffer, a number, a string or None")
