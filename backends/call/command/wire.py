"""The messages between stridefuzz and the program of an `sf.Command`. docs/command.md defines them."""

import struct
from collections.abc import Callable, Sequence
from enum import IntEnum

import numpy as np
from msgspec import Struct

from stridefuzz.oracles.case.knobs import Knobs

GREETING, REQUEST, ANSWER = b"SFZ:HELO", b"SFZ:CALL", b"SFZ:DONE"
VERSION = 1
LONGEST_TEXT = 1 << 16
_WORD = struct.Struct("<Q")

#: Gives exactly that many bytes, or raises.
Read = Callable[[int], bytes]


class ValueType(IntEnum):
    """Of an argument or a returned value."""

    NONE = 0
    SIGNED = 1
    UNSIGNED = 2
    F64 = 3
    #: Only returned.
    F32 = 4
    #: Only passed.
    POINTER = 5


class Status(IntEnum):
    RAN = 0
    REFUSED = 1
    CRASHED = 2
    HUNG = 3
    UNAVAILABLE = 4
    #: Refused by the kernel itself, so the images come back.
    STOPPED = 5
    FAILED = 6


class Garbage(Exception):
    """The program's output breaks the protocol."""


class Parameter(Struct, frozen=True):
    type: ValueType
    #: For a pointer, its offset in bytes from the start of its image.
    word: int = 0
    image: int = 0


class Request(Struct):
    defines: Knobs
    #: The alignment and the bytes of each.
    images: list[tuple[int, bytes]]
    arguments: list[Parameter]


class RunnerAnswer(Struct):
    status: Status
    message: str
    returned: int | np.generic | None = None
    images: list[bytes] = []


def scalar(value: float | None) -> Parameter:
    if value is None:
        return Parameter(ValueType.NONE)
    if isinstance(value, float):
        return Parameter(ValueType.F64, int.from_bytes(struct.pack("<d", value), "little"))
    return Parameter(ValueType.SIGNED if value < 1 << 63 else ValueType.UNSIGNED, value % (1 << 64))


def spelt(defines: Knobs) -> dict[str, str]:
    """As they would follow -D."""
    return {name: str(int(value) if isinstance(value, bool) else value) for name, value in defines.items()}


def encode(number: int, request: Request) -> bytes:
    word = _WORD.pack
    parts = [REQUEST, word(number), word(len(request.defines))]
    for name, value in spelt(request.defines).items():
        for text in (name.encode(), value.encode()):
            parts += word(len(text)), text
    parts.append(word(len(request.images)))
    for alignment, image in request.images:
        parts += word(alignment), word(len(image)), image
    parts.append(word(len(request.arguments)))
    parts += [struct.pack("<3Q", each.type, each.image, each.word) for each in request.arguments]
    return b"".join(parts)


def read_greeting(read: Read) -> str:
    """What the program says that it runs on."""
    _expect(read, GREETING, "its greeting")
    if (version := _word(read)) != VERSION:
        raise Garbage(f"it speaks version {version} of the protocol, and this release speaks version {VERSION}")
    return _text(read)


def read_answer(read: Read, number: int, sizes: Sequence[int]) -> RunnerAnswer:
    """The answer to request `number`, whose images had those sizes."""
    _expect(read, ANSWER, "an answer")
    if (code := _word(read)) > max(Status):
        raise Garbage(f"it answered with the unknown status {code}")
    answer = RunnerAnswer(Status(code), _text(read))
    if answer.status == Status.RAN:
        answer.returned = _returned(_word(read), read(8))
    if answer.status in (Status.RAN, Status.STOPPED):
        for position, size in enumerate(sizes):
            if (length := _word(read)) != size:
                raise Garbage(f"it gave image {position} a length of {length:,} bytes, but was sent {size:,}")
            answer.images.append(read(size))
    # Coming last, the number also shows that no byte before it was lost or added.
    if (echoed := _word(read)) != number:
        raise Garbage(f"its answer to request {number} ends with {echoed}, where that number belongs")
    return answer


def _expect(read: Read, magic: bytes, what: str) -> None:
    if (start := read(len(magic))) != magic:
        raise Garbage(f"{what} must start with {magic!r}, but it wrote {start!r}; logs belong on standard error")


def _word(read: Read) -> int:
    return int.from_bytes(read(8), "little")


def _text(read: Read) -> str:
    if (length := _word(read)) > LONGEST_TEXT:
        raise Garbage(f"it announced a text of {length:,} bytes; the limit is {LONGEST_TEXT:,}")
    return read(length).decode(errors="replace").strip()


def _returned(code: int, word: bytes) -> int | np.generic | None:
    if code in (ValueType.SIGNED, ValueType.UNSIGNED):
        return int.from_bytes(word, "little", signed=code == ValueType.SIGNED)
    if code in (ValueType.F64, ValueType.F32):
        number = np.frombuffer(word, "<f8")[0]
        with np.errstate(all="ignore"):
            return number.astype(np.float32) if code == ValueType.F32 else number
    if code != ValueType.NONE:
        raise Garbage(f"it returned a value of the unknown type {code}")
    return None
