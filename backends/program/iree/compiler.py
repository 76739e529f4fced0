"""Runs `iree-compile`, within limits, and tells how it failed."""

import importlib.util
import os
import re
import shlex
import shutil
from collections.abc import Sequence
from functools import cached_property
from importlib.metadata import version
from math import ceil
from pathlib import Path

from msgspec import Struct

from stridefuzz.backends.program.compiling import MOST_MEMORY_GB
from stridefuzz.backends.toolchain.process import Ending, ResourceLimits, Wording, excerpt, run
from stridefuzz.oracles.case.errors import BadInput, Untested
from stridefuzz.oracles.case.exchange import Grounds, Incident, Refusal

COMMAND, FLAGS, MEMORY = "STRIDEFUZZ_IREE_COMPILE", "STRIDEFUZZ_IREE_FLAGS", "STRIDEFUZZ_IREE_MEMORY_GB"
_WRITTEN_FOR = (3, 14)
# A compiler of the user's own may be a debug build.
_OWN_BUILD_SLOWDOWN = 5
# Workers are what runs in parallel. The rest only saves work, or keeps messages short.
_OUR_FLAGS = ("--mlir-disable-threading", "--iree-llvmcpu-debug-symbols=false", "--mlir-print-op-on-diagnostic=false")
# MLIR makes and frees many small objects. Larger caches and huge pages save it some 6% of its time.
_ALLOCATOR = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=1024:glibc.malloc.top_pad=16777216:glibc.malloc.hugetlb=1"}
_ERROR = re.compile(r"^(?:<stdin>:(\d+):\d+: |\S+: )?error: (.*)", re.MULTILINE)
_UNKNOWN_FLAG = re.compile(r"Unknown command line argument '(.*?)'\.")
_WORDING = Wording("the compiler", exited="ended with status {status} and no error message")
# This follows any error in generating code, and goes on to describe the CPU. If it comes first, a pass failed silently.
_CODEGEN_FAILED = "failed to run translation of source executable to target executable"
# How IREE says that it lacks something. Any other error, such as a verifier's after a pass, is one that nobody meant.
# What follows a type or an attribute may be the text of some operation, so it does not count.
LACKS = re.compile(
    r"(?i)(?:(?!(?:tensor|memref|vector|affine_map|strided)<).){0,160}"
    r"(?:failed to legalize operation|unsupported|not supported|unhandled|failed to emulate bit width"
    r"|failed to calculate total byte count|conversion to vm\.module failed)"
)
# No pass between these two phases touches a function, so this only parses and verifies.
_VERIFY = ("--compile-from=abi", "--compile-to=preprocessing")
# Types, attributes, operands and the names of dispatches differ between two occurrences of one error.
_PARTICULARS = re.compile(
    r"'?\(?\b(?:tensor|memref|vector|affine_map|strided)<.*|(?<=\")\(%.*"
    r"|\B[@%#][\w$.]+|\b[iuf]\d+(?:E\w+)?\b|\bbf16\b"
)


class CompileFailure(Struct, frozen=True):
    outcome: Refusal | Incident
    #: Each error that points at a line of the source, with that line.
    errors: tuple[tuple[int, Refusal], ...] = ()
    hit_limit: bool = False
    #: All that there is to say of it.
    log: str = ""


class IreeCompiler:
    def __init__(self, own_flags: Sequence[str] = ()) -> None:
        self.command = _words(COMMAND) or [_packaged()]
        self._slowdown = _OWN_BUILD_SLOWDOWN if _words(COMMAND) else 1
        if not shutil.which(self.command[0]):
            raise Untested(f"{self.command[0]!r} was not found or is not executable; check {COMMAND}")
        self.extra_flags = _replaced(own_flags, _words(FLAGS))
        gigabytes = os.environ.get(MEMORY) or str(MOST_MEMORY_GB)
        if not gigabytes.isdecimal():
            raise BadInput(f"{MEMORY} must be a whole number, not {gigabytes!r}")
        self._memory = int(gigabytes) << 30
        #: Flags of ours that this release does not have.
        self.unknown_flags: set[str] = set()

    def version(self) -> str:
        text = run([*self.command, "--version"]).output.decode(errors="replace")
        found = re.search("IREE compiler version (.*)", text)
        return found[1] if found else "unknown"

    def versions(self) -> dict[str, str]:
        return {"iree-compile": self.version(), "iree-base-runtime": version("iree-base-runtime")}

    def flags(self, drawn: Sequence[str]) -> list[str]:
        """The user's flags take the place of ours of the same name, which may occur only once."""
        return _replaced([flag for flag in drawn if _flag_name(flag) not in self.unknown_flags], self.extra_flags)

    def compile(self, source: str, drawn: Sequence[str], seconds: float) -> bytes | CompileFailure:
        """`seconds` are of CPU time, which a loaded machine does not stretch."""
        flags = self.flags([*drawn, *_OUR_FLAGS])
        # Symbolising a crash takes seconds, and the packaged compiler has no symbols.
        environment = _ALLOCATOR | os.environ | {"LLVM_DISABLE_SYMBOLIZATION": "1"}
        limits = ResourceLimits(ceil(seconds * self._slowdown), self._memory)
        ending = run([*self.command, "-", *flags], source.encode(), limits, environment=environment)
        if ending.status == 0:
            return ending.output
        if unknown := {_flag_name(flag) for flag in _UNKNOWN_FLAG.findall(ending.log)}:
            if unknown & (self.unknown_flags | set(map(_flag_name, self.extra_flags))):
                raise BadInput(f"iree-compile does not know {', '.join(sorted(unknown))}; check the flags, and {FLAGS}")
            self.unknown_flags |= unknown
            return self.compile(source, drawn, seconds)
        return _failure(ending)

    @cached_property
    def is_older(self) -> bool:
        """Than the release whose MLIR we write."""
        release = re.match(r"(\d+)\.(\d+)\.", self.version())
        return bool(release and (int(release[1]), int(release[2])) < _WRITTEN_FOR)

    def invalid(self, source: str, seconds: float) -> tuple[tuple[int, Refusal], ...]:
        """The lines that do not parse or verify. Unless the release is older, those are our mistake."""
        verified = self.compile(source, _VERIFY, seconds)
        errors = verified.errors if isinstance(verified, CompileFailure) else ()
        if errors and not self.is_older:
            line, refusal = errors[0]
            raise RuntimeError(f"stridefuzz wrote invalid MLIR: {refusal.message}\n{source.splitlines()[line - 1]}")
        return errors


def _failure(ending: Ending) -> CompileFailure:
    errors = [
        (line, _PARTICULARS.sub("_", message.partition(" that was explicitly")[0])[:160])
        for line, message in _ERROR.findall(ending.log)
    ]
    if ending.exceeded or ending.status < 0 or not errors:
        incident = ending.incident(_WORDING)
        return CompileFailure(incident, hit_limit=bool(ending.exceeded), log=incident.text)
    located = tuple((int(line), Refusal(message, _grounds(message))) for line, message in errors if int(line or 0))
    message = errors[0][1]
    cause = _CODEGEN_FAILED if message.startswith(_CODEGEN_FAILED) else ""
    log = "\n".join(excerpt(ending.log))
    refusal = Refusal(f"{message}\n{log}", _grounds(message), cause, is_vague=bool(cause))
    return CompileFailure(refusal, located, log=log)


def _grounds(message: str) -> Grounds:
    return Grounds.DECLINED if LACKS.match(message) else Grounds.ERROR


def _words(variable: str) -> list[str]:
    try:
        return shlex.split(os.environ.get(variable, ""))
    except ValueError as error:
        raise BadInput(f"{variable}: {error}") from None


def _replaced(flags: Sequence[str], others: Sequence[str]) -> list[str]:
    taken = set(map(_flag_name, others))
    return [*(flag for flag in flags if _flag_name(flag) not in taken), *others]


def _flag_name(flag: str) -> str:
    return "--" + flag.partition("=")[0].lstrip("-")


def _packaged() -> str:
    """The binary itself: the command of that name starts Python first, which doubles the cost of a small compile."""
    spec = importlib.util.find_spec("iree.compiler")
    if spec is None or not spec.submodule_search_locations:
        raise Untested(f"iree-base-compiler is not installed; install stridefuzz[iree], or set {COMMAND}")
    return str(next(Path(spec.submodule_search_locations[0]).glob("*/iree-compile"), "iree-compile"))
