import shlex
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from operator import index
from typing import Any, get_args

from stridefuzz.backends.aie.faults import fault
from stridefuzz.backends.aie.split import L2Buffer, Piece, Splitter
from stridefuzz.backends.base import Backend
from stridefuzz.generators.dma.generator import CommandGenerator, DmaGenerator
from stridefuzz.oracles.blame.dma import DmaBlame
from stridefuzz.oracles.case.dma import Dma, Era, require_era
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.meaning.dma.meaning import DmaMeaning
from stridefuzz.targets.target import Target


def aie_target(
    *,
    split: Callable[[L2Buffer], Iterable[Any]] | None = None,
    command: str | Sequence[str] = (),
    era: Era | None = None,
) -> Target:
    """The dma family on the simulator, with your own code in its path.

    `split` takes an `L2Buffer` and returns its `Piece`s. `command` reads a design of FIFOs on its standard input
    and writes the design to simulate. `era` is the year of mlir-aie whose lowering the designs count on. By default
    a command gets those of 2025, which later versions lower too, in whichever spelling it reads.
    """
    words = shlex.split(command) if isinstance(command, str) else [str(word) for word in command]
    require_era(era)
    if split is not None and not callable(split):
        raise BadInput(f"split must be a function, not {split!r}")

    def backend(planted: str | None) -> Backend:
        from stridefuzz.backends.aie.backend import AieBackend
        from stridefuzz.backends.reproducer.loading import loading_of

        return AieBackend(planted, split and _as_pieces(split), words, partial(loading_of, split))

    return Target(
        description="Padded DMA and FIFOs split over grids of AI Engine cores, on a simulator of npu1 and npu2",
        family=Dma,
        generator=CommandGenerator([era or 2025]) if words else DmaGenerator([era] if era else get_args(Era)),
        meaning=DmaMeaning(),
        blame=DmaBlame(),
        backend=backend,
        blind_to=(Kind.PROMISE,),
        faults={} if words else fault.descriptions,
        timeout=10.0,
        build_timeout=120.0 if words else 10.0,
    )


def _as_pieces(split: Callable[[L2Buffer], Iterable[Any]]) -> Splitter:
    def checked(buffer: L2Buffer) -> list[Piece]:
        returned = split(buffer)
        pieces = list(returned) if isinstance(returned, Iterable) else [returned]
        try:
            return [
                Piece(index(column), index(start), [tuple((index(y), index(x)) for y, x in cores) for cores in users])
                for column, start, users in pieces
            ]
        except (TypeError, ValueError):
            raise BadInput(f"a splitter returns a list of Piece(column, start, users), not {pieces!r:.200}") from None

    return checked


TARGET = aie_target()
