"""Builds one variant of a user's CUDA code, through the cache: to PTX, or to a library with a host function."""

import os
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from stridefuzz.backends.call.c import inputs
from stridefuzz.backends.call.cuda.sources import CudaSources, nvcc
from stridefuzz.backends.call.variants import MissingSymbol
from stridefuzz.backends.memory.runtime import runtime
from stridefuzz.backends.ptx.library import CORE, core
from stridefuzz.backends.source_lines import is_users
from stridefuzz.backends.toolchain.cache import CacheEntry, cached
from stridefuzz.backends.toolchain.compiler import BuildError, host_compiler, library_file
from stridefuzz.oracles.case.errors import Untested
from stridefuzz.oracles.case.knobs import Knobs

PTX, CUBIN, LIBRARY = "kernel.ptx", "kernel.cubin", "kernel.so"
TYPES = "types.o"
EXPORT, _STAND_IN = (Path(__file__).with_name(name) for name in ("export.cuh", "runtime.cc"))
_VARIABLES = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN")
_HOST_FLAGS = (
    "-Xcompiler=-fPIC,-g1,-gdwarf-4,-fvisibility=hidden,-ffunction-sections,-fdata-sections",
    "--no-compress",
    "-c",
)
_CUDA_LIBRARIES = re.compile(r"-lcuda(?:rt.*)?")


def device_code(
    sources: CudaSources, defines: Knobs, users_files: set[Path], architecture: str, *, for_card: bool
) -> CacheEntry:
    """The PTX of a `__global__` function, and for a card its cubin. Raises `BuildError`."""

    def build(folder: Path, scratch: Path) -> list[Path]:
        flags = [*sources.compile_flags(defines), f"-arch=compute_{architecture}", "-ptx"]
        read = _compile_exporting(sources, flags, folder / PTX, scratch)
        if for_card:
            nvcc().run([f"-arch=sm_{architecture}", "-cubin", folder / PTX, "-o", folder / CUBIN])
        return read

    return _cached(sources, defines, users_files, ("device", architecture, for_card), build)


def host_library(
    sources: CudaSources, defines: Knobs, users_files: set[Path], architecture: str, *, for_card: bool
) -> CacheEntry:
    """Linked with CUDA's runtime, or with the stand-in. Raises `BuildError`."""
    support = [library_file(each) for each in (runtime(), *([] if for_card else [core()]))]

    def build(folder: Path, scratch: Path) -> list[Path]:
        code = f"sm_{architecture}" if for_card else f"compute_{architecture}"
        flags = [*sources.compile_flags(defines), f"-gencode=arch=compute_{architecture},code={code}", *_HOST_FLAGS]
        objects = [scratch / f"{number}.o" for number in range(len(sources.files))]
        with ThreadPoolExecutor(2) as beside:
            stand_in = None if for_card else beside.submit(_stand_in, architecture)
            pairs = zip(sources.files[1:], objects[1:], strict=True)
            others = [beside.submit(_compile, sources, file, flags, output, scratch) for file, output in pairs]
            read = _compile_exporting(sources, [*flags, "-DSF_HOST"], objects[0], scratch)
            read += [path for other in others for path in other.result()]
        libraries = sources.link_flags
        rule, options = scratch / "linked", "--gc-sections,-Bsymbolic,-z,defs,--wrap=__assert_fail"
        if stand_in:
            given: list[str | Path] = [
                *objects,
                stand_in.result().folder / "runtime.o",
                *support,
                f"-Wl,{options},--dependency-file={rule}",
            ]
            _link_with_stand_in(
                sources, [*given, *(each for each in libraries if not _CUDA_LIBRARIES.fullmatch(each))], folder
            )
        else:
            linking = [f"-Xlinker={options},--dependency-file={rule},{support[0]},-l:libcuda.so.1", "-shared"]
            given = [each.replace("-Wl,", "-Xlinker=", 1) for each in libraries]
            nvcc().run([*linking, *objects, *given, "-o", folder / LIBRARY], "", sources.home)
        linked = (
            path for path in inputs.listed_in(rule, sources.home) if not path.is_relative_to(tempfile.gettempdir())
        )
        return [*read, *linked, *(sources.home / each for each in libraries if not each.startswith("-"))]

    return _cached(
        sources, defines, users_files, ("host", architecture, for_card, [each.name for each in support]), build
    )


def host_types(sources: CudaSources, defines: Knobs, users_files: set[Path]) -> CacheEntry:
    """An object whose debugging information has the function's types, which are the same on the device."""

    def build(folder: Path, scratch: Path) -> list[Path]:
        (ours := scratch / "sf_types.cu").write_text(f"auto *sf_kernel = &{sources.symbol};\n")
        flags = [*sources.compile_flags(defines), f"-arch=compute_{sources.architecture}", "-Xcompiler=-g2,-gdwarf-4"]
        return _compile(sources, ours, [*flags, "-c", "-include", str(sources.files[0])], folder / TYPES, scratch)

    return _cached(sources, defines, users_files, "types", build)


def exporting_source(sources: CudaSources) -> str:
    """Compiles after the user's first file."""
    return f"#define SF_SYMBOL {sources.symbol}\n{EXPORT.read_text()}"


def _cached(
    sources: CudaSources,
    defines: Knobs,
    users_files: set[Path],
    what: object,
    build: Callable[[Path, Path], list[Path]],
) -> CacheEntry:
    own = [*sources.files, *inputs.named_in(sources.flags, sources.home)]
    users_files.update(own)

    def build_in_scratch(folder: Path) -> list[Path]:
        with tempfile.TemporaryDirectory() as scratch:
            return [*own, Path(__file__), EXPORT, _STAND_IN, *build(folder, Path(scratch))]

    key = (
        what,
        nvcc().identity,
        host_compiler("CXX", "c++").identity,
        sources,
        defines,
        list(map(os.environ.get, _VARIABLES)),
    )
    entry = cached("cuda", key, build_in_scratch)
    users_files.update(
        path for path in entry.inputs if is_users(str(path)) and not inputs.is_toolchains(path) and path.is_file()
    )
    return entry


def _compile_exporting(sources: CudaSources, flags: list[str], output: Path, scratch: Path) -> list[Path]:
    (ours := scratch / "sf_export.cu").write_text(exporting_source(sources))
    try:
        return _compile(sources, ours, [*flags, "-include", str(sources.files[0])], output, scratch)
    except BuildError as error:
        first = next((line for line in str(error).splitlines() if "error" in line), "")
        if not first.startswith(str(ours)):
            raise BuildError(str(error).replace(str(ours), str(sources.files[0]))) from None
        kind = "host" if "-DSF_HOST" in flags else "__global__"
        advice = f"give a template its arguments, as in {sources.symbol.partition('<')[0]}<float>"
        reason = first.partition("error: ")[2]
        raise MissingSymbol(
            f"there is no one {kind} function {sources.symbol} in {sources.files[0].name} ({advice}): {reason}"
        ) from None


def _compile(sources: CudaSources, file: Path, flags: Sequence[str], output: Path, scratch: Path) -> list[Path]:
    """Returns the files that it read, and those that it would have read in their place."""
    rule = scratch / f"{output.name}.headers"
    nvcc().run(["-O2", "-w", "-lineinfo", *flags, "-MD", "-MP", "-MF", rule, file, "-o", output], "", sources.home)
    headers = [path for path in inputs.listed_in(rule, sources.home) if path.parent != scratch]
    return [*headers, *_overriding([path for path in headers if is_users(str(path))], sources)]


def _overriding(headers: Sequence[Path], sources: CudaSources) -> Iterator[Path]:
    named = re.findall(r"(?:^|\0)(?:-I|--include-path|-isystem)[=\0]?([^\0]+)", "\0".join(sources.flags))
    searched = [sources.home / folder for each in named for folder in each.split(",")]
    for header in headers:
        for name in (header.relative_to(folder) for folder in searched if header.is_relative_to(folder)):
            yield from (folder / name for folder in (*searched, *(file.parent for file in sources.files)))


def _stand_in(architecture: str) -> CacheEntry:
    flags = ["-O1", "-w", f"-I{CORE}", f"-DSF_ARCHITECTURE={architecture.rstrip('af')}", *_HOST_FLAGS]

    def build(folder: Path) -> list[Path]:
        try:
            nvcc().run([*flags, _STAND_IN, "-o", folder / "runtime.o"])
        except BuildError as error:
            raise Untested(f"the stand-in for CUDA's runtime does not build with {nvcc().version}:\n{error}") from None
        return [_STAND_IN, CORE / "host.h"]

    return cached("cuda", (nvcc().identity, flags), build)


def _link_with_stand_in(sources: CudaSources, given: Sequence[str | Path], folder: Path) -> None:
    """A function that nothing defines gets a stub, which names it if it is ever called."""
    linker, arguments = (
        host_compiler("CXX", "c++"),
        ["-shared", "-Wl,--no-demangle,--wrap=exit", *given, "-o", folder / LIBRARY],
    )
    try:
        linker.run(arguments, "", sources.home)
    except BuildError as error:
        if not (lacking := sorted(set(re.findall(r"undefined (?:reference to `|symbol: )(\w+)", str(error))))):
            raise
        stubs = "".join(f'void {name}(void) {{ sf_lacking("{name}"); }}\n' for name in lacking)
        linker.run(
            ["-fPIC", "-w", *arguments, "-x", "c", "-"], f"void sf_lacking(const char *);\n{stubs}", sources.home
        )
