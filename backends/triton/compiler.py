"""Compiles a launch with Triton's own passes, through our cache and with no driver."""

import hashlib
import warnings
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import triton
from msgspec import Struct
from triton.backends.compiler import GPUTarget
from triton.runtime.errors import OutOfResources

from stridefuzz.backends.toolchain.cache import cached
from stridefuzz.backends.triton import front_end, internals
from stridefuzz.backends.triton.additions import Additions
from stridefuzz.backends.triton.launch import DoesNotCompile, TritonLaunch

_FILE = "compiled"


class Compiled(Struct):
    name: str
    ptx: str
    #: Only for a card, since ptxas takes a third of the time.
    cubin: bytes
    threads: int
    shared: int
    #: The bytes of global memory that each program needs, as for its tensor descriptors.
    scratch: int
    cluster: int
    has_claims: bool
    #: How to make the tensor map of each descriptor among the parameters.
    descriptors: list[dict[str, Any]]


class Processor(Struct, frozen=True):
    target: GPUTarget
    most_shared: int
    needs_cubin: bool


def compile_launch(launch: TritonLaunch, processor: Processor, additions: Additions) -> Compiled:
    """Raises `DoesNotCompile`."""
    target = processor.target
    # Where assertions are off, Triton makes its checks for overflow only to drop them.
    is_debug = bool(launch.values.get("debug", launch.kernel.debug) or triton.knobs.runtime.debug)
    options = {"debug": is_debug or additions.checks_claims} | ({} if is_debug else {"sanitize_overflow": False})
    try:
        source, options = front_end.source_for(
            TritonLaunch(launch.kernel, launch.grid, launch.values | options), target
        )
        file = launch.kernel.fn.__code__.co_filename
        key = (
            _compiler(),
            processor,
            repr(additions),
            source.hash(),
            source.signature,
            file,
            options,
            internals.environment(),
        )
    except Exception as error:
        raise DoesNotCompile.of(error) from error

    def build(folder: Path) -> list[Path]:
        (folder / _FILE).write_bytes(msgspec.msgpack.encode(_compile(source, options, processor, additions)))
        return []

    entry = cached("triton", key, build)
    compiled = msgspec.msgpack.decode((entry.folder / _FILE).read_bytes(), type=Compiled)
    if compiled.shared > processor.most_shared and not additions.checks_claims:
        raise DoesNotCompile.of(OutOfResources(compiled.shared, processor.most_shared, "shared memory"))
    return compiled


@cache
def _compiler() -> object:
    """Triton's own key reads all of its hundreds of megabytes, which takes longer than most replays."""
    files = [*Path(triton.__file__).parent.glob("_C/libtriton*"), *Path(triton.__file__).parent.rglob("*.py")]
    states = sorted((str(file), (state := file.stat()).st_size, state.st_mtime_ns) for file in files)
    ours = [Path(__file__).with_name(f"{name}.py").read_bytes() for name in ("compiler", "additions", "hints")]
    return triton.__version__, hashlib.sha256(repr((states, ours)).encode()).hexdigest()


def _compile(source: Any, options: Any, processor: Processor, additions: Additions) -> Compiled:
    stages: dict[str, Any] = {}
    front_end.backend(processor.target).add_stages(stages, options, source.language)
    facts, made = {"target": processor.target, **vars(options)}, {}
    try:
        with additions.applied(), warnings.catch_warnings(action="ignore"):
            module = front_end.first_ir(source, options, processor.target)
        for name, stage in stages.items():
            if name != "cubin" or processor.needs_cubin:
                module = made[name] = stage(module, facts)
    except Exception as error:
        raise DoesNotCompile.of(error) from error
    return Compiled(
        facts["name"],
        made["ptx"],
        made.get("cubin", b""),
        facts["num_warps"] * processor.target.warp_size,
        facts["shared"],
        facts["global_scratch_size"],
        facts["num_ctas"],
        additions.has_claims,
        facts["tensordesc_meta"] or [],
    )
