"""The port at which a tile takes control packets, which read and write its locks and its memory."""

from collections.abc import Generator, Iterator

from stridefuzz.backends.aie.hardware import MOST_LOCK_VALUE, WORD, Channel
from stridefuzz.backends.aie.problems import Unreadable
from stridefuzz.backends.aie.registers.addresses import Unit, register_at
from stridefuzz.backends.aie.registers.resources import numbered_locks
from stridefuzz.backends.aie.simulator.array import Array
from stridefuzz.backends.aie.simulator.channels import ChannelAgent
from stridefuzz.backends.aie.simulator.memory import Accessor
from stridefuzz.backends.aie.simulator.signals import Agent

_WRITE, _READ = 0, 1


class ControlPort(ChannelAgent):
    def __init__(self, channel: Channel, array: Array) -> None:
        super().__init__(channel, array)
        tile, design = channel.tile, array.design
        self._locks = numbered_locks(design, tile)
        self.line = next(flow.line for flow in design.flows if channel[::2] in (flow.source[::2], flow.target[::2]))
        array.ready.append(self._idle.pop())

    def _run(self) -> Iterator[list[Agent]]:
        while self.inlet:
            header = yield from self._word()
            address, words, operation, reply_to = (
                header % (1 << 20),
                (header >> 20 & 3) + 1,
                header >> 22 & 3,
                header >> 24 & 31,
            )
            addresses = range(address, address + words * WORD, WORD)
            if not header.bit_count() % 2 or operation not in (_WRITE, _READ):
                raise self._not_modelled(f"the header {header:#010x}, which is no read or write with odd parity")
            if operation == _WRITE:
                for address in addresses:
                    self._access(address, (yield from self._word()))
            elif reply_to in self.outlets:
                yield from self.send(self.outlets[reply_to], b"".join([self._access(each, None) for each in addresses]))
            else:
                raise self._not_modelled(f"a reply with the id {reply_to}, which no aie.packet_flow carries")
        yield []

    def _word(self) -> Generator[list[Agent], None, int]:
        assert self.inlet
        inlet, stream = self.inlet, self.inlet.stream
        stream.asked[inlet.number] += WORD
        stream.advance()
        if stream.frontier < stream.asked[inlet.number]:
            self.stream = stream
            yield inlet.waiters
            self.stream = None
        return int.from_bytes(inlet.take(WORD), "little")

    def _access(self, address: int, value: int | None) -> bytes:
        """Writes a word, or reads it if there is no value."""
        array, tile, by = self._array, self.channel.tile, Accessor(self.channel, self.line)
        register = register_at(array.design.device.rows[tile.row], address)
        if register and register.unit is Unit.LOCK and (lock := self._locks.get(register.number)):
            if value is not None:
                array.set_lock(lock, value & MOST_LOCK_VALUE, self.line)
            return array.locks[lock].value.to_bytes(WORD, "little")
        if not (place := array.memories.at(tile, address)):
            raise self._not_modelled(f"the address {address:#x}, where no buffer or lock is declared")
        if value is not None:
            array.memories.write(place, address - place.start, value.to_bytes(WORD, "little"), by)
        return bytes(array.memories.read(place, address - place.start, WORD, by))

    def _not_modelled(self, what: str) -> Unreadable:
        return Unreadable(f"a control packet for {self.channel.tile} is not modelled: it has {what}", self.line)
