"""Builds one variant of a user's kernel twice, with their flags and with access checks, through the cache."""

import hashlib
import os
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from stridefuzz.backends.call.c import commands, inputs
from stridefuzz.backends.call.c.checks.check_instructions import check_instructions
from stridefuzz.backends.call.c.checks.library import checks
from stridefuzz.backends.call.c.checks.pad_statics import pad_statics
from stridefuzz.backends.call.c.commands import as_input, exporting_source
from stridefuzz.backends.call.c.signature import Signature
from stridefuzz.backends.call.c.sources import Sources, compiler_for
from stridefuzz.backends.call.variants import MissingSymbol
from stridefuzz.backends.memory.runtime import runtime
from stridefuzz.backends.source_lines import is_users
from stridefuzz.backends.toolchain.cache import CacheEntry, cached, digest_of
from stridefuzz.backends.toolchain.compiler import BuildError, library_file
from stridefuzz.oracles.case.knobs import Knobs

PLAIN, CHECKED, _FACTS = "plain.so", "checked.so", "facts.json"
_UNDEFINED_MACRO = re.compile(r"""^(.*?):(\d+):\d+: warning: ["'](\w+)["'] is not defined""", re.M)


class Facts(Struct):
    signature: Signature
    #: Of the access-checked library: how it was optimised, and whether it has no memory but what the checks know.
    checked_level: str = ""
    is_self_contained: bool = False


class Build(Struct):
    entry: CacheEntry
    facts: Facts
    #: What looks wrong in the build, though it went through.
    warnings: list[str]
    remarks: list[str]


def build(sources: Sources, defines: Knobs, users_files: set[Path]) -> Build:
    """Raises `BuildError`. Adds the user's files that it reads to `users_files`, even then.

    The cache goes by the preprocessed text, so any change to a header or macro counts, and by all that the linker read.
    """
    texts, warnings, read = [], [], [*sources.files, *inputs.named_in(sources.flags, sources.home)]
    users_files.update(read)
    for file in sources.files:
        preprocessed, said, headers = _preprocess(sources, file, defines)
        texts.append((compiler_for(file).identity, sources.compile_flags(file, defines), preprocessed))
        read += headers
        users_files.update(headers)
        for path, line, macro in _UNDEFINED_MACRO.findall(said):
            if not macro.startswith("_"):
                warnings.append(f"{Path(path).name}:{line} tests the macro {macro}, which is never defined and so is 0")
    programs = [program for file in sources.files for program in compiler_for(file).programs]
    checking = sources.checks and checks().compile_flags(sources.linker)
    key = (
        _our_code(sources.dialect.folder if sources.dialect else None),
        [library.name for library in _support(sources)],
        checking,
        sources,
        texts,
    )
    entry = cached("kernels", key, lambda folder: [*read, *programs, *_build_into(folder, sources, defines)])
    users_files.update(
        path for path in entry.inputs if path not in programs and not inputs.is_toolchains(path) and path.is_file()
    )
    facts = msgspec.json.decode((entry.folder / _FACTS).read_bytes(), type=Facts)
    caveats = sources.dialect.caveats(entry.folder / PLAIN) if sources.dialect else []
    return Build(entry, facts, list(dict.fromkeys(warnings)), caveats)


@cache
def _our_code(dialect: Path | None) -> str:
    folders = [Path(__file__).parent, *([dialect] if dialect else [])]
    return digest_of([file.read_bytes() for folder in folders for file in sorted(folder.rglob("*.py"))])


def _support(sources: Sources) -> list[Path]:
    """What kernels are linked against."""
    return [library_file(library) for library in (runtime(), *([checks().library] if sources.checks else []))]


def _listing_headers(rule: Path) -> list[str]:
    return ["-MMD", "-MP", "-MF", str(rule)]


def _headers(rule: Path, home: Path) -> list[Path]:
    """The user's own. Those that a build makes lie beside the rule."""
    listed = inputs.listed_in(rule, home) if rule.exists() else []
    return [path for path in listed if is_users(str(path)) and path.parent != rule.parent]


def _preprocess(sources: Sources, file: Path, defines: Knobs) -> tuple[bytes, str, list[Path]]:
    """The digest of the text, the warnings, and the user's files that went into it."""
    with tempfile.TemporaryDirectory() as temporary:
        listing, rule = Path(temporary, "listing"), Path(temporary, "rule")
        asked = ["-E", "-dD", "-Wundef", "-Wno-error", *_listing_headers(rule), "-o", str(listing)]
        said = compiler_for(file).run(
            [*sources.compile_flags(file, defines), *asked, *as_input(file)], "", sources.home
        )
        text = listing.read_bytes()
        read = _headers(rule, sources.home) + inputs.included_by_assembler(text, sources.home)
        return hashlib.sha256(text).digest(), said, read


def _build_into(folder: Path, sources: Sources, defines: Knobs) -> list[Path]:
    """Returns the files that were read."""
    # pyelftools is needed only when the cache misses.
    from stridefuzz.backends.call.c import dwarf
    from stridefuzz.backends.call.c.checks.imports import is_self_contained

    with tempfile.TemporaryDirectory() as temporary, ThreadPoolExecutor(1) as beside:
        builder = _Builder(sources, defines, Path(temporary))
        checked = beside.submit(builder.build_checked, folder / CHECKED) if sources.checks else None
        overload = builder.build_plain(folder / PLAIN)
        facts = Facts(replace(dwarf.read_signature(folder / PLAIN, sources.symbol), overload=overload))
        if checked:
            facts.checked_level = checked.result()
            facts.is_self_contained = is_self_contained(folder / CHECKED)
        (folder / _FACTS).write_bytes(msgspec.json.encode(facts))
        return sorted(builder.read())


class _Builder:
    def __init__(self, sources: Sources, defines: Knobs, scratch: Path) -> None:
        self._sources, self._defines, self._scratch = sources, defines, scratch
        self._files = commands.likely_files(sources.files, sources.symbol)
        self._compiled = {file: file for file in self._files}
        for number, file in enumerate(self._files):
            if (text := sources.rewritten(file, defines)) is not None:
                self._compiled[file] = scratch / f"host_{number}.cc"
                self._compiled[file].write_bytes(os.fsencode(text))

    def build_plain(self, library: Path) -> str:
        """Returns the kernel's `Signature.overload`."""
        objects = [self._scratch / f"plain_{number}.o" for number in range(len(self._files))]
        overload = self._compile_all(
            lambda file: commands.plain_flags(self._sources, file, self._defines), "-c", objects
        )
        self._link(objects, library)
        return overload

    def build_checked(self, library: Path) -> str:
        """Returns the level of optimisation."""
        # Unoptimised, no load is dropped. But some code, such as C's `inline`, builds only with optimisation.
        with suppress(BuildError):
            return self._build_checked_at("-O0", library)
        try:
            return self._build_checked_at("-O1", library)
        except BuildError as error:
            raise BuildError(f"{error}\n(in the build with access checks; checks=False goes without it)") from None

    def read(self) -> Iterator[Path]:
        sources = self._sources
        for rule in self._scratch.glob("*.headers"):
            yield from _headers(rule, sources.home)
        linked = {path for rule in self._scratch.glob("*.linked") for path in inputs.listed_in(rule, sources.home)}
        # What is gone by now was a temporary file of the link itself.
        kept = [path for path in linked - set(_support(sources)) if path.parent != self._scratch and path.exists()]
        yield from (*kept, *inputs.overriding_paths(kept, sources.flags, sources.home))

    def _build_checked_at(self, level: str, library: Path) -> str:
        sources = self._sources
        listings = [self._scratch / f"checked_{number}.s" for number in range(len(self._files))]
        self._compile_all(lambda file: commands.checked_flags(sources, file, self._defines, level), "-S", listings)
        objects = [listing.with_suffix(".o") for listing in listings]
        for file, listing, output in zip(self._files, listings, objects, strict=True):
            assembly = check_instructions(pad_statics(listing.read_text("latin-1"))).encode("latin-1")
            compiler_for(file).run([*commands.assembling_flags(sources), "-o", output], assembly, sources.home)
        if objects[1:]:
            sources.linker.run([*commands.JOINING_FLAGS, *objects, "-o", self._scratch / "checked.o"])
            objects = [self._scratch / "checked.o"]
        self._link(objects, library, checks().link_flag)
        return level

    def _compile_all(self, flags_of: Callable[[Path], list[str]], stage: str, outputs: Sequence[Path]) -> str:
        sources, missing, overload = self._sources, [], None
        for file, output in zip(self._files, outputs, strict=True):
            arguments = [*flags_of(file), *as_input(self._compiled[file])]
            making = [stage, "-o", str(output), *_listing_headers(output.with_suffix(".headers"))]
            if overload is None:
                try:
                    overload = self._compile_exporting(file, arguments, making, output)
                    continue
                except BuildError as error:
                    missing.append(error)
            # If it compiles alone, it only lacks the kernel.
            compiler_for(file).run([*making, *arguments], "", sources.home)
        if overload is None:
            names = ", ".join(file.name for file in sources.files)
            reason = missing[0].headline().partition("\n")[0]
            raise MissingSymbol(f"there is no one function {sources.symbol} in {names}: {reason}")
        return overload

    def _compile_exporting(self, file: Path, arguments: list[str], making: list[str], output: Path) -> str:
        """An entry point often shares its name with the template that it calls, and then its type singles it out."""
        from stridefuzz.backends.call.c import dwarf

        compiler, symbol, home = compiler_for(file), self._sources.symbol, self._sources.home
        try:
            compiler.run([*making, *arguments], exporting_source(symbol), home)
            return ""
        except BuildError as error:
            # g++ and clang++ have these words for a name that stands for several functions.
            if not re.search("unable to deduce|overloaded function", str(error)) or "<" in symbol:
                raise
        keeping = "-femit-all-decls" if compiler.is_clang else "-fkeep-inline-functions"
        compiler.run([*arguments, "-O0", keeping, "-c", "-o", output], "", home)
        overloads = dwarf.plain_overloads(output, symbol)
        if not overloads:
            raise BuildError(f"it is a template; give its arguments, as in {symbol}<float>")
        if len(overloads) > 1:
            raise BuildError(f"it is overloaded, as {' and '.join(overloads)}; wrap one in a function of another name")
        compiler.run([*making, *arguments], exporting_source(symbol, overloads[0]), home)
        return overloads[0]

    def _link(self, objects: list[Path], library: Path, *wraps: str) -> None:
        sources, rule = self._sources, self._scratch / f"{library.stem}.linked"
        ours = ["-Wl,-z,defs,--wrap=__assert_fail", *wraps, "-Xlinker", f"--dependency-file={rule}", "-o", str(library)]
        try:
            sources.linker.run([*ours, *objects, *commands.link_flags(sources), *_support(sources)], "", sources.home)
        except BuildError as error:
            if re.search(rf"undefined reference to `{re.escape(sources.symbol)}['(]", str(error)):
                raise MissingSymbol(f"{sources.symbol} is declared, but no source defines it") from None
            raise
