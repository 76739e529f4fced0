"""The standalone reproducer of a call to a C kernel: a `main`, and a script that builds it with the sources."""

import shlex
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

from stridefuzz.backends.aie.kernels.build import INCLUDE
from stridefuzz.backends.call.c import checks
from stridefuzz.backends.call.c.build import as_input, exporting_source, likely_files, link_flags
from stridefuzz.backends.call.c.signature import FLOAT, SIGNED, CType, Signature
from stridefuzz.backends.call.c.sources import Sources, compiler_for
from stridefuzz.backends.memory.permissions import permission
from stridefuzz.backends.reproducer.c import byte_array, c_program, double
from stridefuzz.backends.toolchain.compiler import BuildError, host_compiler
from stridefuzz.oracles.case.call import Argument, Call, Pointer
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.exchange import Expectation
from stridefuzz.oracles.case.model import Case

_OURS = INCLUDE.parent

_CHECKS = """\
#ifdef ACCESS_CHECKS
#include <stdlib.h>
#include "checks.c"
static const char *const names[] = {{{names}}};

static void end_checks(void)
{{
    for (struct sf_stray *stray = sf_strays; stray < sf_strays + sf_stray_count; stray++, failed = 1)
        printf("a stray %s of %ld bytes at byte %ld of %s\\n", stray->is_write ? "write" : "read", (long)stray->size,
               (long)stray->offset, names[stray->area + 1]);
    sf_forget_rules();
}}

void sf_leave(void) {{ end_checks(), exit(1); }}

#define begin_checks(...)                                                                     \\
    struct sf_area areas[] = {{__VA_ARGS__}};                                                   \\
    struct sf_rules *given = calloc(1, sizeof *given + sizeof areas);                         \\
    memcpy(given->areas, areas, sizeof areas), given->count = sizeof areas / sizeof *areas;   \\
    signal(SIGSEGV, (void (*)(int))sf_leave);                                                 \\
    rules = given, stack_top = (uintptr_t)__builtin_frame_address(0)
#else
#define begin_checks(...)
#define end_checks()
#endif"""


def c_reproducer(
    sources: Sources, signature: Signature | None, case: Case[Call], expectation: Expectation
) -> dict[str, str]:
    """With no signature the kernel does not build, and the script shows only that."""
    rewritten = {}
    for file in sources.files:
        with suppress(BuildError):
            if (compiled := sources.compiled(file, case.op.defines)) != file:
                rewritten[file] = compiled.read_text(errors="replace")
    export = exporting_source(sources.symbol, signature.overload if signature else "")
    files = {"repro.sh": _script(sources, case.op, rewritten), "export.h": export}
    files |= {_copy_name(sources, file): text for file, text in rewritten.items()}
    if signature:
        files["repro.c"] = _main(signature, case, case.op, expectation)
        files |= {"checks.c": checks.SOURCE.read_text()} if sources.checks else {}
    files |= {str(path.relative_to(_OURS)): path.read_text() for path in sources.headers()}
    return files


def _copy_name(sources: Sources, file: Path) -> str:
    return f"host_{sources.files.index(file)}_{file.name}"


def _script(sources: Sources, call: Call, rewritten: Container[Path]) -> str:
    def line(*words: str) -> str:
        # Headers of ours are copied beside the script.
        return " ".join(
            '"$here"'.join(shlex.quote(part) if part else "" for part in word.split(str(_OURS))) or "''"
            for word in words
        )

    lines = [
        "#!/bin/sh",
        "# Builds the kernel from its sources, and runs one call in guarded memory. Exits 1 on the bug.",
        'here=$(cd "$(dirname "$0")" && pwd) && out=$(mktemp -d) || exit 2',
        "trap 'rm -rf \"$out\"' EXIT",
        f"cd {shlex.quote(str(sources.home))} || exit 2",
        "status=0",
    ]
    for title in ("own flags", "access checks")[: 1 + sources.checks]:
        is_checked = title == "access checks"
        lines += ["", f"echo 'with {title}:'"]
        for number, file in enumerate(likely_files(sources)):
            compiler = compiler_for(file)
            checking = ["-O0", *checks.compile_flags(compiler)] if is_checked else []
            command = line(*compiler.command, *sources.compile_flags(file, call.defines), *checking, "-w", "-c")
            export = "/dev/null" if number else '"$here/export.h"'
            compiled = _OURS / _copy_name(sources, file) if file in rewritten else file
            lines.append(f'{command} {line(*as_input(compiled))} -o "$out/{number}.o" <{export} || exit 1')
        main = line(*host_compiler().command, "-w", "-c", *["-D_GNU_SOURCE", "-DACCESS_CHECKS"] * is_checked)
        wraps = checks.LINK_FLAGS if is_checked else ()
        lines += [
            f'{main} "$here/repro.c" -o "$out/main.o" || exit 2',
            # The kernel's objects are joined first, so that only their library calls are checked.
            f'{line(*host_compiler().command, "-r", "-nostdlib", *wraps)} "$out"/[0-9]*.o -o "$out/kernel.o" || exit 2',
            f'{line(*sources.linker.command)} "$out/main.o" "$out/kernel.o" -Wl,-z,muldefs -o "$out/repro" '
            f"{line(*link_flags(sources))} || exit 1",
            '"$out/repro" || status=1',
        ]
    return "\n".join([*lines, "exit $status", ""])


def _main(signature: Signature, case: Case[Call], call: Call, expectation: Expectation) -> str:
    names = ", ".join(f'"{name}"' for name in ("memory", *(buffer.name for buffer in case.buffers)))
    declarations = [f"{signature.pointer_type}\nextern kernel_function sf_kernel;", _CHECKS.format(names=names)]
    areas = []
    for buffer, contract in zip(case.buffers, call.contracts, strict=True):
        allowed, mask = permission(buffer, contract), "0"
        if allowed.mask is not None:
            mask = f"{buffer.name}_allowed"
            declarations.append(byte_array(mask, allowed.mask.tobytes()))
        areas.append(f"{{(uintptr_t){buffer.name}_at, {allowed.size}, {allowed.everywhere}, {mask}}}")
    arguments = ", ".join(_argument(case, *pair) for pair in zip(call.arguments, signature.parameters, strict=True))
    statements = [
        "setvbuf(stdout, 0, _IONBF, 0);",
        f"begin_checks({', '.join(areas)});",
        f"{f'{signature.returns.spelling} returned = ' if expectation.returned else ''}sf_kernel({arguments});",
        "end_checks();",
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
