"""Turns the host's register writes into tasks, lock values and words of memory."""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from stridefuzz.backends.aie.design import AieBuffer, Descriptor, Design, Iteration, LockUse, Step, Task
from stridefuzz.backends.aie.hardware import (
    ALL_BITS,
    CORE,
    MEMORY,
    MOST_LOCK_VALUE,
    MOST_RUNS,
    SHIM,
    WORD,
    Channel,
    Tile,
)
from stridefuzz.backends.aie.problems import Unreadable, broken
from stridefuzz.backends.aie.registers import addresses, fields
from stridefuzz.backends.aie.registers.addresses import ENABLE, RESET, Register, Unit
from stridefuzz.backends.aie.registers.resources import Resources
from stridefuzz.backends.aie.steps import (
    Await,
    Configure,
    ControlCore,
    PatchAddress,
    ResetChannel,
    Rewrite,
    SetLock,
    Start,
    WriteRegister,
    WriteWord,
)

_Key = tuple[Tile, int]


class _Registers:
    """Those of one descriptor."""

    def __init__(self, words: int) -> None:
        self.words, self.line = [0] * words, 0
        self.patch: PatchAddress | None = None
        #: Kept until the next write, since a descriptor counts its iterations from one task to the next.
        self.descriptor: Descriptor | None = None


def translate(design: Design) -> Design:
    """The same lowered design, whose sequence neither names registers nor drives a channel that takes a trace."""
    design = replace(design, buffers=list(design.buffers), locks=list(design.locks))
    design.sequence = list(_Translation(design).steps())
    return design


class _Translation:
    def __init__(self, design: Design) -> None:
        self._design, self._rows, self._resources = design, design.device.rows, Resources(design)
        self._registers: dict[_Key, _Registers] = {}
        #: The descriptors that are written as operations, each with the task that it is part of.
        self._declared: dict[_Key, Task] = {}
        for task in design.tasks:
            self._declare(task)

    def steps(self) -> Iterator[Step]:
        design = self._design
        for flow in design.flows:
            if flow.target in design.traced:
                raise Unreadable(f"a trace and data that share {flow.target} are not modelled", flow.line)
        for step in design.sequence or ():
            if isinstance(step, WriteRegister):
                yield from self._write(step)
            elif isinstance(step, PatchAddress):
                yield from self._patch(step)
            elif isinstance(step, Start) and design.channel(step.task.channel, step.line) in design.traced:
                continue
            elif not (isinstance(step, Await) and design.channel(step.channel, step.line) in design.traced):
                if isinstance(step, Configure):
                    self._declare(step.task)
                yield step

    def _declare(self, task: Task) -> None:
        tile = self._design.channel(task.channel, task.line).tile
        for descriptor in task.descriptors:
            if descriptor.id is not None:
                self._declared[tile, descriptor.id] = task
                self._registers.pop((tile, descriptor.id), None)

    def _write(self, step: WriteRegister) -> Iterator[Step]:
        tile, line, value = step.tile, step.line, step.value & step.mask
        kind = self._rows[tile.row]
        register = addresses.register_at(kind, step.address)
        unit = register and register.unit
        if not register or (unit in (Unit.QUEUE, Unit.LOCK) and step.mask != ALL_BITS):
            what = "a masked write to" if register else "a write to"
            raise Unreadable(f"{what} the register {step.address:#x} of a {kind.name} is not modelled", line)
        if unit is Unit.MEMORY:
            yield WriteWord(*self._resources.memory(tile, step.address, line), value, line, step.mask)
        elif unit is Unit.LOCK:
            yield SetLock(self._resources.lock(tile, register.number, line), value & MOST_LOCK_VALUE, line)
        elif unit is Unit.DESCRIPTOR:
            yield from self._write_descriptor(step, register)
        elif unit is Unit.QUEUE:
            if (channel := addresses.channel_of(tile, kind, register)) not in self._design.traced:
                yield Start(self._task(channel, value, line), line)
        elif unit is Unit.CHANNEL_CONTROL:
            channel = addresses.channel_of(tile, kind, register)
            if others := value & ~addresses.CONTROLLER & (ALL_BITS if kind is SHIM else ~RESET):
                raise Unreadable(f"the bits {others:#x} of the control register of {channel} are not modelled", line)
            if value & RESET:
                yield ResetChannel(channel, line)
        elif unit is Unit.CORE_CONTROL:
            enable, reset = (bool(value & bit) if step.mask & bit else None for bit in (ENABLE, RESET))
            yield ControlCore(tile, enable, reset, line)
        elif unit is Unit.TRACE:
            self._design.note_tracing()

    def _write_descriptor(self, step: WriteRegister, register: Register) -> Iterator[Step]:
        kind, key = self._rows[step.tile.row], (step.tile, register.number)
        if is_new := key not in self._registers:
            self._registers[key] = _Registers(len(addresses.descriptor_addresses(kind, 0)))
            if self._declared.pop(key, None) and (register.word or step.mask != ALL_BITS):
                raise Unreadable("changing a part of a descriptor that an operation wrote is not modelled", step.line)
        registers = self._registers[key]
        before = registers.words[register.word], registers.patch
        registers.words[register.word] = before[0] & ~step.mask | step.value & step.mask
        if register.word == fields.FIELDS[kind]["buffer_offset"].word:
            registers.patch = None
        registers.line, registers.descriptor = step.line if not register.word else registers.line, None
        if is_new or before != (registers.words[register.word], registers.patch):
            yield Rewrite(*key, step.line)

    def _patch(self, step: PatchAddress) -> Iterator[Step]:
        kind = self._rows[step.tile.row]
        register = addresses.register_at(kind, step.address)
        if kind is not SHIM or not register or (register.unit, register.word) != (Unit.DESCRIPTOR, 1):
            raise Unreadable(
                "a patch of anything but the address in a shim tile's descriptor is not modelled", step.line
            )
        if step.offset % WORD:
            raise broken(f"an address must be a whole number of 32-bit words, not {step.offset} bytes", step.line)
        yield from self._write_descriptor(WriteRegister(step.tile, step.address, step.offset, step.line), register)
        self._registers[step.tile, register.number].patch = step

    def _task(self, channel: Channel, pushed: int, line: int) -> Task:
        kind = self._rows[channel.tile.row]
        runs, token = (pushed >> addresses.REPEAT_SHIFT) % MOST_RUNS + 1, bool(pushed >> addresses.TOKEN_SHIFT)
        task = Task(channel, [], None, line, runs, token)
        number, positions = pushed % (1 << fields.FIELDS[kind]["next_bd"].bits), dict[int, int]()
        while number not in positions:
            positions[number] = len(task.descriptors)
            if declared := self._declared.get((channel.tile, number)):
                return _continued(task, declared, number)
            if (channel.tile, number) not in self._registers:
                raise self._never_written(channel, number, line)
            registers = self._registers[channel.tile, number]
            values = fields.unpack(kind, registers.words)
            registers.descriptor = registers.descriptor or self._descriptor(channel, number, values, line)
            task.descriptors.append(registers.descriptor)
            if not values["use_next_bd"]:
                return task
            number = values["next_bd"]
        task.loop_to = positions[number]
        return task

    def _never_written(self, channel: Channel, number: int, line: int) -> Exception:
        design = self._design
        if any(design.channel(task.channel, line).tile == channel.tile for task in design.tasks):
            return Unreadable(f"no descriptor of {channel.tile} is known as {number}; give it that bd_id", line)
        return broken(f"{channel} is started on descriptor {number}, which nothing has written", line)

    def _descriptor(self, channel: Channel, number: int, values: Mapping[str, int], pushed_at: int) -> Descriptor:
        tile, kind, registers = channel.tile, self._rows[channel.tile.row], self._registers[channel.tile, number]
        line = registers.line or pushed_at
        if not values["valid_bd"]:
            raise broken(f"descriptor {number} of {tile} is not marked as valid", line)
        if values["compression"] or values["suppress_tlast"]:
            raise Unreadable("a descriptor that compresses its data or suppresses TLAST is not modelled", line)
        dims, padding = fields.pattern(kind, values)
        buffer, offset = self._memory(tile, registers, values["buffer_offset"], line)
        descriptor = Descriptor(buffer, offset, values["buffer_length"], dims, line=line, id=number, in_words=True)
        descriptor.padding = padding if channel.direction == "MM2S" else ()
        descriptor.packet = values["packet_id"] if values["enable_packet"] else None
        if size := values["iteration_size"]:
            descriptor.iteration = Iteration(size + 1, values["iteration_stride"] + 1, values["iteration_current"])
        if values["lock_acq_enable"]:
            # A negative value waits for at least as much, and takes it.
            value = fields.signed(values["lock_acq_val"])
            descriptor.acquire = self._lock_use(tile, values["lock_acq_id"], abs(value), line, exact=value >= 0)
        if value := fields.signed(values["lock_rel_val"]):
            descriptor.release = self._lock_use(tile, values["lock_rel_id"], value, line, exact=False)
        return descriptor

    def _lock_use(self, tile: Tile, number: int, value: int, line: int, *, exact: bool) -> LockUse:
        if self._rows[tile.row] is MEMORY:
            side, number = divmod(number, MEMORY.locks)
            tile = self._beside(tile, side, line)
        return LockUse(self._resources.lock(tile, number, line), value, exact)

    def _memory(self, tile: Tile, registers: _Registers, offset: int, line: int) -> tuple[AieBuffer, int]:
        kind, address = self._rows[tile.row], offset * WORD
        if kind is SHIM:
            if not (registers.patch and registers.patch.buffer):
                raise Unreadable("an address that no address_patch has set to an argument is not modelled", line)
            return registers.patch.buffer, offset // WORD
        if kind is not CORE:
            side, address = divmod(address, MEMORY.memory)
            # mlir-aie's hardware tests reach the own memory from 0 on, in the first column.
            tile = self._beside(tile, side, line) if side or tile.column else tile
        return self._resources.memory(tile, address, line)

    def _beside(self, tile: Tile, side: int, line: int) -> Tile:
        """A memory tile numbers the locks and the memory of its western neighbour, then its own, then the eastern."""
        other = Tile(tile.column + side - 1, tile.row)
        if side > 2 or not self._design.device.has(other):
            raise broken(f"the descriptor names a lock or memory of {other}, which {tile} cannot reach", line)
        return other


def _continued(task: Task, declared: Task, number: int) -> Task:
    """Goes on with a chain that operations wrote, from its descriptor `number`."""
    chain = declared.descriptors
    first = [descriptor.id for descriptor in chain].index(number)
    task.descriptors += chain[first:]
    if declared.loop_to is not None:
        task.loop_to = len(task.descriptors)
        task.descriptors += chain[declared.loop_to :]
    return task
