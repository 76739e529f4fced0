"""Passes structs, strings and tuples to a CUDA function: by value, or in memory that host and device both reach."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from stridefuzz.backends import watchdog
from stridefuzz.backends.call.c.declared import DeclaredType
from stridefuzz.backends.call.c.packing import Block, Packer, is_compound
from stridefuzz.backends.call.c.passing import allowed
from stridefuzz.backends.call.c.signature import POINTER, Signature
from stridefuzz.backends.call.cuda import build
from stridefuzz.backends.call.cuda.sources import CudaSources
from stridefuzz.backends.gpu.tensor import Tensor
from stridefuzz.backends.ptx.library import core
from stridefuzz.backends.toolchain.compiler import BuildError
from stridefuzz.oracles.case.arguments import Argument, Pointer
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.errors import BadInput, Untested
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.layout import View

if TYPE_CHECKING:
    from pathlib import Path

    from stridefuzz.backends.gpu.card import Room


class Structs:
    def __init__(self, sources: CudaSources, files: set["Path"], notice: Callable[..., None], *, on_card: bool) -> None:
        self._sources, self._files, self._notice, self._on_card = sources, files, notice, on_card
        self._types: dict[Knobs, list[DeclaredType]] = {}
        self._rooms: list[Room] = []
        #: The engine's allocations for the latest call.
        self._allocated: list[int] = []

    def pack(
        self,
        call: Call,
        drawn: Sequence[Argument],
        given: list[Any],
        signature: Signature,
        tensor: Callable[[View], Tensor],
    ) -> list[tuple[int, bytes]]:
        """Puts bytes in `given` for each of those. Returns the `CudaCall.blocks`, which last until the next call."""
        structs = {contract.view.buffer for contract in call.contracts if contract.struct and not self._sources.is_ptx}
        wanted = [is_compound(each) or (isinstance(each, Pointer) and each.view.buffer in structs) for each in drawn]
        if not any(wanted) or len(drawn) != len(signature.parameters):
            return []
        while self._allocated:
            core().ptx_free(self._allocated.pop())
        packer, placed = Packer(call), list[tuple[int, bytes]]()

        def content(block: Block) -> bytes:
            for at, target in block.pointers.items():
                if isinstance(target, Block):
                    inner = content(target)
                    placed.append((self._allocate(target, len(placed)), inner))
                address = placed[-1][0] if isinstance(target, Block) else tensor(target).data_ptr()
                block.content[8 * at : 8 * at + 8] = address.to_bytes(8, "little")
            return bytes(block.content)

        for at, type in enumerate(self._declared(call.defines)):
            if wanted[at]:
                # A reference is passed as what it refers to.
                own = type.target if type.form == POINTER and signature.parameters[at].form != POINTER else type
                given[at] = content(packer.block(f"argument {at + 1} of {signature.symbol}", drawn[at], own))
        self._notice(*packer.notes)
        return placed

    def _declared(self, defines: Knobs) -> list[DeclaredType]:
        sources = self._sources
        if sources.is_ptx:
            raise BadInput(
                "a .ptx file does not say how a struct or a tuple is laid out; make its bytes in `arguments=`"
            )
        if defines not in self._types:
            from stridefuzz.backends.call.c import dwarf

            with watchdog.building():
                try:
                    entry = build.host_types(sources, defines, self._files)
                except BuildError as error:
                    raise Untested(
                        f"the host's side of {sources.symbol}, which has its types, does not compile:\n{error}"
                    ) from None
                self._types[defines] = dwarf.read_parameters(entry.folder / build.TYPES, sources.symbol).types
        return self._types[defines]

    def _allocate(self, block: Block, number: int) -> int:
        if self._on_card:
            from stridefuzz.backends.gpu.card import Room

            self._rooms += [Room()] * (number == len(self._rooms))
            return self._rooms[number].reserve(len(block.content))
        self._allocated.append(core().ptx_allocate(len(block.content), allowed(block), block.name.encode(), True))
        return self._allocated[-1]
