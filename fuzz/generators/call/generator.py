"""Turns a user's draw function into a generator of calls."""

from collections.abc import Callable
from functools import cached_property

from stridefuzz.backends.user_code import users_error
from stridefuzz.draw.generator import ROW_LENGTH, Depth, Generator, Redrawn, Traits
from stridefuzz.draw.sources import RandomDraw, Swarm
from stridefuzz.generators.call.arguments import argument, buffer_names
from stridefuzz.generators.call.draw import KernelDraw, SharingDraw
from stridefuzz.generators.call.function import UserFunction
from stridefuzz.generators.call.stale import Stale, redraw
from stridefuzz.generators.layouts import layout_class
from stridefuzz.oracles.case.buffer import MAX_BYTES
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.draw import Draw
from stridefuzz.oracles.case.errors import BadInput, Untested
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.layout import Layout
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.tolerances import Tolerances

DrawFunction = Callable[[KernelDraw], object]

_SAMPLES = 48
# With more variants than this among the samples, nearly every draw costs a build.
_MANY_VARIANTS = 24


class CallGenerator(Generator[None]):
    has_structure = True
    # How many trips a user's loop makes over a row is not known.
    trips_title = ROW_LENGTH

    def __init__(
        self,
        function: DrawFunction,
        reference: UserFunction,
        runners_draw: DrawFunction,
        placements: int,
        specialised_to: int = 0,
        places_sparse: Callable[[], bool] = lambda: True,
        tolerances: Tolerances | None = None,
        depth: Callable[[list[Case[Call]]], Depth] | None = None,
    ) -> None:
        self._function, self._reference, self._runners_draw = function, reference, runners_draw
        self.placements, self.specialised_to = placements, specialised_to
        self._tolerances, self._depth = tolerances or {}, depth
        self._places_sparse: Callable[[], bool] | bool = places_sparse

    @cached_property
    def samples(self) -> list[Case[Call]]:
        return [self.case(RandomDraw(sample, Swarm(sample)), None) for sample in range(_SAMPLES)]

    @cached_property
    def shapes(self) -> int:  # type: ignore[override]
        variants = {case.op.defines for case in self.samples}
        return 1 if len(variants) > _MANY_VARIANTS else 8

    @cached_property
    def depth(self) -> Depth:
        return self._depth(self.samples) if self._depth else super().depth

    def _may_be_sparse(self) -> bool:
        """Asked only where strides are drawn, and once, since the answer may take a look for a GPU."""
        if callable(self._places_sparse):
            self._places_sparse = self._places_sparse()
        return self._places_sparse

    def kernel(self, draw: Draw) -> None:
        """The user's function draws its defines among all the rest."""

    def case(self, draw: Draw, kernel: None) -> Case[Call]:
        return self._build((SharingDraw if self.specialised_to else KernelDraw)(draw, self._may_be_sparse))

    def traits(self, case: Case[Call]) -> Traits:
        if not case.buffers:
            return Traits("none", 0, "none", 0)
        layouts = [contract.view.layout for contract in case.op.contracts]
        # A call's last axis runs fastest.
        reversed_layouts = [Layout(each.sizes[::-1], each.strides[::-1]) for each in layouts if each.stride != (1,)]
        sizes = layouts[0].sizes
        layout = "sparse" if any(buffer.holes for buffer in case.buffers) else layout_class(*reversed_layouts)
        pairs = zip(case.buffers, case.op.contracts, strict=True)
        dtypes = "+".join({"struct" if contract.struct else buffer.dtype: None for buffer, contract in pairs})
        return Traits(dtypes, len(sizes), layout, sizes[-1] if sizes else 1)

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
        arguments, named = given if isinstance(given, (tuple, list)) else (given,), draw.named
        if isinstance(given, dict):
            arguments, named = (), given | named
        defines = self._with_names(draw.defines, named) if named else draw.defines
        parameters = self._reference.argument_names(len(arguments), defines)
        if named:
            arguments, parameters = (*arguments, *named.values()), [*parameters, *named]
        names = buffer_names(parameters, arguments)
        for declared in names if self._tolerances else ():
            if declared.role in ("output", "inout") and declared.tolerance is None:
                declared.tolerance = self._tolerances.get(declared.dtype.name)
        call = Call(
            tuple([argument(each, names) for each in arguments]),
            tuple([declared.contract(names) for declared in names]),
            draw.defines,
            draw.returned,
            tuple(draw.drawn),
            tuple(named),
        )
        buffers = tuple([declared.buffer(name) for declared, name in names.items()])
        case = Case(call, buffers, may_refuse=draw.refusable)
        if len(buffers) > 8 or case.nbytes > MAX_BYTES:
            case.validate()
        return case

    def _with_names(self, defines: Knobs, named: dict[str, object]) -> Knobs:
        for name in named:
            if not (isinstance(name, str) and name.isidentifier()) or name in defines:
                raise BadInput(
                    f"the draw function of {self._reference.name} cannot pass an argument by the name {name!r}"
                )
        return Knobs(dict.fromkeys(named, 0), **defines)
