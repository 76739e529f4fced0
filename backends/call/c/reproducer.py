"""The standalone reproducer of a call to a C kernel: a `main`, and the files that its script needs."""

import re
from contextlib import suppress
from dataclasses import replace

from stridefuzz.backends.call.c import commands, script
from stridefuzz.backends.call.c.checks import library
from stridefuzz.backends.call.c.linking import missing_source
from stridefuzz.backends.call.c.packing import Block
from stridefuzz.backends.call.c.passing import Passing, allowed
from stridefuzz.backends.call.c.signature import FLOAT, SIGNED, STRUCT, CType
from stridefuzz.backends.call.c.sources import Sources
from stridefuzz.backends.call.c.variant import Variant
from stridefuzz.backends.memory.permissions import permission
from stridefuzz.backends.reproducer.c import byte_array, c_program, double
from stridefuzz.backends.toolchain.compiler import BuildError
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.exchange import Expectation
from stridefuzz.oracles.case.holes import spread
from stridefuzz.oracles.case.layout import View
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


def c_reproducer(
    sources: Sources, variant: Variant | None, case: Case[Call], expectation: Expectation
) -> dict[str, str]:
    """With no variant the kernel does not build, and the script shows only that."""
    facts = variant.build.facts if variant else None
    sources, rewritten = replace(sources, are_headers_c=bool(facts and facts.are_headers_c)), {}
    for file in sources.files:
        with suppress(BuildError):
            if (text := sources.rewritten(file, case.op.defines)) is not None:
                rewritten[file] = text.encode(errors="replace").decode()
    files = {
        "repro.sh": script.Script(sources, case.op.defines, facts, rewritten).text(),
        "export.h": commands.exporting_source(sources.symbol, facts.signature.overload if facts else ""),
        "repro.c": _main(variant, case, expectation) if variant else "int main(void) { return 0; }\n",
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


def _main(variant: Variant, case: Case[Call], expectation: Expectation) -> str:
    facts, signature = variant.build.facts, variant.signature
    passing = Passing(case, signature, lambda: variant.parameters)
    blocks = {block: f"block{number}" for number, block in enumerate(passing.blocks)}
    names = [*(buffer.name for buffer in case.buffers), *(re.sub(r"[^][ .\w]", "_", block.name) for block in blocks)]
    declarations = [
        '#include "convention.h"\nextern uintptr_t sf_kernel;',
        _CHECKS.format(names="".join(f'"{name}", ' for name in names) + "0", is_self_contained=facts.is_self_contained),
    ]
    areas = [str(len(names))]
    for buffer, contract in zip(case.buffers, case.op.contracts, strict=True):
        own, name, mask = permission(buffer, contract), buffer.name, "0"
        if own.mask is not None:
            mask = f"with_holes(&{name}_buffer, {name}_allowed)" if own.holes else f"{name}_allowed"
            declarations.append(byte_array(f"{name}_allowed", own.mask.tobytes()))
        areas.append(f"(uintptr_t){name}_at, {spread(own.holes, own.size)}, {own.everywhere}, (uintptr_t){mask}")
    areas += [f"(uintptr_t){name}, {len(block.content)}, {allowed(block)}, 0" for block, name in blocks.items()]

    def address(target: View | Block) -> str:
        if isinstance(target, Block):
            return blocks[target]
        offset = DTYPES[case.buffer(target.buffer).dtype].nbytes(target.offset)
        return f"{target.buffer}_at" + (f" + {offset}" if offset else "")

    pairs = zip(passing.parameters, signature.parameters, strict=True)
    arguments = ", ".join(
        _number(each, type)
        if isinstance(each, int)
        else f"*({type.spelling} *)" * (type.form == STRUCT) + address(each)
        for each, type in pairs
    )
    statements = [
        *(
            f"void *{name} = guarded_copy({block.as_c(address)}, {len(block.content)});"
            for block, name in blocks.items()
        ),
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


def _number(word: int, type: CType) -> str:
    value = type.value(word.to_bytes(8, "little")) or 0
    return type.passed(double(float(value)) if type.form == FLOAT else f"{value}{'' if type.form == SIGNED else 'u'}")
