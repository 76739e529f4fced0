"""The Python side of the C files in this folder."""

import ctypes
from array import array
from collections.abc import Sequence
from enum import IntFlag
from functools import cache
from pathlib import Path

import numpy as np
from msgspec import Struct

from stridefuzz.backends.memory.runtime import runtime
from stridefuzz.backends.toolchain.compiler import support_library
from stridefuzz.oracles.case.buffer import Between, Buffer
from stridefuzz.oracles.case.dtypes import DTYPES, DType, limits
from stridefuzz.oracles.case.probe import Probe
from stridefuzz.oracles.case.structure import patterns_of

_SITES = 1 << 12
_COMPARISON = np.dtype([("left", "u8"), ("right", "u8"), ("width", "u4"), ("is_open", "u4")])
# `struct search`, in words: its head, the comparisons, and room for each buffer that a case may have.
_HEAD, _INPUTS, _INPUT_WORDS = 7, 7 + 3 * _SITES, 12
_COMPARISON_COUNT = 5
# A run that takes this many nanoseconds, as they are reckoned, is ended.
_ENDLESS = 500_000_000


class News(IntFlag):
    """What a run has reached that no run had before."""

    #: The operands of a comparison came closer.
    CLOSER = 1
    #: An edge had a new class of trip count.
    TRIPS = 2
    EQUAL = 4
    EDGE = 8
    #: A stray access, a crash or a refusal.
    FAILURE = 16
    ENDLESS = 32


class _Trace(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_uint64) for name in ("steps", "most_steps", "base", "edges"))


class Material(Struct):
    """The bytes that an input starts with."""

    slot: int
    parent: bytes
    #: Other bytes that it may hold. Without any, it stays as it is.
    donor: bytes | None
    #: The byte at which they were last changed.
    focus: int


@cache
def library() -> ctypes.CDLL:
    runtime()
    loaded = support_library("".join(Path(__file__).with_name(name).read_text() for name in ("trace.c", "mutate.c")))
    loaded.sf_search.argtypes = (ctypes.c_void_p, ctypes.c_uint32, ctypes.c_uint32)
    loaded.sf_search.restype = ctypes.c_uint64
    return loaded


class Tracer:
    """What it has seen belongs to the process, so a process has one."""

    def __init__(self) -> None:
        library().sf_begin_search()
        self._trace = _Trace.in_dll(library(), "sf_trace")
        self._words = np.zeros(_INPUTS + 64 * _INPUT_WORDS, np.uint64)
        self._address = self._words.ctypes.data
        #: The time that its runs have taken, in nanoseconds. It is reckoned from their steps, and so is repeatable.
        self.spent = 0.0

    @property
    def edges(self) -> int:
        return self._trace.edges

    def aim(self, probe: Probe, buffers: Sequence[Buffer], materials: Sequence[Material], dice: int) -> None:
        self._probe, self._materials = probe, materials
        self._data = [bytearray(len(each.parent) + 1) for each in materials]
        self._cost = probe.call_cost + sum(len(each.parent) for each in materials) / 16
        self._trace.base, words = probe.base, array("Q")
        for each, data in zip(materials, self._data, strict=True):
            width, *order = _rules(buffers[each.slot]) if each.donor else (0,) * 5
            words.extend((probe.addresses[each.slot], _address(each.parent)))
            words.extend((ctypes.addressof(ctypes.c_char.from_buffer(data)), _address(each.donor or b"")))
            words.extend((len(each.parent) // max(width, 1), width, *order, each.focus, 0))
        most_steps = int(_ENDLESS / probe.step_cost)
        self._words[:_HEAD] = probe.entry, _address(probe.arguments), probe.strays, dice, most_steps, 0, len(materials)
        self._words[_INPUTS : _INPUTS + len(words)] = words

    def search(self, runs: range) -> tuple[int, News]:
        """Stops at a run with news, and gives its number. Each sixteenth, from 0 on, leaves the data as it was."""
        steps = self._trace.steps
        news, last = divmod(library().sf_search(self._address, runs.start, runs.stop), 1 << 32)
        self.spent += (self._trace.steps - steps) * self._probe.step_cost + (last + 1 - runs.start) * self._cost
        return last, News(news)

    def data(self) -> dict[int, bytes]:
        """Of the latest run, by slot."""
        return {each.slot: bytes(data[:-1]) for each, data in zip(self._materials, self._data, strict=True)}

    def focus(self) -> dict[int, int]:
        """Where that was last changed."""
        places = self._words[_INPUTS + _INPUT_WORDS - 1 :: _INPUT_WORDS].tolist()
        return {each.slot: place for each, place in zip(self._materials, places, strict=False)}

    def comparisons(self) -> np.ndarray:
        """One from each site of the latest run that left the data as it was."""
        return self._words[_HEAD:_INPUTS].view(_COMPARISON)[: self._words[_COMPARISON_COUNT]].copy()


def _rules(buffer: Buffer) -> tuple[int, ...]:
    return _rules_of(DTYPES[buffer.dtype], buffer.domain)


@cache
def _finite(dtype: DType) -> Between:
    return Between(*limits(dtype))


def _rules_of(dtype: DType, domain: Between | str | None) -> tuple[int, ...]:
    """The fields of `struct input` from its width on."""
    width, sign = dtype.pattern.itemsize, 1 << dtype.bits - 1
    if domain is None or dtype.bits < 8:
        return width * (domain is None), 0, 0, 0, 0
    between = domain if isinstance(domain, Between) else _finite(dtype)
    if not dtype.is_float:
        shift = sign * dtype.is_signed
        return width, dtype.is_signed, int(between.lo) + shift, int(between.hi) + shift, between.step
    patterns = patterns_of(dtype, np.array([between.lo, between.hi])).tolist()
    if not dtype.is_signed:
        return width, 0, *patterns, 1
    return width, 2, *(sign - (each ^ sign) if each & sign else sign + each for each in patterns), 1


def _address(content: bytes) -> int:
    return ctypes.c_size_t.from_buffer(ctypes.c_char_p(content)).value
