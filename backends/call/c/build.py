"""Builds one variant of a user's kernel twice, with their flags and with access checks, into the cache."""

import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from stridefuzz.backends.call.c import checks
from stridefuzz.backends.call.c.signature import Signature
from stridefuzz.backends.call.c.sources import Sources, compiler_for, is_c
from stridefuzz.backends.toolchain.cache import cache_folder
from stridefuzz.backends.toolchain.compiler import BuildError
from stridefuzz.oracles.case.knobs import Knobs

PLAIN, CHECKED, _FACTS = "plain.so", "checked.so", "facts.json"
_MOST_CACHED = 2000
# These would link in code that flushes subnormals in the whole process, the reference included.
_NOT_FOR_LINKING = ("-ffast-math", "-Ofast", "-funsafe-math-optimizations", "-s", "-c")
# Hidden, or else g++ has all builds in the process share the statics of templates and inline functions.
_ALWAYS = ("-fPIC", "-fvisibility=hidden", "-g2", "-gdwarf-4", "-fno-lto", "-w")
_UNDEFINED_MACRO = re.compile(r"""^(.*?):(\d+):\d+: warning: ["'](\w+)["'] is not defined""", re.M)


class MissingSymbol(BuildError):
    pass


class Facts(Struct):
    signature: Signature
    #: Of the access-checked library in memory, and whether that is all the memory that it has of its own.
    image_size: int = 0
    is_self_contained: bool = False


class Build(Struct):
    folder: Path
    facts: Facts
    #: What looks wrong in the build, though it went through.
    warnings: list[str]
    remarks: list[str]


def exporting_source(symbol: str, overload: str = "") -> str:
    """What follows the user's source, so that a static function or a template can be called too."""
    exported = '__attribute__((used, visibility("default")))'
    address = f"static_cast<{overload}>(&{symbol})" if overload else f"&{symbol}"
    return (
        f"#ifdef __cplusplus\n{exported} auto *sf_kernel = {address};\n"
        f"#else\n{exported} __typeof__({symbol}) *sf_kernel = &{symbol};\n#endif\n"
    )


def as_input(file: Path) -> list[str]:
    """Arguments that compile `file` followed by the standard input."""
    return ["-include", str(file), "-x", "c" if is_c(file) else "c++", "-"]


def link_flags(sources: Sources) -> list[str]:
    own = [flag for flag in sources.flags if flag not in _NOT_FOR_LINKING and not flag.startswith("-std=")]
    return [*own, "-w", "-lm"]


def build(sources: Sources, defines: Knobs) -> Build:
    """Raises `BuildError`. The cache goes by the preprocessed text, so any change to a header or macro counts."""
    digest, warnings = hashlib.sha256(), []
    ours = [file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py"))]
    digest.update(repr((ours, checks.checks().libraries, sources.home, sources.symbol, sources.checks)).encode())
    for file in sources.files:
        compiler, flags = compiler_for(file), sources.compile_flags(file, defines)
        with tempfile.TemporaryDirectory() as temporary:
            listing = ["-E", "-dD", "-Wundef", "-Wno-error", "-o", f"{temporary}/listing"]
            said = compiler.run([*flags, *listing, *as_input(file)], folder=sources.home)
            preprocessed = Path(temporary, "listing").read_bytes()
        digest.update(repr((compiler, flags)).encode() + preprocessed)
        for path, line, macro in _UNDEFINED_MACRO.findall(said):
            if not macro.startswith("_"):
                warnings.append(f"{Path(path).name}:{line} tests the macro {macro}, which is never defined and so is 0")
    for flag in sources.flags:
        if os.path.isfile(sources.home / flag):  # noqa: PTH113 (a flag may be too long for a path)
            digest.update((sources.home / flag).read_bytes())
    folder = cache_folder("kernels") / digest.hexdigest()[:32]
    if not (folder / _FACTS).exists():
        _build_into(folder, sources, defines)
    os.utime(folder)
    facts = msgspec.json.decode((folder / _FACTS).read_bytes(), type=Facts)
    return Build(folder, facts, list(dict.fromkeys(warnings)), sources.caveats(folder / PLAIN))


def likely_files(sources: Sources) -> list[Path]:
    """The files, with the one that seems to define the kernel first."""
    name = re.escape(sources.symbol.partition("<")[0].rpartition(":")[2])
    definition = re.compile(rf"\b{name}\s*\([^;{{]*\{{".encode())
    return sorted(sources.files, key=lambda file: not definition.search(file.read_bytes()))


def _build_into(folder: Path, sources: Sources, defines: Knobs) -> None:
    # pyelftools is needed only when the cache misses.
    from stridefuzz.backends.call.c import dwarf, elf

    with tempfile.TemporaryDirectory(dir=folder.parent) as temporary, ThreadPoolExecutor(1) as beside:
        unfinished = Path(temporary, "build")
        unfinished.mkdir()
        checked = beside.submit(_build_checked, sources, defines, unfinished / CHECKED) if sources.checks else None
        overload = _build_library(sources, defines, unfinished / PLAIN, None)
        facts = Facts(replace(dwarf.read_signature(unfinished / PLAIN, sources.symbol), overload=overload))
        if checked:
            checked.result()
            facts.image_size = elf.image_size(unfinished / CHECKED)
            facts.is_self_contained = elf.is_self_contained(unfinished / CHECKED)
        (unfinished / _FACTS).write_bytes(msgspec.json.encode(facts))
        # Another worker may have been quicker.
        with suppress(OSError):
            unfinished.rename(folder)
    _prune(folder.parent)


def _build_checked(sources: Sources, defines: Knobs, library: Path) -> str:
    # Unoptimised, no load is dropped. But some code, such as C's `inline`, builds only with optimisation.
    with suppress(BuildError):
        return _build_library(sources, defines, library, "-O0")
    try:
        return _build_library(sources, defines, library, "-O1")
    except BuildError as error:
        raise BuildError(f"{error}\n(in the build with access checks; checks=False goes without it)") from None


def _build_library(sources: Sources, defines: Knobs, library: Path, checked_at: str | None) -> str:
    """Returns the kernel's `Signature.overload`."""
    objects, missing, overload = [], [], None
    for number, file in enumerate(likely_files(sources)):
        compiler = compiler_for(file)
        objects.append(library.with_suffix(f".{number}.o"))
        checking = [checked_at, *checks.compile_flags(compiler)] if checked_at else []
        arguments = [*sources.compile_flags(file, defines), *checking, *_ALWAYS, "-c", "-o", str(objects[-1])]
        arguments += as_input(sources.compiled(file, defines))
        if overload is None:
            try:
                overload = _compile_exporting(sources, file, arguments, objects[-1])
                continue
            except BuildError as error:
                missing.append(error)
        # If it compiles alone, it only lacks the kernel.
        compiler.run(arguments, "", sources.home)
    if overload is None:
        names = ", ".join(file.name for file in sources.files)
        reason = missing[0].headline().partition("\n")[0]
        raise MissingSymbol(f"there is no one function {sources.symbol} in {names}: {reason}")
    _link(sources, objects, library, checks.LINK_FLAGS if checked_at else ())
    return overload


def _compile_exporting(sources: Sources, file: Path, arguments: list[str], output: Path) -> str:
    """An entry point often shares its name with the template that it calls, and then only its type singles it out."""
    from stridefuzz.backends.call.c import dwarf

    compiler, symbol = compiler_for(file), sources.symbol
    try:
        compiler.run(arguments, exporting_source(symbol), sources.home)
        return ""
    except BuildError as error:
        # g++ and clang++ have these words for a name that stands for several functions.
        if not re.search("unable to deduce|overloaded function", str(error)) or "<" in symbol:
            raise
    keeping = "-femit-all-decls" if compiler.is_clang else "-fkeep-inline-functions"
    compiler.run([*arguments, "-O0", keeping], "", sources.home)
    overloads = dwarf.plain_overloads(output, symbol)
    if not overloads:
        raise BuildError(f"it is a template; give its arguments, as in {symbol}<float>")
    if len(overloads) > 1:
        raise BuildError(f"it is overloaded, as {' and '.join(overloads)}; wrap one in a function of another name")
    compiler.run(arguments, exporting_source(symbol, overloads[0]), sources.home)
    return overloads[0]


def _link(sources: Sources, objects: list[Path], library: Path, wraps: Sequence[str]) -> None:
    ours = ["-shared", "-Wl,-Bsymbolic,-z,defs", "-Wl,--wrap=__assert_fail", *wraps]
    arguments = [*ours, "-o", str(library), *map(str, objects), *link_flags(sources), *checks.checks().libraries]
    try:
        sources.linker.run(arguments, folder=sources.home)
    except BuildError as error:
        if re.search(rf"undefined reference to `{re.escape(sources.symbol)}['(]", str(error)):
            raise MissingSymbol(f"{sources.symbol} is declared, but no source defines it") from None
        raise
    for each in objects:
        each.unlink()


def _prune(cache: Path) -> None:
    builds = list(os.scandir(cache))
    if len(builds) > _MOST_CACHED:
        with suppress(OSError):
            for entry in sorted(builds, key=lambda entry: entry.stat().st_mtime)[: _MOST_CACHED // 2]:
                shutil.rmtree(entry.path, ignore_errors=True)
