"""A case's arguments as the words that a kernel's invoker takes."""

from collections.abc import Callable, Iterator, Sequence

from stridefuzz.backends.call.c.declared import Parameters
from stridefuzz.backends.call.c.packing import Block, Packer, needs_types
from stridefuzz.backends.call.c.signature import BOOL, FLOAT, POINTER, SIGNED, STRUCT, Signature
from stridefuzz.backends.memory.arenas import GUARD, WRAP_GUARD, Arena
from stridefuzz.backends.memory.host import spare_arena
from stridefuzz.backends.memory.permissions import READ, WRITE
from stridefuzz.oracles.case.call import Call, Pointer, Scalar
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.exchange import Access, Incident, Kind
from stridefuzz.oracles.case.layout import View
from stridefuzz.oracles.case.model import Case

_RED_ZONE, _POISON = 256, b"\xa5"


class Passing:
    """What is no number and no buffer is a block, which the invoker copies from its words to guarded memory.

    So all that holds a buffer's address is a word of the call, and the native loop can move it.
    """

    def __init__(self, case: Case[Call], signature: Signature, declared: Callable[[], Parameters]) -> None:
        """Raises `BadInput` where the arguments do not fit the declaration."""
        call, self._case, self._signature = case.op, case, signature
        self.arguments, self.notes = call.arguments, list[str]()
        self.blocks: list[Block] = []
        self._arenas: dict[int, Arena] = {}
        #: For each parameter. A struct that is passed by value is a block too.
        self.parameters: list[int | View | Block]
        #: The signature says all about it.
        self.is_plain = not (needs_types(call) or signature.takes_structs)
        if not self.is_plain:
            signature.check_count(call.arguments)
            self.parameters = list(self._packed(declared()))
        else:
            signature.check(call.arguments)
            pairs = zip(call.arguments, signature.parameters, strict=True)
            self.parameters = [each.view if isinstance(each, Pointer) else type.word(each) for each, type in pairs]

    def words(self, spare: int = 0) -> tuple[list[int], list[tuple[int, int, int]]]:
        """With an offset in place of each buffer's address; and (word, buffer, offset) for each of those.

        Each `spare` has its own memory for the blocks.
        """
        parts, places = self.parameters.copy(), self._places(spare)
        for block in self.blocks:
            own = block.words(_POISON)
            parts += (block, len(own), *(block.pointers.get(at, word) for at, word in enumerate(own)))
        names, words, pointers = [buffer.name for buffer in self._case.buffers], [], []
        for position, part in enumerate(parts):
            if isinstance(part, View):
                slot = names.index(part.buffer)
                words.append(DTYPES[self._case.buffers[slot].dtype].nbytes(part.offset))
                pointers.append((position, slot, words[-1]))
            else:
                words.append(part if isinstance(part, int) else places[part])
        return words, pointers

    def areas(self) -> list[int]:
        """The words of the checks' areas for the blocks, which follow those for the buffers."""
        return [word for block, at in self._places(0).items() for word in (at, len(block.content), allowed(block), 0)]

    def explained(self, event: Access | Incident, addresses: Callable[[], Sequence[int]]) -> Access | Incident:
        """Of the checks, which charge a stray access to the nearest area, and give the address of one that is far."""
        if isinstance(event, Incident):
            return event
        if not event.buffer:
            for slot, buffer in enumerate(self._case.buffers):
                span = DTYPES[buffer.dtype].nbytes(buffer.span)
                if buffer.holes and -WRAP_GUARD <= (offset := event.offset - addresses()[slot]) < span + WRAP_GUARD:
                    return Access(buffer.name, offset, event.is_write, event.size, event.where, event.site)
            return Access("", 0, event.is_write, event.size, event.where, event.site)
        if (block := next((each for each in self.blocks if each.name == event.buffer), None)) is None:
            return event
        size, verb = len(block.content), "write" if event.is_write else "read"
        is_inside = event.offset >= 0 and event.offset + event.size <= size
        text = (
            f"a {verb} of {event.size} byte{'s' * (event.size > 1)} at byte {event.offset} of {block.name}, which is "
        )
        kind = Kind.CLOBBER if is_inside else Kind.OVERRUN if event.is_write else Kind.OVERREAD
        return Incident(kind, text + ("const" if is_inside else f"{size} bytes long"), "", event.where, event.site)

    def misfits(self) -> Iterator[str]:
        """Where the arguments and the declared types disagree, which often means a wrong build flag."""
        signature, case = self._signature, self._case
        yield from self.notes
        for position, (argument, parameter) in enumerate(zip(self.arguments, signature.parameters, strict=True), 1):
            # A pointer to bytes is how C says "any elements".
            if isinstance(argument, Pointer) and parameter.size > 1:
                buffer = case.buffer(argument.view.buffer)
                bits = DTYPES[buffer.dtype].bits
                if 8 * parameter.size != bits and not case.op.contract(buffer.name).struct:
                    yield (
                        f"{buffer.name} holds {buffer.dtype} ({bits} bits each), but {signature.symbol} "
                        f"declares it as {parameter.name} ({8 * parameter.size} bits each)"
                    )
            elif isinstance(argument, Scalar) and parameter.form not in (POINTER, FLOAT, BOOL, STRUCT):
                least = -(1 << 8 * parameter.size - 1) if parameter.form == SIGNED else 0
                if isinstance(argument.value, int) and not 0 <= argument.value - least < 1 << 8 * parameter.size:
                    yield f"argument {position} is drawn beyond the range of its type, {parameter.name}, and wraps"

    def _packed(self, declared: Parameters) -> Iterator[int | View | Block]:
        call, packer = self._case.op, Packer(self._case.op)
        self.arguments, self.notes = tuple(call.in_order(call.arguments, declared.names)), packer.notes
        for at, (argument, type) in enumerate(zip(self.arguments, declared.types, strict=True)):
            block = packer.block(f"argument {at + 1} of {self._signature.symbol}", argument, type)
            is_struct = self._signature.parameters[at].form == STRUCT
            self.blocks += (*block.reached(), *[block] * is_struct)
            yield block if is_struct else block.pointers.get(0, block.words()[0])

    def _places(self, spare: int) -> dict[Block, int]:
        offsets, end = {}, 0
        for block in self.blocks:
            offsets[block] = (end + _RED_ZONE + block.align) // max(block.align, 8) * max(block.align, 8)
            end = offsets[block] + len(block.content)
        if self.blocks and spare not in self._arenas:
            arena = self._arenas[spare] = spare_arena(spare, end + _RED_ZONE)
            arena.map[GUARD : GUARD + end + _RED_ZONE] = _POISON * (end + _RED_ZONE)
        return {block: self._arenas[spare].address + offset for block, offset in offsets.items()}


def allowed(block: Block) -> int:
    return READ if block.is_const else READ | WRITE
