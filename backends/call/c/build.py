"""One variant of a user's kernel, built with their flags and with access checks, through the cache."""

import hashlib
import re
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from stridefuzz.backends.call.c import inputs, sanitizers
from stridefuzz.backends.call.c.builder import Builder, Linked, Preprocessed, headers_in, listing_headers, support_of
from stridefuzz.backends.call.c.checks.library import checks
from stridefuzz.backends.call.c.commands import as_input
from stridefuzz.backends.call.c.signature import Signature
from stridefuzz.backends.call.c.sources import Sources
from stridefuzz.backends.toolchain.cache import CacheEntry, cached, digest_of
from stridefuzz.backends.toolchain.compiler import BuildError
from stridefuzz.oracles.case.knobs import Knobs

PLAIN, CHECKED, TRACED, _FACTS = "plain.so", "checked.so", "traced.so", "facts.json"
_UNDEFINED_MACRO = re.compile(r"""^(.*?):(\d+):\d+: warning: ["'](\w+)["'] is not defined""", re.M)


class Facts(Struct):
    signature: Signature
    plain: Linked
    checked: Linked | None = None
    #: Whether the access-checked library has no memory but what the checks know.
    is_self_contained: bool = False
    #: The names of the user's object files and libraries, and of their assembly files that got no checks.
    unchecked: list[str] = []
    are_headers_c: bool = False

    @property
    def missing(self) -> list[str]:
        """The symbols that nothing defines, in either library."""
        return sorted({*self.plain.missing, *(self.checked.missing if self.checked else ())})


class Build(Struct):
    #: The reading that went through.
    sources: Sources
    entry: CacheEntry
    facts: Facts
    #: What the user should know of the build, though it went through.
    warnings: list[str]
    remarks: list[str]
    #: Builds the access-checked library once more, to call the tracer at this path. Raises `BuildError`.
    traced: Callable[[Path], CacheEntry]


def build(sources: Sources, defines: Knobs, users_files: set[Path]) -> Build:
    """Raises `BuildError`. Adds the user's files that it reads to `users_files`, even then."""
    errors = []
    for reading in sources.readings():
        try:
            return _build(reading, defines, users_files)
        except BuildError as error:
            errors.append(error)
    raise errors[0]


def _build(sources: Sources, defines: Knobs, users_files: set[Path]) -> Build:
    """The cache goes by the preprocessed text, so any header or macro counts, and by all that the linker read."""
    texts, warnings = {}, []
    users_files.update(sources.given)
    ours = _our_code(sources.dialect.folder if sources.dialect else None)
    for file in (*sources.files, *sources.assembly):
        compiler, named = sources.compiler(file), [*inputs.named_in(sources.users_flags(file), sources.home)]
        users_files.update(named)
        preprocessed, said, headers = _preprocess(sources, file, defines)
        users_files.update(filter(Path.exists, headers))
        its_key = ours, compiler.identity, sources.home, file, sources.compile_flags(file, defines), preprocessed
        texts[file] = Preprocessed(its_key, [file, *named, *headers, *compiler.programs])
        # In a real build's own flags, such a macro is meant to be undefined.
        for path, line, macro in () if sources.database else _UNDEFINED_MACRO.findall(said):
            if not macro.startswith("_"):
                warnings.append(f"{Path(path).name}:{line} tests the macro {macro}, which is never defined and so is 0")
    programs = [program for file in texts for program in sources.compiler(file).programs]
    read = [*sources.given, *(path for text in texts.values() for path in text.read)]
    checking = sources.checks and checks(sources.machine(defines)).compile_flags(sources.linker)
    key = (
        [library.name for library in support_of(sources, defines)],
        checking,
        sources,
        sources.linker.identity,
        [text.key for text in texts.values()],
    )
    entry = cached("kernels", key, lambda folder: [*read, *_build_into(folder, sources, defines, texts)])
    users_files.update(
        path for path in entry.inputs if path not in programs and not inputs.is_toolchains(path) and path.is_file()
    )
    facts = msgspec.json.decode((entry.folder / _FACTS).read_bytes(), type=Facts)
    caveats = sources.dialect.caveats(entry.folder / PLAIN) if sources.dialect else list(_on_junk(sources, facts))

    def traced(tracer: Path) -> CacheEntry:
        def make(folder: Path) -> list[Path]:
            with tempfile.TemporaryDirectory() as temporary:
                Builder(sources, defines, Path(temporary), texts, tracer).build_checked(folder / TRACED)
            return entry.inputs

        return cached("kernels", (key, tracer.name), make)

    return Build(sources, entry, facts, [*_on_checks(sources, facts), *dict.fromkeys(warnings)], caveats, traced)


def _on_checks(sources: Sources, facts: Facts) -> Iterator[str]:
    if sources.wanted_sanitizer:
        yield sanitizers.NOTICE
    if facts.unchecked and sources.checks:
        names = dict.fromkeys(file.name for file in (*sources.files, *sources.headers, *sources.assembly))
        checked = ", ".join(name for name in names if name not in facts.unchecked)
        yield f"only guard pages and red zones: {', '.join(facts.unchecked)}; byte-exact checks: any code in {checked}"


def _on_junk(sources: Sources, facts: Facts) -> Iterator[str]:
    """Compiled code never minds it."""
    narrow = [str(position) for position, each in enumerate(facts.signature.parameters, 1) if each.is_narrow]
    if narrow and (sources.assembly or facts.unchecked) and sources.arch.name != "riscv64":
        yield (
            "The upper 32 bits of a narrow argument hold 0xdeadbeef, as the calling convention allows; "
            f"here that is argument {', '.join(narrow)}."
        )


@cache
def _our_code(dialect: Path | None) -> str:
    folders = [Path(__file__).parent, *([dialect] if dialect else [])]
    return digest_of([file.read_bytes() for folder in folders for file in sorted(folder.rglob("*.py"))])


def _preprocess(sources: Sources, file: Path, defines: Knobs) -> tuple[bytes, str, list[Path]]:
    """The digest of the text, the warnings, and the user's files that went into it."""
    flags, language = sources.compile_flags(file, defines), sources.language(file)
    if language == "assembler":
        return b"", "", inputs.included_by_assembler(file.read_bytes(), flags, sources.home)
    with tempfile.TemporaryDirectory() as temporary:
        listing, rule = Path(temporary, "listing"), Path(temporary, "rule")
        asked = ["-E", "-dD", "-Wundef", "-Wno-error", *listing_headers(rule), "-o", str(listing)]
        given = ["-x", language, str(file)] if file in sources.assembly else as_input(sources, file)
        said = sources.compiler(file).run([*flags, *asked, *given], "", sources.home)
        text = listing.read_bytes()
        read = headers_in(rule, sources.home) + inputs.included_by_assembler(text, flags, sources.home)
        return hashlib.sha256(text).digest(), said, read


def _build_into(folder: Path, sources: Sources, defines: Knobs, texts: dict[Path, Preprocessed]) -> list[Path]:
    """Returns the files that were read."""
    # pyelftools is needed only when the cache misses.
    from stridefuzz.backends.call.c import dwarf
    from stridefuzz.backends.call.c.checks.imports import is_self_contained

    with tempfile.TemporaryDirectory() as temporary, ThreadPoolExecutor(1) as beside:
        builder = Builder(sources, defines, Path(temporary), texts)
        checked = beside.submit(builder.build_checked, folder / CHECKED) if sources.checks else None
        plain = builder.build_plain(folder / PLAIN)
        facts = Facts(replace(dwarf.read_signature(folder / PLAIN, sources.symbol), overload=plain.overload), plain)
        facts.are_headers_c = sources.are_headers_c
        if checked:
            facts.checked = checked.result()
            facts.is_self_contained = is_self_contained(folder / CHECKED)
        for binary in (binaries := builder.users_binaries()):
            sanitizers.refuse_if_sanitized(binary)
        facts.unchecked = list(dict.fromkeys(file.name for file in (*builder.unchecked, *binaries)))
        (folder / _FACTS).write_bytes(msgspec.json.encode(facts))
        return sorted(builder.read())
