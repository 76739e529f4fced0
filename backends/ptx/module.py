"""A PTX module, whose kernels and variables are made ready for the core when they are first needed."""

import ctypes
import re
import struct
import weakref
from array import array
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from stridefuzz.backends.memory.permissions import READ, WRITE
from stridefuzz.backends.ptx.errors import Unsupported
from stridefuzz.backends.ptx.flatten import flatten
from stridefuzz.backends.ptx.handlers import handlers_for
from stridefuzz.backends.ptx.instructions import effect_of
from stridefuzz.backends.ptx.instructions.form import Effect
from stridefuzz.backends.ptx.library import (
    NO_OPERAND,
    REGISTER_BYTES,
    WINDOWS,
    NativeArea,
    NativeKernel,
    Space,
    core,
)
from stridefuzz.backends.ptx.literals import literal_bits
from stridefuzz.backends.ptx.places import Lines, site_of_lines, variable_name
from stridefuzz.backends.ptx.routine import Operand, Role, Routine, Step
from stridefuzz.backends.ptx.slots import assign_slots
from stridefuzz.backends.ptx.syntax import NAME, Declaration, Function, Source
from stridefuzz.backends.reach import Marks
from stridefuzz.backends.source_lines import is_users, source_line
from stridefuzz.oracles.case.probe import Point

_INSTRUCTION = struct.Struct("QQ4I4H")
_REFERENCE = re.compile(rf"(?:generic\s*\(\s*({NAME})\s*\)|({NAME}))\s*(?:\+\s*(\d{{1,12}}))?", re.ASCII)
_MOST_PARAMETER_BYTES = 32 << 10
#: By the address of its `NativeKernel`.
KERNELS: "weakref.WeakValueDictionary[int, PtxKernel]" = weakref.WeakValueDictionary()


class PtxModule:
    """Its methods raise `Unsupported` and `Damaged`. Relative paths in its line numbers start at `file`'s folder."""

    def __init__(self, text: str, file: Path) -> None:
        self.source = Source(text)
        self.lines = Lines(self.source, file)
        self._kernels: dict[str, PtxKernel] = {}
        #: The address of each variable in global and constant memory.
        self._variables: dict[tuple[int, str], int] = {}
        weakref.finalize(self, _free, self._variables).atexit = False

    def kernel(self, name: str) -> "PtxKernel":
        if name not in self._kernels:
            self._kernels[name] = PtxKernel(self, self.source.functions[name])
        return self._kernels[name]

    def address_of(self, variable: Declaration) -> int:
        """It keeps its contents from launch to launch, as on a card."""
        key = variable.position, variable.name
        if key not in self._variables:
            allowed = READ if variable.space == "const" else READ | WRITE
            name = (
                f"the {'constant' if variable.space == 'const' else 'device'} variable {variable_name(variable.name)}"
            )
            if variable.is_extern or not (
                address := core().ptx_allocate(min(variable.size, 1 << 40), allowed, name.encode(), True)
            ):
                raise Unsupported(f"{name}, which is external or too large")
            self._variables[key] = address
            content = b"".join(self._element(variable, text) for text in variable.initial[: variable.count])
            ctypes.memset(address, 0, variable.size)
            ctypes.memmove(address, content, len(content))
        return self._variables[key]

    def _element(self, variable: Declaration, text: str) -> bytes:
        if (bits := literal_bits(text, variable.type)) is None:
            reference = _REFERENCE.fullmatch(text)
            other = self.source.variables.get(reference[1] or reference[2]) if reference else None
            if not (reference and other and other.space in ("global", "const")):
                raise Unsupported(f"the initial value {text[:60]} of {variable.name}")
            bits = self.address_of(other) + int(reference[3] or 0)
        return bits.to_bytes(16, "little")[: variable.width]


def caveats() -> list[str]:
    """What the reader of a finding should know of the kernels that are loaded."""
    text = "The kernel has approximate instructions or tensor cores, whose last bits may be others on a card."
    return [text] * any(kernel.is_approximate for kernel in list(KERNELS.values()))


def reach() -> list[tuple[Point, bool]]:
    """As in a `Backend`, for the kernels that are loaded."""
    return [change for kernel in list(KERNELS.values()) for change in kernel.marks.changes()]


def _free(variables: dict[tuple[int, str], int]) -> None:
    for address in variables.values():
        core().ptx_free(address)


def parameter_places(entry: Function) -> list[tuple[int, int]]:
    """The offset and the size of each."""
    places, end = [], 0
    for parameter in entry.parameters:
        start = -(-end // parameter.align) * parameter.align
        places.append((start, parameter.size))
        end = start + parameter.size
    if end > _MOST_PARAMETER_BYTES:
        raise Unsupported(f"parameters of over {_MOST_PARAMETER_BYTES:,} bytes")
    return places


class PtxKernel:
    def __init__(self, module: PtxModule, entry: Function) -> None:
        self.module, self.name = module, entry.name
        if any(size != 1 for size in entry.directives.get("reqnctapercluster", ())):
            raise Unsupported("clusters of several blocks")
        self._places = parameter_places(entry)
        size = sum(self._places[-1]) if self._places else 0
        # A tensor map among them is aligned to 64 bytes or more.
        room = np.zeros(size + 256, np.uint8)
        skipped = -room.ctypes.data % 256
        self._parameters, start = room.data[skipped : skipped + size], room.ctypes.data + skipped
        addresses = {each.name: start + at for each, (at, _) in zip(entry.parameters, self._places, strict=True)}
        routine, constants = flatten(module.source, entry, addresses, module.address_of)
        effects = self._effects(routine)
        self.is_approximate = any(effect.is_approximate for effect in effects)
        self._origins = [(step.position, step.origins) for step in routine.steps]
        self._marks = np.zeros(len(routine.steps) + 1, np.uint8)
        self._guarded = {pc: step.opcode == "bra" for pc, step in enumerate(routine.steps) if step.guard is not None}
        self._found: dict[int, tuple[str, str]] = {}
        slots, poisoned, count = assign_slots(routine.steps, effects)
        self._operands, self._code = _encode(routine.steps, effects, slots)
        self._forms = [(step.opcode, effect.code) for step, effect in zip(routine.steps, effects, strict=True)]
        self._constants = np.repeat(np.array(constants, np.uint64), REGISTER_BYTES // 8)
        self._variables = (NativeArea * len(routine.variables))()
        for area, variable in zip(self._variables, routine.variables, strict=True):
            area.start, area.size, area.allowed = WINDOWS[variable.space] + variable.start, variable.size, READ | WRITE
            area.name, area.space = variable_name(variable.name, variable.space).encode(), Space[variable.space.upper()]
        self._place_words = array("Q", [word for place in self._places for word in place])
        required = entry.directives.get("reqntid")
        self._native = NativeKernel(
            np.frombuffer(self._code, np.uint8).ctypes.data,
            self._constants.ctypes.data,
            count * REGISTER_BYTES,
            poisoned * REGISTER_BYTES,
            ctypes.addressof(self._variables),
            len(routine.variables),
            NativeArea(start, size, READ, name=b"the kernel's parameters", bytes=start),
            self._place_words.buffer_info()[0],
            len(self._places),
            min(int(np.prod(entry.directives.get("maxntid", [0]), dtype=float)), 1024),
            (*required, 1, 1)[:3] if required else (0, 0, 0),
            any(effect.acquires for effect in effects),
            self._marks.ctypes.data,
        )
        self.address = ctypes.addressof(self._native)
        KERNELS[self.address] = self

    def give(self, parameters: Sequence[bytes]) -> None:
        """For the next launch. Each is at least as long as its parameter."""
        for (start, size), value in zip(self._places, parameters, strict=True):
            self._parameters[start : start + size] = value[:size]

    def instructions(self) -> Iterator[tuple[str, str, list[int], list[int]]]:
        """Of each: its opcode, the C that runs it, its operands, and the other fields of the core's `Instruction`."""
        operands = iter(self._operands)
        for form, (_, _, *fields) in zip(self._forms, _INSTRUCTION.iter_unpack(self._code), strict=True):
            yield *form, list(islice(operands, fields[-2])), fields

    def constants(self) -> list[int]:
        return self._constants[:: REGISTER_BYTES // 8].tolist()

    def place_of(self, pc: int) -> tuple[str, str]:
        """The user's line of an instruction, and its site as in an `Access`."""
        if pc not in self._found:
            lines = self.module.lines.of(*self._origins[pc])
            self._found[pc] = source_line(*lines[0]), site_of_lines(lines)
        return self._found[pc]

    @cached_property
    def marks(self) -> Marks:
        """A compiler may turn one branch into several, or into guards, so those of a line count as one."""
        lines = cache(lambda origin: [line for line in self.module.lines.of(*origin) if is_users(line[0])])
        found: list[tuple[Point, int, int]] = []
        for pc, (position, origins) in enumerate(self._origins):
            own = lines((0 if any(origins) else position, origins))
            found += [(Point(*line), pc, 3 if self._guarded.get(pc) else 1) for line in own]
            found += [(Point(*line, way), pc, way) for line in own[:1] if pc in self._guarded for way in (1, 2)]
        offsets, bits = (np.array([each[column] for each in found], np.intp) for column in (1, 2))
        return Marks([point for point, _, _ in found], self._marks, offsets, bits, None)

    def _effects(self, routine: Routine) -> list[Effect]:
        read = {part for step in routine.steps for operand in step.operands[1:] for part in operand.parts}
        read.update(part for step in routine.steps if _is_address(step) for part in step.operands[0].parts)
        effects = []
        for step in routine.steps:
            if step.opcode.startswith("atom.") and step.operands and read.isdisjoint(step.operands[0].parts):
                step.operands[0] = Operand(Role.DROPPED, step.operands[0].parts)
            try:
                effects.append(effect_of(step.opcode, tuple([(each.role, len(each.parts)) for each in step.operands])))
            except Unsupported as error:
                raise Unsupported(f"{error}, at {self.module.lines.in_words(step.position, step.origins)}") from None
            if effects[-1].writes and (_is_address(step) or min(step.operands[0].parts) < 0):
                raise self.module.source.damage(step.position, f"the result of {step.opcode} must be a register")
        return effects


def _is_address(step: Step) -> bool:
    return bool(step.operands) and step.operands[0].role is Role.ADDRESS


def _encode(steps: Sequence[Step], effects: Sequence[Effect], slots: dict[int, int]) -> tuple[array, bytes]:
    """The codes of all operands, and the instructions, which point into them."""

    def code(part: int) -> int:
        return slots[part] * REGISTER_BYTES if part >= 0 else ~part * REGISTER_BYTES + 1

    handlers = handlers_for(effect.code for effect in effects if effect.code)
    operands = array("I", [code(part) for step in steps for operand in step.operands for part in operand.parts])
    at, instructions = operands.buffer_info()[0], []
    for step, effect in zip(steps, effects, strict=True):
        count = sum([len(operand.parts) for operand in step.operands])
        instructions.append(
            _INSTRUCTION.pack(
                handlers.get(effect.code, 0),
                at,
                NO_OPERAND if step.guard is None else code(step.guard),
                0xFFFFFFFF * step.is_negated,
                step.target.step if step.target else 0,
                code(step.operands[-1].parts[0]) if effect.has_members else NO_OPERAND,
                effect.flow,
                len(step.operands[0].parts) if effect.writes else 0,
                count,
                effect.compared,
            )
        )
        at += count * operands.itemsize
    return operands, b"".join(instructions)
