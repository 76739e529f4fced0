"""The Python side of `runtime.c`."""

import ctypes
import struct
import weakref
from enum import IntEnum
from functools import cache
from itertools import takewhile
from pathlib import Path

from stridefuzz.backends.toolchain.compiler import support_library
from stridefuzz.backends.user_code import reset_float_mode

MOST_FRAMES = 32
PARTS = ("runtime.c", "pages.c", "processors.c", "machine.c")


class Logged(IntEnum):
    READ_FAULT = 0
    WRITE_FAULT = 1
    SIGNAL = 2
    PROMISE = 3
    ASSERTION = 4
    ILLEGAL_INSTRUCTION = 5
    CONVENTION = 6
    EMULATOR_FAILED = 7


class LogRecord(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int64) for name in ("type", "first", "second", "line")),
        *((name, ctypes.c_char_p) for name in ("text", "file")),
    )


def joined(*names: str) -> str:
    """The text of some C files of this folder."""
    return "\n".join(Path(__file__).with_name(name).read_text() for name in names)


@cache
def runtime() -> ctypes.CDLL:
    library = support_library(joined(*PARTS))
    library.sf_call.argtypes = (ctypes.c_void_p, ctypes.c_void_p)
    library.sf_alarm.argtypes = (ctypes.c_long,)
    library.sf_install()
    return library


def records(count: int) -> list[LogRecord]:
    """The log of the latest call."""
    return list((LogRecord * count).in_dll(runtime(), "sf_log"))


def last_record() -> LogRecord:
    """Of the latest call. Its type is -1 if there was none."""
    return LogRecord.in_dll(runtime(), "sf_last_record")


def last_frames() -> list[int]:
    """The return addresses on the stack when the latest call crashed, innermost first."""
    return list(takewhile(bool, (ctypes.c_size_t * MOST_FRAMES).in_dll(runtime(), "sf_last_frames")))


def words(*values: int) -> bytes:
    """The argument of an entry."""
    return struct.pack(f"{len(values)}Q", *values)


def function_address(library: ctypes.CDLL, name: str) -> int:
    return ctypes.cast(library[name], ctypes.c_void_p).value or 0


def load_library(path: Path) -> ctypes.CDLL:
    """The library stays loaded for as long as the result lives."""
    library = ctypes.CDLL(str(path))
    reset_float_mode()
    weakref.finalize(library, ctypes.CDLL(None).dlclose, ctypes.c_void_p(library._handle)).atexit = False
    return library
