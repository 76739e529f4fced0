"""Compiles a kernel's files, with the user's flags and with access checks."""

import os
import re
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from stridefuzz.backends.call.c import commands, inputs
from stridefuzz.backends.call.c.checks.call_checks import check_compiled, check_handwritten, try_ranges
from stridefuzz.backends.call.c.checks.check_instructions import check_instructions
from stridefuzz.backends.call.c.checks.library import checks
from stridefuzz.backends.call.c.checks.pad_statics import pad_statics
from stridefuzz.backends.call.c.commands import as_input, exporting_source
from stridefuzz.backends.call.c.linking import Linker
from stridefuzz.backends.call.c.marks import add_marks
from stridefuzz.backends.call.c.sources import Sources
from stridefuzz.backends.call.variants import MissingSymbol
from stridefuzz.backends.source_lines import is_users
from stridefuzz.backends.toolchain.cache import cached
from stridefuzz.backends.toolchain.compiler import BuildError
from stridefuzz.oracles.case.knobs import Knobs

#: Runs the compiler on a file, with the arguments that read it and those that make an output. Gives an overload.
_Run = Callable[[Path, list[str], list[str], Path], str]


class Linked(Struct):
    """How one library came to be."""

    #: Which of the files `in_order` has the kernel.
    exporting: int
    #: The kernel's `Signature.overload`.
    overload: str
    #: The symbols that nothing defines.
    missing: list[str]
    #: Of optimisation, where it is ours to choose.
    level: str = ""


class Preprocessed(Struct):
    #: Stands for the text, the flags and the compiler.
    key: object
    #: The files that went into it, and the compiler's programs.
    read: list[Path]


def support_of(sources: Sources, defines: Knobs) -> list[Path]:
    """What kernels are linked against."""
    machine = sources.machine(defines)
    return [machine.runtime_file, *([checks(machine).library.path] if sources.checks else [])]


def in_order(sources: Sources) -> list[Path]:
    """The files to compile. The first that knows of the kernel is compiled together with `exporting_source`.

    If that is a header, what the others compile to serves all their kernels.
    """
    files = commands.likely_files(sources.files, sources.symbol)
    return files if "<" in sources.symbol else sorted(files, key=lambda file: file not in sources.headers)


def listing_headers(rule: Path) -> list[str]:
    return ["-MMD", "-MP", "-MF", str(rule)]


def headers_in(rule: Path, home: Path) -> list[Path]:
    """The user's own. Those that a build makes lie beside the rule."""
    listed = inputs.listed_in(rule, home) if rule.exists() else []
    return [path for path in listed if is_users(str(path)) and path.parent != rule.parent]


class Builder:
    def __init__(
        self,
        sources: Sources,
        defines: Knobs,
        scratch: Path,
        texts: Mapping[Path, Preprocessed],
        tracer: Path | None = None,
    ) -> None:
        """With the `tracer` library, the access-checked build calls that at each edge and comparison."""
        self._tracing = ["-fsanitize-coverage=trace-pc,trace-cmp"] if tracer else []
        self._sources, self._defines, self._scratch, self._texts = sources, defines, scratch, texts
        self._headers: list[Path] = []
        self._support = [*support_of(sources, defines), *filter(None, [tracer])]
        self._linker = Linker(sources, scratch, self._support)
        self._files = in_order(sources)
        self._stand_ins: dict[Path, Path] = {}
        for number, file in enumerate(self._files):
            if (text := sources.rewritten(file, defines)) is not None:
                self._stand_ins[file] = scratch / f"host_{number}.cc"
                self._stand_ins[file].write_bytes(os.fsencode(text))
        #: The assembly files that the access-checked build has as they are.
        self.unchecked: list[Path] = []

    def build_plain(self, library: Path) -> Linked:
        sources, objects = self._sources, self._outputs("plain", self._files, ".o")
        found = self._compile_all(objects, "")
        assembled = self._outputs("plain_assembly", sources.assembly, ".o")
        for file, output in zip(sources.assembly, assembled, strict=True):
            self._assemble(file, ["-c", "-x", sources.language(file), file, "-o", output])
        return Linked(*found, self._linker.link(objects, assembled, library))

    def build_checked(self, library: Path) -> Linked:
        assembled = self._outputs("checked_assembly", self._sources.assembly, ".o")
        for file, output in zip(self._sources.assembly, assembled, strict=True):
            self._assemble_checked(file, output)
        # Unoptimised, no load is dropped. But some code, such as C's `inline`, builds only with optimisation.
        with suppress(BuildError):
            return self._build_checked_at("-O0", assembled, library)
        try:
            return self._build_checked_at("-O1", assembled, library)
        except BuildError as error:
            raise BuildError(f"{error}\n(in the build with access checks; checks=False goes without it)") from None

    def read(self) -> Iterator[Path]:
        sources, linked = self._sources, self._linked()
        yield from (*self._headers, *linked, *inputs.overriding_paths(linked, sources.flags, sources.home))

    def users_binaries(self) -> list[Path]:
        """Those that the sources and the flags name."""
        sources, flags = self._sources, inputs.with_responses(self._sources.flags, self._sources.home)
        names = {Path(flag.removeprefix("-l:")).name for flag in flags}
        names |= {f"lib{flag[2:]}.{kind}" for flag in flags if flag.startswith("-l") for kind in ("a", "so")}
        named = [path for path in self._linked() if path.name in names and not inputs.is_toolchains(path)]
        return [*sources.objects, *sources.shared, *named]

    def _linked(self) -> list[Path]:
        home = self._sources.home
        linked = {path for rule in self._scratch.glob("*.linked") for path in inputs.listed_in(rule, home)}
        # What is gone by now was a temporary file of the link itself.
        return sorted(path for path in linked - set(self._support) if path.parent != self._scratch and path.exists())

    def _outputs(self, name: str, files: Sequence[Path], suffix: str) -> list[Path]:
        return [self._scratch / f"{name}_{number}{suffix}" for number in range(len(files))]

    def _assemble(self, file: Path, arguments: Sequence[str | Path], text: bytes = b"") -> None:
        flags = commands.handwritten_flags(self._sources, file, self._defines)
        self._sources.compiler(file).run([*flags, *arguments], text, self._sources.home)

    def _assemble_checked(self, file: Path, output: Path) -> None:
        sources, listing = self._sources, output.with_suffix(".s")
        if sources.arch.name != "x86_64":
            if sources.language(file) == "assembler":
                listing.write_bytes(b'# 1 "%s"\n%s' % (os.fsencode(file), file.read_bytes()))
            else:
                self._assemble(file, ["-E", "-x", sources.language(file), file, "-o", listing])
            text = listing.read_text("latin-1")
            if (checked := check_handwritten(text, sources.arch.name)) != text:
                # A branch may no longer reach its target.
                with suppress(BuildError):
                    return self._assemble(file, ["-c", "-x", "assembler", "-", "-o", output], checked.encode("latin-1"))
        self.unchecked.append(file)
        return self._assemble(file, ["-c", "-x", sources.language(file), file, "-o", output])

    def _build_checked_at(self, level: str, assembled: list[Path], library: Path) -> Linked:
        sources, objects = self._sources, self._outputs("checked", self._files, ".o")
        found = self._compile_all(objects, level)
        if objects[1:]:
            sources.linker.run([*commands.JOINING_FLAGS, *objects, "-o", self._scratch / "checked.o"])
            objects = [self._scratch / "checked.o"]
        wraps = checks(sources.machine(self._defines)).link_flag
        return Linked(*found, self._linker.link(objects, assembled, library, wraps), level)

    def _compile_all(self, outputs: Sequence[Path], level: str) -> tuple[int, str]:
        """With a level of optimisation, they get access checks. Returns the first fields of `Linked`."""
        sources, missing, found = self._sources, [], None
        for number, (file, output) in enumerate(zip(self._files, outputs, strict=True)):
            if found is None:
                try:
                    found = number, self._compile(file, level, output, self._compile_exporting)
                    self._headers += headers_in(output.with_suffix(".headers"), sources.home)
                    continue
                except BuildError as error:
                    missing.append(error)
            # If it compiles alone, it only lacks the kernel.
            self._compile_cached(file, level, output)
        if found is None:
            names = ", ".join(file.name for file in dict.fromkeys((*sources.files, *sources.headers)))
            reason = missing[0].headline().partition("\n")[0]
            raise MissingSymbol(f"there is no one function {sources.symbol} in {names}: {reason}")
        return found

    def _compile_cached(self, file: Path, level: str, output: Path) -> None:
        """A table of kernels often has hundreds from one file."""

        def make(folder: Path) -> list[Path]:
            self._compile(file, level, output, self._compile_alone)
            shutil.copy(output, folder / "compiled.o")
            return [*self._texts[file].read, *headers_in(output.with_suffix(".headers"), self._sources.home)]

        entry = cached("objects", (self._texts[file].key, self._flags(file, level), level), make)
        shutil.copy(entry.folder / "compiled.o", output)
        self._headers += entry.inputs

    def _flags(self, file: Path, level: str) -> list[str]:
        if level:
            return [*commands.checked_flags(self._sources, file, self._defines, level), *self._tracing]
        return commands.plain_flags(self._sources, file, self._defines)

    def _compile(self, file: Path, level: str, output: Path, run: _Run) -> str:
        sources, arch = self._sources, self._sources.arch.name
        made = output.with_suffix(".s") if level else output
        arguments = [*self._flags(file, level), *as_input(sources, file, self._stand_ins.get(file))]
        making = ["-S" if level else "-c", "-o", str(made), *listing_headers(output.with_suffix(".headers"))]
        overload = run(file, arguments, making, made)
        if level:
            text = made.read_text("latin-1")
            if arch != "x86_64":
                text = check_compiled(pad_statics(text, arch), arch)
            elif ".intel_syntax" in text.partition("#APP")[0]:
                text = pad_statics(text, arch)
            else:
                text = try_ranges(
                    check_instructions(pad_statics(text if self._tracing else add_marks(text), arch)), arch
                )
            flags = commands.assembling_flags(sources, file)
            sources.compiler(file).run([*flags, "-o", output], text.encode("latin-1"), sources.home)
        return overload

    def _compile_alone(self, file: Path, arguments: list[str], making: list[str], output: Path) -> str:
        self._sources.compiler(file).run([*making, *arguments], "", self._sources.home)
        return ""

    def _compile_exporting(self, file: Path, arguments: list[str], making: list[str], output: Path) -> str:
        """An entry point often shares its name with the template that it calls, and then its type singles it out."""
        from stridefuzz.backends.call.c import dwarf

        compiler, symbol, home = self._sources.compiler(file), self._sources.symbol, self._sources.home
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
