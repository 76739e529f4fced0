"""The devices of a file and their sequences, which may load and run one another."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from xdsl.dialects import builtin
from xdsl.ir import SSAValue

from stridefuzz.backends.aie.design import AieBuffer, Design, MemRef, Step
from stridefuzz.backends.aie.hardware import DEVICES
from stridefuzz.backends.aie.problems import Unreadable, broken
from stridefuzz.backends.aie.reader.arithmetic import numpy_type
from stridefuzz.backends.aie.reader.declarations import require_declarations
from stridefuzz.backends.aie.reader.frames import Action, Frame, HostMemory
from stridefuzz.backends.aie.reader.programs import BodyCompiler
from stridefuzz.backends.aie.reader.syntax import DesignParser, DeviceScope, HostProgram, Statement, handles, statement
from stridefuzz.backends.aie.steps import Configure, PatchAddress
from stridefuzz.oracles.case.buffer import MAX_BYTES
from stridefuzz.oracles.case.dma import last_element

MOST_STEPS = 200_000
_OPEN = (0, 0)


class Entry(NamedTuple):
    device: DeviceScope
    sequence: HostProgram

    def __str__(self) -> str:
        return f"@{self.sequence.name} of @{self.device.name}"


class _Load(Step):
    device: DeviceScope


@handles("aie.device")
def _device(parser: DesignParser) -> Statement:
    if parser.scope:
        parser.fail("aie.device cannot be inside another")
    parser.expects("(")
    name = parser.word()
    parser.expects(")")
    # mlir-aie's tests hold this placeholder. Whatever fits npu1 fits npu2.
    device = DEVICES.get("npu2" if name == "NPUDEVICE" else name) or parser.not_modelled(f"the device {name}")
    symbol = parser.parse_optional_symbol_name()
    design = Design(device, 2025, parser.source, notes=parser.notes)
    scope = parser.scope = DeviceScope("main", design, dict(parser.symbols))
    scope.op = op = statement(regions=[parser.parse_region()])
    attributes = parser.attributes()
    scope.name = design.name = attributes.take(
        "sym_name", str, symbol.data if symbol else _unnamed("main", parser.devices)
    )
    attributes.finish("dlti.dl_spec")
    if parser.devices.setdefault(scope.name, scope) is not scope:
        parser.fail(f"there are two devices named @{scope.name}; give each a name of its own")
    require_declarations(parser, op)
    parser.scope = None
    return op


@handles("aiex.runtime_sequence", "aie.runtime_sequence")
def _sequence(parser: DesignParser) -> Statement:
    sequences, line = parser.device.sequences, parser.line
    parser.is_spelt_as_2026 |= not parser.op_name.startswith("aiex")
    symbol = parser.parse_optional_symbol_name()
    arguments = parser.listed("()", parser.parse_argument)
    if parser.skips("attributes"):
        parser.attributes().finish("emit_parameter_sync_preamble")
    name, body = symbol.data if symbol else _unnamed("sequence", sequences), parser.parse_region(arguments)
    if name in sequences:
        parser.fail(f"there are two sequences named @{name}; give each a name of its own")
    sequences[name] = HostProgram(name, body, [argument.name.text for argument in arguments], line)
    return statement(regions=[body])


def _unnamed(default: str, taken: Mapping[str, object]) -> str:
    """Until late 2025 a file could have several without a name."""
    return f"{default}{len(taken) + 1}" if default in taken else default


def _load(parser: DesignParser, frame: Frame, name: str, line: int) -> None:
    if name not in parser.devices:
        raise Unreadable(f"@{name} is no device", line)
    if (kind := parser.devices[name].design.device) is not parser.design.device:
        raise broken(f"@{name} is an {kind.name}, and cannot be loaded onto an {parser.design.device.name}", line)
    parser.scope = parser.devices[name]
    frame.steps.append(_Load(parser.scope))


@handles("aiex.npu.load_pdi")
def _load_pdi(parser: DesignParser) -> Statement:
    attributes, line = parser.attributes(), parser.line
    name = attributes.take("device_ref", str) or parser.not_modelled("aiex.npu.load_pdi without a device_ref")
    attributes.finish("id", "size", "address")
    return statement(Action("host", lambda frame: _load(parser, frame, name, line)))


@handles("aiex.configure")
def _configure(parser: DesignParser) -> Statement:
    name, line = parser.symbol(), parser.line
    body = parser.parse_region()
    parser.attributes().finish()
    meanings = [op.meaning for op in body.walk() if isinstance(op, Statement)]
    parser.called |= {(name, meaning.sequence) for meaning in meanings if isinstance(meaning, _Run)}

    def configure(frame: Frame) -> Iterator[Any]:
        _load(parser, frame, name, line)
        yield from BodyCompiler(parser, "host").region(body)(frame)

    return statement(Action("host", configure), regions=[body])


class _Run(Action):
    sequence: str = ""


@handles("aiex.run")
def _run(parser: DesignParser) -> Statement:
    name, line = parser.symbol(), parser.line
    operands = parser.listed("()", parser.value)
    parser.expects(":")
    parser.listed("()", parser.parse_type)

    def run(frame: Frame) -> Iterator[Any]:
        if not (callee := parser.device.sequences.get(name)):
            raise Unreadable(f"@{parser.device.name} has no sequence @{name}", line)
        if [each.type for each in operands] != [each.type for each in callee.body.blocks[0].args]:
            raise Unreadable(f"@{name} takes other arguments", line)
        yield from BodyCompiler(parser, "host").region(callee.body)(frame, [frame[each] for each in operands])

    return statement(_Run("host", run, sequence=name))


def follow(parser: DesignParser, entry: Entry, scalars: Mapping[int, object]) -> Design:
    """Runs a sequence into a list of steps. It depends on no data but its scalars, which are 1 unless given."""
    parser.scope, (_, body, names, line) = entry.device, entry.sequence
    parser.line = line
    values = [
        _buffer(parser, name, value) or _scalar(parser, name, value, scalars.get(number))
        for number, (name, value) in enumerate(zip(names, body.blocks[0].args, strict=True))
    ]
    frame = Frame(parser.declared, None)
    frame.steps, frame.arguments = [], values
    for turns, _ in enumerate(BodyCompiler(parser, "host").region(body)(frame, values)):
        if max(turns, len(frame.steps)) > MOST_STEPS:
            raise Unreadable(f"the sequence is longer than the limit of {MOST_STEPS:,} steps", line)
    buffers = [value.buffer for value in values if isinstance(value, HostMemory)]
    for buffer in buffers:
        if buffer.type.shape == _OPEN:
            buffer.type = MemRef(buffer.type.dtype, (_elements_used(buffer, frame.steps),))
    if sum(buffer.type.nbytes for buffer in buffers) > MAX_BYTES:
        raise Unreadable(f"the arguments together are larger than the limit of {MAX_BYTES >> 20} MiB", line)
    first, *later = [
        replace(device.design, sequence=steps, arguments=buffers) for device, steps in _phases(entry, frame.steps)
    ]
    numbers = {number: name for number, name in enumerate(names) if not isinstance(values[number], HostMemory)}
    return replace(first, later=later, scalars=numbers)


def _phases(entry: Entry, steps: list[Step]) -> list[tuple[DeviceScope, list[Step]]]:
    """A device that is replaced before the host does anything with it has no part."""
    phases: list[tuple[DeviceScope, list[Step]]] = [(entry.device, [])]
    for step in steps:
        if isinstance(step, _Load):
            phases.append((step.device, []))
        else:
            phases[-1][1].append(step)
    return [phase for phase in phases if phase[1]] or phases[-1:]


def _buffer(parser: DesignParser, name: str, value: SSAValue) -> HostMemory | None:
    if not isinstance(type := value.type, builtin.MemRefType):
        return None
    is_open = type.get_shape() == (builtin.DYNAMIC_INDEX,)
    memref = MemRef(parser.dtype(type.element_type), _OPEN) if is_open else parser.memref(type)
    return HostMemory(AieBuffer(name, None, memref, parser.line))


def _scalar(parser: DesignParser, name: str, value: SSAValue, given: object) -> Any:
    dtype = numpy_type(value.type)
    if dtype is None or dtype.kind not in "ib":
        parser.not_modelled(f"an argument of type {value.type}")
    if given is None:
        parser.design.note(f"the argument {name} is not given, and is taken to be 1", parser.line)
    try:
        number, bits = int(str(1 if given is None else given), 0), 1 if dtype.kind == "b" else 8 * dtype.itemsize
    except ValueError:
        parser.fail(f"the argument {name} is an integer, not {given}")
    if not -(1 << bits - 1) <= number < 1 << bits:
        parser.fail(f"{number} does not fit the argument {name}, of type {value.type}")
    return np.uint64(number % (1 << 64)).astype(dtype)


def _elements_used(buffer: AieBuffer, steps: list[Step]) -> int:
    """The size that is given to a `memref<?xT>`."""
    ends = [0]
    for step in steps:
        if isinstance(step, PatchAddress) and step.buffer is buffer:
            raise Unreadable("patching in the address of a memref<?xT> is not modelled; give it a size", step.line)
        for used in step.task.descriptors if isinstance(step, Configure) else ():
            if used.buffer is buffer:
                dims = (*(used.dims or [(used.length, 1)]), (used.iteration or (1, 0))[:2])
                ends.append(used.offset + last_element(dims) + 1)
    return max(ends)
