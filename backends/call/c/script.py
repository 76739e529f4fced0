"""The `repro.sh` of a C kernel, which builds it by the same steps as a worker does."""

import shlex
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from stridefuzz.backends.call.c import commands
from stridefuzz.backends.call.c.build import Facts
from stridefuzz.backends.call.c.builder import in_order
from stridefuzz.backends.call.c.checks import call_checks, check_instructions, library, pad_statics
from stridefuzz.backends.call.c.shell import HERE, OUT, START, shell_line
from stridefuzz.backends.call.c.sources import Sources
from stridefuzz.backends.reproducer.sources import Carried
from stridefuzz.backends.toolchain.process import DAMAGE
from stridefuzz.oracles.case.knobs import Knobs

# glibc aborts too, where it finds that a kernel has damaged memory. That is no refusal.
_RUN = """\
run() {{
    "$@" >"$out/log" 2>&1
    ending=$?
    cat "$out/log"
    [ $ending = 3 ] && grep -q '^cannot read \\|ulimit -v' "$out/log" && exit 3
    [ $ending = 0 ] && grep -q 'passed$' "$out/log" && ! grep -Eq {damage} "$out/log" || status=1
}}"""
_REFUSED = """grep -q 'refused, as it may be' "$out/log\""""


def filters(sources: Sources) -> list[Path]:
    """The scripts that add checks to a compiler's assembly, in their order."""
    modules = pad_statics, check_instructions if sources.arch.name == "x86_64" else call_checks
    return [Path(module.__file__ or "") for module in modules]


def copy_name(sources: Sources, file: Path) -> str:
    """Of the text that is compiled in a file's place."""
    return f"host_{sources.files.index(file)}_{file.name}"


class Script:
    """The kernel is a shared library, as it is in stridefuzz. A step that fails gives status 2."""

    def __init__(
        self, sources: Sources, defines: Knobs, facts: Facts | None, rewritten: Container[Path], carried: Carried
    ) -> None:
        self._line = partial(shell_line, carried, sources.home)
        #: The status where the kernel does not build. That is the bug only if it did not for stridefuzz either.
        self._unbuilt = 2 if facts else 1
        self._sources = replace(sources, dialect=sources.dialect and sources.dialect.copied_to(HERE))
        self._defines, self._facts, self._rewritten = defines, facts, rewritten
        self._machine, self._cc = sources.machine(defines), sources.arch.compiler().command
        files = in_order(sources)
        self._compiled = {file: OUT / f"{number}.o" for number, file in enumerate(files)}
        self._assembled = {file: OUT / f"assembly_{number}.o" for number, file in enumerate(sources.assembly)}
        self._names = [OUT / f"name_{number}.so" for number in range(len(sources.shared))]
        self._missing = [OUT / "missing.o"] if facts and facts.missing else []

    def text(self) -> str:
        sources = self._sources
        lines = [
            "#!/bin/sh",
            "# Builds the kernel from the copies in sources/, and calls it in guarded memory. Exits 1 on the bug.",
            START.format(home=self._line(sources.home)),
            *(self._needs(self._machine.emulator[0], "qemu-user") for _ in self._machine.emulator[:1]),
            self._needs(self._cc[0], "a cross compiler" if sources.arch.prefix else "a C compiler"),
            "status=0",
            _RUN.format(damage=shlex.quote(DAMAGE.pattern.replace("(?:", "(").replace(r"\d", "[0-9]"))),
            "",
            "echo 'with own flags:'",
            *self._plain(),
            *(["", "echo 'with access checks:'", *self._checked()] if sources.checks else []),
        ]
        return "\n".join([*lines, "exit $status", ""])

    def _needs(self, program: str, package: str) -> str:
        return f"command -v {self._line(program)} >/dev/null || {{ echo 'this needs {package}' >&2; exit 2; }}"

    def _plain(self) -> Iterator[str]:
        sources = self._sources
        for file, output in self._compiled.items():
            yield self._compile(file, *commands.plain_flags(sources, file, self._defines), "-c", "-o", output)
        for file, output in self._assembled.items():
            assemble = self._assemble(file, "-c", "-x", sources.language(file), file, "-o", output)
            yield f"{assemble} || exit {self._unbuilt}"
        for shared, name in zip(sources.shared, self._names, strict=True):
            yield f"{self._line(*self._cc, *commands.naming_flags(shared, name))} || exit 2"
        for output in self._missing:
            yield f"{self._line(*self._cc, '-c', '-fPIC', HERE / 'missing.c', '-o', output)} || exit 2"
        yield from self._link_and_run(list(self._compiled.values()), [])

    def _checked(self) -> Iterator[str]:
        sources, support, joined = self._sources, OUT / "checks.so", OUT / "kernel.o"
        level = self._facts.checked.level if self._facts and self._facts.checked else "-O1"
        steps = [self._line("python3", HERE / path.name, sources.arch.name) for path in filters(sources)]
        yield f"{_REFUSED} && has_aborted=1 || has_aborted="
        yield self._needs("python3", "python3")
        flags = "-shared", "-fPIC", *library.own_flags(self._machine)
        yield f"{self._line(*self._cc, *flags, HERE / 'checks.c', '-o', support)} || exit 2"
        for file, output in self._compiled.items():
            listing = output.with_suffix(".s")
            yield self._compile(file, *commands.checked_flags(sources, file, self._defines, level), "-S", "-o", listing)
            assemble = self._line(
                *sources.compiler(file).command, *commands.assembling_flags(sources, file), "-o", output
            )
            yield f"<{self._line(listing)} {' | '.join(steps)} | {assemble} || exit 2"
        for file, output in self._assembled.items():
            if self._facts and file.name not in self._facts.unchecked:
                is_plain = sources.language(file) == "assembler"
                text = (
                    self._line("cat", file)
                    if is_plain
                    else self._assemble(file, "-E", "-x", sources.language(file), file)
                )
                assemble = self._assemble(file, "-c", "-x", "assembler", "-", "-o", output)
                yield f"{text} | {steps[-1]} handwritten | {assemble} || exit 2"
        objects = self._compiled.values()
        yield f"{self._line(*sources.linker.command, *commands.JOINING_FLAGS, *objects, '-o', joined)} || exit 2"
        wraps = library.checks(self._machine).link_flag
        yield from self._link_and_run([joined, wraps, support], ["-DACCESS_CHECKS", support])
        yield f"""[ "$has_aborted" ] && ! {_REFUSED} && echo 'FAILED: only the first build aborts' && status=1"""

    def _compile(self, file: Path, *flags: str | Path) -> str:
        sources = self._sources
        given = commands.as_input(sources, file, HERE / copy_name(sources, file) if file in self._rewritten else None)
        after = HERE / "export.h" if file == self._exporting else "/dev/null"
        command = self._line(*sources.compiler(file).command, *flags, *given)
        return f"{command} <{self._line(after)} || exit {self._unbuilt}"

    @property
    def _exporting(self) -> Path:
        return list(self._compiled)[self._facts.plain.exporting if self._facts else 0]

    def _assemble(self, file: Path, *arguments: str | Path) -> str:
        flags = commands.handwritten_flags(self._sources, file, self._defines)
        return self._line(*self._sources.compiler(file).command, *flags, *arguments)

    def _link_and_run(self, kernel: Sequence[str | Path], main: Sequence[str | Path]) -> list[str]:
        """The arguments are what only this build adds, for the kernel's library and for the program."""
        sources, built, program = self._sources, OUT / "kernel.so", OUT / "repro"
        objects = *kernel, *self._assembled.values(), *self._missing
        lenient = ["-Wl,--allow-shlib-undefined"] if sources.shared else []
        flags = *commands.link_flags(sources, self._names), *lenient
        driver = "-w", "-fPIC", HERE / "repro.c", built, *main, *lenient, "-lm"
        return [
            f"{self._line(*sources.linker.command, *objects, *flags, '-o', built)} || exit {self._unbuilt}",
            f"{self._line(*self._cc, *driver, '-o', program)} || exit {self._unbuilt}",
            f"run {self._line(*self._machine.emulator, program)}",
        ]
