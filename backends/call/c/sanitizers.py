"""A sanitizer's run time must be in a process from its start, and so cannot come with a kernel."""

from collections.abc import Iterable
from pathlib import Path

from stridefuzz.backends.call.c.files import bytes_at
from stridefuzz.oracles.case.errors import BadInput

_FLAG = "-fsanitize="
_LIKE_ADDRESS = {"address", "kernel-address", "hwaddress", "pointer-compare", "pointer-subtract", "leak"}
_REFUSED = {"thread", "memory", "dataflow", "safe-stack", "fuzzer", "fuzzer-no-link"}
NOTICE = "-fsanitize=address is left out of the build, and stridefuzz's own access checks take its place"


def _named_in(flag: str) -> list[str]:
    return flag.removeprefix(_FLAG).split(",") if flag.startswith(_FLAG) else []


def asks_for_address(flag: str) -> bool:
    return not _LIKE_ADDRESS.isdisjoint(_named_in(flag))


def without_address(flags: Iterable[str]) -> tuple[str, ...]:
    kept = []
    for flag in flags:
        if refused := _REFUSED.intersection(_named_in(flag)):
            raise BadInput(f"{_FLAG}{min(refused)} cannot run inside stridefuzz's workers; take it out of the flags")
        if not asks_for_address(flag):
            kept.append(flag)
        elif others := [name for name in _named_in(flag) if name not in _LIKE_ADDRESS]:
            kept.append(_FLAG + ",".join(others))
    return tuple(kept)


def refuse_if_sanitized(binary: Path) -> None:
    for name, letter in (("address", "a"), ("thread", "t"), ("memory", "m")):
        if bytes_at(binary, f"\0__{letter}san_init\0".encode()):
            raise BadInput(
                f"{binary} was built with {_FLAG}{name}, which cannot run inside stridefuzz's workers; "
                "give a build without it, or its sources, whose accesses stridefuzz then checks"
            )
