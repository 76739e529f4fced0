"""The `repro.sh` of a C kernel, which builds it by the same steps as a worker does."""

import re
import shlex
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from stridefuzz.backends.call.c import commands
from stridefuzz.backends.call.c.build import Facts
from stridefuzz.backends.call.c.builder import in_order
from stridefuzz.backends.call.c.checks import call_checks, check_instructions, library, pad_statics
from stridefuzz.backends.call.c.sources import Sources
from stridefuzz.oracles.case.knobs import Knobs

# In the script, these two stand for its own folder and for its temporary one.
_HERE, _OUT = Path("/<here>"), Path("/<out>")


def filters(sources: Sources) -> list[Path]:
    """The scripts that add checks to a compiler's assembly, in their order."""
    modules = pad_statics, check_instructions if sources.arch.name == "x86_64" else call_checks
    return [Path(module.__file__ or "") for module in modules]


def copy_name(sources: Sources, file: Path) -> str:
    """Of the text that is compiled in a file's place."""
    return f"host_{sources.files.index(file)}_{file.name}"


def _line(*words: str | Path) -> str:
    """For the shell. Only the two folders become variables."""
    variables = {str(_HERE): '"$here"', str(_OUT): '"$out"'}
    folder = f"({'|'.join(map(re.escape, variables))})"
    return " ".join(
        "".join(variables.get(part) or shlex.quote(part) for part in re.split(folder, str(word)) if part) or "''"
        for word in words
    )


class Script:
    """The kernel is a shared library, as it is in stridefuzz. A step of ours that fails gives status 2."""

    def __init__(self, sources: Sources, defines: Knobs, facts: Facts | None, rewritten: Container[Path]) -> None:
        self._sources = replace(sources, dialect=sources.dialect and sources.dialect.copied_to(_HERE))
        self._defines, self._facts, self._rewritten = defines, facts, rewritten
        self._machine, self._cc = sources.machine(defines), sources.arch.compiler().command
        files = in_order(sources)
        self._compiled = {file: _OUT / f"{number}.o" for number, file in enumerate(files)}
        self._assembled = {file: _OUT / f"assembly_{number}.o" for number, file in enumerate(sources.assembly)}
        self._names = [_OUT / f"name_{number}.so" for number in range(len(sources.shared))]
        self._missing = [_OUT / "missing.o"] if facts and facts.missing else []

    def text(self) -> str:
        sources = self._sources
        lines = [
            "#!/bin/sh",
            "# Builds the kernel from its sources, and runs one call in guarded memory. Exits 1 on the bug.",
            'here=$(cd "$(dirname "$0")" && pwd) && out=$(mktemp -d) || exit 2',
            "trap 'rm -rf \"$out\"' EXIT",
            f"cd {shlex.quote(str(sources.home))} || exit 2",
            *(self._needs(self._machine.emulator[0], "qemu-user") for _ in self._machine.emulator[:1]),
            *([self._needs(self._cc[0], "a cross compiler")] if sources.arch.prefix else []),
            "status=0",
            "",
            "echo 'with own flags:'",
            *self._plain(),
            *(["", "echo 'with access checks:'", *self._checked()] if sources.checks else []),
        ]
        return "\n".join([*lines, "exit $status", ""])

    def _needs(self, program: str, package: str) -> str:
        return f"command -v {_line(program)} >/dev/null || {{ echo {_line(f'this needs {package}')} >&2; exit 2; }}"

    def _plain(self) -> Iterator[str]:
        sources = self._sources
        for file, output in self._compiled.items():
            yield self._compile(file, *commands.plain_flags(sources, file, self._defines), "-c", "-o", output)
        for file, output in self._assembled.items():
            yield f"{self._assemble(file, '-c', '-x', sources.language(file), file, '-o', output)} || exit 1"
        for shared, name in zip(sources.shared, self._names, strict=True):
            yield f"{_line(*self._cc, *commands.naming_flags(shared, name))} || exit 2"
        for output in self._missing:
            yield f"{_line(*self._cc, '-c', '-fPIC', _HERE / 'missing.c', '-o', output)} || exit 2"
        yield from self._link_and_run(list(self._compiled.values()), [])

    def _checked(self) -> Iterator[str]:
        sources, support, joined = self._sources, _OUT / "checks.so", _OUT / "kernel.o"
        level = self._facts.checked.level if self._facts and self._facts.checked else "-O1"
        steps = [_line("python3", _HERE / path.name, sources.arch.name) for path in filters(sources)]
        yield self._needs("python3", "python3")
        flags = "-shared", "-fPIC", *library.own_flags(self._machine)
        yield f"{_line(*self._cc, *flags, _HERE / 'checks.c', '-o', support)} || exit 2"
        for file, output in self._compiled.items():
            listing = output.with_suffix(".s")
            yield self._compile(file, *commands.checked_flags(sources, file, self._defines, level), "-S", "-o", listing)
            assemble = _line(*sources.compiler(file).command, *commands.assembling_flags(sources, file), "-o", output)
            yield f"<{_line(listing)} {' | '.join(steps)} | {assemble} || exit 2"
        for file, output in self._assembled.items():
            if self._facts and file.name not in self._facts.unchecked:
                is_plain = sources.language(file) == "assembler"
                text = (
                    _line("cat", file) if is_plain else self._assemble(file, "-E", "-x", sources.language(file), file)
                )
                assemble = self._assemble(file, "-c", "-x", "assembler", "-", "-o", output)
                yield f"{text} | {steps[-1]} handwritten | {assemble} || exit 2"
        objects = self._compiled.values()
        yield f"{_line(*sources.linker.command, *commands.JOINING_FLAGS, *objects, '-o', joined)} || exit 2"
        wraps = library.checks(self._machine).link_flag
        yield from self._link_and_run([joined, wraps, support], ["-DACCESS_CHECKS", support])

    def _compile(self, file: Path, *flags: str | Path) -> str:
        sources = self._sources
        given = commands.as_input(sources, file, _HERE / copy_name(sources, file) if file in self._rewritten else None)
        after = _HERE / "export.h" if file == self._exporting else "/dev/null"
        return f"{_line(*sources.compiler(file).command, *flags, *given)} <{_line(after)} || exit 1"

    @property
    def _exporting(self) -> Path:
        return list(self._compiled)[self._facts.plain.exporting if self._facts else 0]

    def _assemble(self, file: Path, *arguments: str | Path) -> str:
        flags = commands.handwritten_flags(self._sources, file, self._defines)
        return _line(*self._sources.compiler(file).command, *flags, *arguments)

    def _link_and_run(self, kernel: Sequence[str | Path], main: Sequence[str | Path]) -> list[str]:
        """The arguments are what only this build adds, for the kernel's library and for the program."""
        sources, built, program = self._sources, _OUT / "kernel.so", _OUT / "repro"
        objects = *kernel, *self._assembled.values(), *self._missing
        lenient = ["-Wl,--allow-shlib-undefined"] if sources.shared else []
        flags = *commands.link_flags(sources, self._names), *lenient
        driver = "-w", "-fPIC", _HERE / "repro.c", built, *main, *lenient, "-lm"
        return [
            f"{_line(*sources.linker.command, *objects, *flags, '-o', built)} || exit 1",
            f"{_line(*self._cc, *driver, '-o', program)} || exit 1",
            f"{_line(*self._machine.emulator, program)} || status=1",
        ]
