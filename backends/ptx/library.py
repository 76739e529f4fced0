"""The engine's C core, and its structures as `core/host.h` and `core/state.c` have them."""

import ctypes
from ctypes import Structure, c_char, c_char_p, c_int, c_uint64, c_void_p
from enum import IntEnum, IntFlag
from functools import cache
from pathlib import Path

from stridefuzz.backends.memory.runtime import runtime
from stridefuzz.backends.toolchain.compiler import support_library

CORE = Path(__file__).with_name("core")
_HEADERS = ("host.h", "numbers.h", "warp.h")
_PARTS = ("state", "order", "races", "areas", "accesses", "copies", "warps", "blocks", "launches")
ARITHMETIC = ("-fwrapv", "-ffp-contract=off", "-fno-math-errno", "-lm")
_FLAGS = ("-march=native", "-ftree-vectorize", "-fno-semantic-interposition", *ARITHMETIC)

WINDOWS = {"shared": 1 << 60, "local": 2 << 60}
MOST_SHARED = 227 << 10
REGISTER_BYTES, NO_OPERAND = 256, 0xFFFFFFFF


class Space(IntEnum):
    GLOBAL, SHARED, LOCAL = range(3)


class Sort(IntEnum):
    STRAY, RACE, SUSPECTED_RACE, FAULT, TRAP, ASSERTION, PROMISE, DEADLOCK, REFUSED, UNSUPPORTED = range(10)


class Option(IntFlag):
    REVERSED_WARPS = 1
    OTHER_POISON = 2
    TILED = 4
    INVERT_SUSPECTED_READS = 8
    TRACE_UNWRITTEN_READS = 16


class Manner(IntFlag):
    STRONG = 1
    UPDATE = 4
    ASYNCHRONOUS = 32


def _words(names: str) -> list[tuple[str, type]]:
    return [(name, c_uint64) for name in names.split()]


class NativeArea(Structure):
    _fields_ = (
        *_words("start size allowed mask low high"),
        ("name", c_char_p),
        *_words("space bytes is_written pages launch"),
    )


class NativeCall(Structure):
    """An area for each piece of a buffer follows it."""

    _fields_ = (*_words("seed options inverted_reads heartbeat buffer_count"),)


class NativeKernel(Structure):
    _fields_ = (
        *_words("code constants register_bytes poisoned_bytes variables variable_count"),
        ("parameters", NativeArea),
        *_words("parameter_places parameter_count most_threads"),
        ("required_block", c_uint64 * 3),
        *_words("acquires marks"),
    )


class Party(Structure):
    _fields_ = (*_words("kernel pc"), ("block", c_uint64 * 3), ("thread", c_uint64 * 3), *_words("is_write manner"))


class Record(Structure):
    _fields_ = (
        *_words("sort"),
        ("party", Party),
        ("other", Party),
        *_words("address size"),
        ("area", NativeArea),
        ("text", c_char * 256),
    )


class Status(Structure):
    _fields_ = (*_words("records unwritten_reads is_cut_short is_in_kernel"), ("loop", Party))


@cache
def headers() -> str:
    return "".join((CORE / name).read_text() for name in _HEADERS)


def core_source() -> str:
    """Less the headers."""
    return "".join((CORE / f"{part}.c").read_text() for part in _PARTS)


def compiled(source: str) -> ctypes.CDLL:
    """For this very processor, whose features are therefore part of the text by which it is cached."""
    return support_library(f"/* {_processor()} */\n{source}", flags=_FLAGS)


@cache
def _processor() -> str:
    with Path("/proc/cpuinfo").open() as lines:
        return next((line.strip() for line in lines if line.startswith(("flags", "Features"))), "")


@cache
def core() -> ctypes.CDLL:
    runtime()
    library = compiled(headers() + core_source())
    library.ptx_allocate.argtypes, library.ptx_allocate.restype = (c_uint64, c_uint64, c_char_p, c_int), c_void_p
    library.ptx_adopt.argtypes, library.ptx_adopt.restype = (c_uint64, c_uint64, c_void_p, c_char_p), c_void_p
    library.ptx_free.argtypes = library.ptx_begin.argtypes = (c_void_p,)
    return library
