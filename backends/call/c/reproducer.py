"""The standalone reproducer of a call to a C kernel: a `main`, and the files that its script needs."""

from contextlib import suppress
from dataclasses import replace

from stridefuzz.backends.call.c import commands, script
from stridefuzz.backends.call.c.build import Facts
from stridefuzz.backends.call.c.checks import library
from stridefuzz.backends.call.c.linking import missing_source
from stridefuzz.backends.call.c.signature import FLOAT, SIGNED, CType
from stridefuzz.backends.call.c.sources import Sources
from stridefuzz.backends.memory.permissions import permission
from stridefuzz.backends.reproducer.c import byte_array, c_program, double
from stridefuzz.backends.toolchain.compiler import BuildError
from stridefuzz.oracles.case.call import Argument, Call, Pointer
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.exchange import Expectation
from stridefuzz.oracles.case.model import Case

_CONVENTION = """\
/* Calls a kernel as the calling convention allows, and checks that it keeps to that too. */
{declarations}

void sf_broken_convention(const char *text) {{ puts(text), failed = 1; }}
__attribute__((visibility("hidden"))) void sf_leave(void) {{ puts("FAILED"), _exit(1); }}
"""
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
    sources, rewritten = replace(sources, are_headers_c=bool(facts and facts.are_headers_c)), {}
    for file in sources.files:
        with suppress(BuildError):
            if (text := sources.rewritten(file, case.op.defines)) is not None:
                rewritten[file] = text.encode(errors="replace").decode()
    files = {
        "repro.sh": script.Script(sources, case.op.defines, facts, rewritten).text(),
        "export.h": commands.exporting_source(sources.symbol, facts.signature.overload if facts else ""),
        "repro.c": _main(facts, case, expectation) if facts else "int main(void) { return 0; }\n",
    }
    files |= {script.copy_name(sources, file): text for file, text in rewritten.items()}
    if facts:
        files["convention.h"] = _CONVENTION.format(declarations=facts.signature.declarations(sources.arch.name))
    if facts and facts.missing:
        files["missing.c"] = missing_source(facts.missing)
    if sources.checks:
        files["checks.c"] = library.source("in_reproducer")
        files |= {path.name: path.read_text() for path in script.filters(sources)}
    if dialect := sources.dialect:
        files |= {str(path.relative_to(dialect.folder)): path.read_text() for path in dialect.headers()}
    return files


def _main(facts: Facts, case: Case[Call], expectation: Expectation) -> str:
    signature, names = facts.signature, "".join(f'"{buffer.name}", ' for buffer in case.buffers)
    declarations = [
        '#include "convention.h"\nextern uintptr_t sf_kernel;',
        _CHECKS.format(names=f"{names}0", is_self_contained=facts.is_self_contained),
    ]
    areas = [str(len(case.buffers))]
    for buffer, contract in zip(case.buffers, case.op.contracts, strict=True):
        allowed, mask = permission(buffer, contract), "0"
        if allowed.mask is not None:
            mask = f"(uintptr_t){buffer.name}_allowed"
            declarations.append(byte_array(f"{buffer.name}_allowed", allowed.mask.tobytes()))
        areas.append(f"(uintptr_t){buffer.name}_at, {allowed.size}, {allowed.everywhere}, {mask}")
    pairs = zip(case.op.arguments, signature.parameters, strict=True)
    arguments = ", ".join(parameter.passed(_argument(case, argument, parameter)) for argument, parameter in pairs)
    statements = [
        "setvbuf(stdout, 0, _IONBF, 0);",
        "fesetenv(FE_DFL_ENV);",
        f"begin_checks({', '.join(areas)});",
        "kernel_function kernel = (kernel_function)sf_guarded(sf_kernel);",
        f"{f'{signature.returns.spelling} returned = ' if expectation.returned else ''}kernel({arguments});",
        "sf_check_convention();",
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
