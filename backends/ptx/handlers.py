"""Compiles the C of instructions, each only once on a machine."""

from collections.abc import Iterable
from contextlib import suppress

import msgspec

from stridefuzz.backends.memory.runtime import function_address
from stridefuzz.backends.ptx.library import compiled, core, headers
from stridefuzz.backends.toolchain.cache import cache_folder, digest_of
from stridefuzz.oracles.case.errors import Untested

_addresses: dict[str, int] = {}


def handlers_for(bodies: Iterable[str]) -> dict[str, int]:
    """The address of a function for each body. Those that are new are compiled together.

    The cache notes which bodies each was compiled with, so that a later process finds it in any order of kernels.
    """
    if missing := sorted(set(bodies) - _addresses.keys()):
        notes = cache_folder("handlers")
        for body in missing:
            with suppress(OSError, msgspec.DecodeError, Untested):
                if body not in _addresses:
                    _load(msgspec.json.decode((notes / digest_of(body)).read_bytes(), type=list[str]))
        if new := [body for body in missing if body not in _addresses]:
            _load(new)
            with suppress(OSError):
                for body in new:
                    (notes / digest_of(body)).write_bytes(msgspec.json.encode(new))
    return _addresses


def _load(bodies: list[str]) -> None:
    names = [f"ptx_{digest_of(body)}" for body in bodies]
    functions = (
        f"void {name}(Warp *warp, const Instruction *instruction, u32 lanes)\n{{\n{body}\n}}\n"
        for name, body in zip(names, bodies, strict=True)
    )
    core()
    library = compiled("\n".join([headers(), *functions]))
    for name, body in zip(names, bodies, strict=True):
        _addresses.setdefault(body, function_address(library, name))
