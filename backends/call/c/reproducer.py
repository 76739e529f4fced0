"""The standalone reproducer of a call to a C kernel: a `main`, and a script that builds it with the sources."""

import re
import shlex
from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from stridefuzz.backends.call.c import commands
from stridefuzz.backends.call.c.build import Facts
from stridefuzz.backends.call.c.checks import check_instructions, library, pad_statics
from stridefuzz.backends.call.c.signature import FLOAT, SIGNED, CType
from stridefuzz.backends.call.c.sources import Sources, compiler_for
from stridefuzz.backends.memory.permissions import permission
from stridefuzz.backends.reproducer.c import byte_array, c_program, double
from stridefuzz.backends.toolchain.compiler import BuildError, host_compiler
from stridefuzz.oracles.case.call import Argument, Call, Pointer
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.exchange import Expectation
from stridefuzz.oracles.case.model import Case

# In the script, these two stand for its own folder and for its temporary one.
_HERE, _OUT = Path("/<here>"), Path("/<out>")
_FILTERS = [Path(module.__file__ or "") for module in (pad_statics, check_instructions)]

_CHECKS = """\
#include <fenv.h>
#ifdef ACCESS_CHECKS
#include <stdlib.h>
extern char sf_image[];
void sf_begin_checks(const uintptr_t *rules, const char *const *names, long guard, int *failed, void *frame);
void sf_forget_rules(void);
static const char *const names[] = {{{names}}};

/* The arguments are those of `struct sf_rules` in checks.c, from `count` on. */
#define begin_checks(...)                                                        \\
    uintptr_t rules[] = {{(uintptr_t)sf_image, {is_self_contained:d}, 0, __VA_ARGS__}};                \\
    sf_begin_checks(rules, names, GUARD, &failed, __builtin_frame_address(0));   \\
    atexit(sf_forget_rules)
#else
#define begin_checks(...)
#endif"""


def c_reproducer(sources: Sources, facts: Facts | None, case: Case[Call], expectation: Expectation) -> dict[str, str]:
    """With no facts the kernel does not build, and the script shows only that."""
    rewritten = {}
    for file in sources.files:
        with suppress(BuildError):
            if (text := sources.rewritten(file, case.op.defines)) is not None:
                rewritten[file] = text.encode(errors="replace").decode()
    level = facts.checked_level if facts else "-O1"
    dialect = sources.dialect
    files = {
        "repro.sh": _script(replace(sources, dialect=dialect and dialect.copied_to(_HERE)), case.op, rewritten, level),
        "export.h": commands.exporting_source(sources.symbol, facts.signature.overload if facts else ""),
        "repro.c": _main(facts, case, expectation) if facts else "int main(void) { return 0; }\n",
    }
    files |= {_copy_name(sources, file): text for file, text in rewritten.items()}
    if sources.checks:
        files |= {"checks.c": library.source("in_reproducer")} | {path.name: path.read_text() for path in _FILTERS}
    if dialect:
        files |= {str(path.relative_to(dialect.folder)): path.read_text() for path in dialect.headers()}
    return files


def _copy_name(sources: Sources, file: Path) -> str:
    return f"host_{sources.files.index(file)}_{file.name}"


def _line(*words: str | Path) -> str:
    """For the shell. Only the two folders become variables."""
    variables = {str(_HERE): '"$here"', str(_OUT): '"$out"'}
    folder = f"({'|'.join(map(re.escape, variables))})"
    return " ".join(
        "".join(variables.get(part) or shlex.quote(part) for part in re.split(folder, str(word)) if part) or "''"
        for word in words
    )


def _script(sources: Sources, call: Call, rewritten: Container[Path], checked_level: str) -> str:
    """The kernel is a shared library, as it is in stridefuzz. A step of ours that fails gives status 2."""
    plain, checked, objects = [], [], []
    filters = " | ".join(_line("python3", _HERE / path.name) for path in _FILTERS)
    for number, file in enumerate(commands.likely_files(sources.files, sources.symbol)):
        compiler, listing = compiler_for(file).command, _OUT / f"{number}.s"
        objects.append(listing.with_suffix(".o"))
        given = _line(*commands.as_input(_HERE / _copy_name(sources, file) if file in rewritten else file))
        given += f" <{'/dev/null' if number else _line(_HERE / 'export.h')} || exit 1"
        plain.append(
            f"{_line(*compiler, *commands.plain_flags(sources, file, call.defines), '-c', '-o', objects[-1])} {given}"
        )
        if sources.checks:
            flags = commands.checked_flags(sources, file, call.defines, checked_level)
            checked.append(f"{_line(*compiler, *flags, '-S', '-o', listing)} {given}")
            assemble = _line(*compiler, *commands.assembling_flags(sources), "-o", objects[-1])
            checked.append(f"<{_line(listing)} {filters} | {assemble} || exit 2")
    lines = [
        "#!/bin/sh",
        "# Builds the kernel from its sources, and runs one call in guarded memory. Exits 1 on the bug.",
        'here=$(cd "$(dirname "$0")" && pwd) && out=$(mktemp -d) || exit 2',
        "trap 'rm -rf \"$out\"' EXIT",
        f"cd {shlex.quote(str(sources.home))} || exit 2",
        "status=0",
        "",
        "echo 'with own flags:'",
        *plain,
        *_link_and_run(sources, objects, []),
    ]
    if sources.checks:
        support, joined = _OUT / "checks.so", _OUT / "kernel.o"
        lines += [
            "",
            "echo 'with access checks:'",
            "command -v python3 >/dev/null || { echo 'the access checks need python3' >&2; exit 2; }",
            _line(*host_compiler().command, "-shared", "-fPIC", _HERE / "checks.c", "-o", support) + " || exit 2",
            *checked,
            f"{_line(*sources.linker.command, *commands.JOINING_FLAGS, *objects, '-o', joined)} || exit 2",
            *_link_and_run(sources, [joined, library.checks().link_flag, support], ["-DACCESS_CHECKS", support]),
        ]
    return "\n".join([*lines, "exit $status", ""])


def _link_and_run(sources: Sources, kernel: Sequence[str | Path], main: Sequence[str | Path]) -> list[str]:
    """The arguments are what only this build adds, for the kernel's library and for the program."""
    built, program = _OUT / "kernel.so", _OUT / "repro"
    return [
        f"{_line(*sources.linker.command, *kernel, *commands.link_flags(sources), '-o', built)} || exit 1",
        _line(*host_compiler().command, "-w", "-fPIC", _HERE / "repro.c", built, *main, "-lm", "-o", program)
        + " || exit 1",
        f"{_line(program)} || status=1",
    ]


def _main(facts: Facts, case: Case[Call], expectation: Expectation) -> str:
    signature, names = facts.signature, "".join(f'"{buffer.name}", ' for buffer in case.buffers)
    declarations = [
        f"{signature.pointer_type}\nextern kernel_function sf_kernel;",
        _CHECKS.format(names=f"{names}0", is_self_contained=facts.is_self_contained),
    ]
    areas = [str(len(case.buffers))]
    for buffer, contract in zip(case.buffers, case.op.contracts, strict=True):
        allowed, mask = permission(buffer, contract), "0"
        if allowed.mask is not None:
            mask = f"(uintptr_t){buffer.name}_allowed"
            declarations.append(byte_array(f"{buffer.name}_allowed", allowed.mask.tobytes()))
        areas.append(f"(uintptr_t){buffer.name}_at, {allowed.size}, {allowed.everywhere}, {mask}")
    arguments = ", ".join(_argument(case, *pair) for pair in zip(case.op.arguments, signature.parameters, strict=True))
    statements = [
        "setvbuf(stdout, 0, _IONBF, 0);",
        "fesetenv(FE_DFL_ENV);",
        f"begin_checks({', '.join(areas)});",
        f"{f'{signature.returns.spelling} returned = ' if expectation.returned else ''}sf_kernel({arguments});",
        "fesetenv(FE_DFL_ENV);",
    ]
    heading = f"Calls {signature}. Build and run: sh repro.sh"
    return c_program(case, expectation, heading, "\n\n".join(declarations), "\n".join(statements))


def _argument(case: Case[Call], argument: Argument, parameter: CType) -> str:
    if isinstance(argument, Pointer):
        offset = DTYPES[case.buffer(argument.view.buffer).dtype].nbytes(argument.view.offset)
        return f"{argument.view.buffer}_at" + (f" + {offset}" if offset else "")
    value = parameter.value(parameter.word(argument).to_bytes(8, "little")) or 0
    if parameter.form == FLOAT:
        assert isinstance(argument.value, int | float)
        return double(argument.value)
    return f"{value}{'' if parameter.form == SIGNED else 'u'}"
