"""The standalone reproducer of a call to a C kernel: a `main`, and the files that its script needs."""

import glob
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from stridefuzz.backends.base import Files
from stridefuzz.backends.call.c import commands, inputs, script
from stridefuzz.backends.call.c.checks import library
from stridefuzz.backends.call.c.linking import missing_source
from stridefuzz.backends.call.c.packing import Block
from stridefuzz.backends.call.c.passing import Passing, allowed
from stridefuzz.backends.call.c.signature import FLOAT, SIGNED, STRUCT, CType
from stridefuzz.backends.call.c.sources import Sources
from stridefuzz.backends.call.c.variant import Variant
from stridefuzz.backends.memory.permissions import permission
from stridefuzz.backends.reproducer.c import Arrays, c_program, comment, double
from stridefuzz.backends.reproducer.sources import Carried
from stridefuzz.backends.toolchain.compiler import BuildError
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.exchange import Expectation
from stridefuzz.oracles.case.holes import spread
from stridefuzz.oracles.case.knobs import Knobs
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

/* The arguments are those of `struct sf_rules` in checks.c, from `count` on. */
#define begin_checks(...)                                                        \\
    uintptr_t given[] = {{(uintptr_t)sf_image, {is_self_contained:d}, 0, __VA_ARGS__}};                \\
    static uintptr_t rules[sizeof given / sizeof *given];                        \\
    memcpy(rules, given, sizeof given);                                          \\
    sf_begin_checks(rules, names, GUARD, &failed, __builtin_frame_address(0));   \\
    atexit(sf_forget_rules)
#else
#define begin_checks(...)
#endif"""


def c_reproducer(
    sources: Sources, variant: Variant | None, read: Iterable[Path], case: Case[Call], expectation: Expectation
) -> Files:
    """`read` are the user's files that builds have read. With no variant the script shows that it does not build."""
    facts = variant.build.facts if variant else None
    sources, rewritten = replace(sources, are_headers_c=bool(facts and facts.are_headers_c)), {}
    carried = Carried(_needed(sources, case.op.defines, read), sources.home)
    for file in sources.files:
        with suppress(BuildError):
            if (text := sources.rewritten(file, case.op.defines)) is not None:
                rewritten[file] = carried.in_text(text.encode(errors="replace").decode())
    files: dict[str, str | bytes] = {
        "repro.sh": script.Script(sources, case.op.defines, facts, rewritten, carried).text(),
        "export.h": commands.exporting_source(sources.symbol, facts.signature.overload if facts else ""),
        **(_main(variant, case, expectation) if variant else {"repro.c": "int main(void) { return 0; }\n"}),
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
    return files | carried.files()


def _needed(sources: Sources, defines: Knobs, read: Iterable[Path]) -> Iterator[Path]:
    for path in {*sources.given, *read} - {sources.database}:
        yield path
        # A library is linked by one name and loaded by another.
        if path.suffix == ".so" and path not in sources.shared and path.is_file():
            yield from path.parent.glob(f"{glob.escape(path.name)}.[0-9]*")
    for file in sources.files:
        # A build lists no header that -isystem finds, and none at all if it fails.
        with suppress(BuildError), tempfile.NamedTemporaryFile() as rule:
            listing = "-M", "-MG", "-MP", "-MF", rule.name, *commands.as_input(sources, file)
            sources.compiler(file).run([*commands.plain_flags(sources, file, defines), *listing], "", sources.home)
            yield from inputs.listed_in(Path(rule.name), sources.home)


def _main(variant: Variant, case: Case[Call], expectation: Expectation) -> dict[str, str | bytes]:
    def calling(own: Case[Call], expectation: Expectation, arrays: Arrays) -> str:
        """Another variant is another library, with state of its own."""
        return _call(variant, own, expectation, arrays) if own.op.defines == case.op.defines else ""

    checks = _CHECKS.format(is_self_contained=variant.build.facts.is_self_contained)
    declarations = f'#include "convention.h"\nextern uintptr_t sf_kernel;\n\n{checks}'
    return c_program(case, expectation, f"Calls {variant.signature}. Build and run: sh repro.sh", declarations, calling)


def _call(variant: Variant, case: Case[Call], expectation: Expectation, arrays: Arrays) -> str:
    signature = variant.signature
    passing = Passing(case, signature, lambda: variant.parameters)
    blocks = {block: f"block{number}" for number, block in enumerate(passing.blocks)}
    names = [*(buffer.name for buffer in case.buffers), *(re.sub(r"[^][ .\w]", "_", block.name) for block in blocks)]
    quoted = "".join(f'"{name}", ' for name in names)
    declarations = [f"static const char *const names[] = {{{quoted}0}};"]
    areas = [str(len(names))]
    for buffer, contract in zip(case.buffers, case.op.contracts, strict=True):
        own, name, mask = permission(buffer, contract), buffer.name, "0"
        if own.mask is not None:
            mask = f"with_holes(&{name}_buffer, {name}_allowed)" if own.holes else f"{name}_allowed"
            declarations.append(arrays.of_bytes(f"{name}_allowed", own.mask.tobytes()))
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
        *declarations,
        *(
            f"static struct buffer {name}_buffer;\n"
            f"void *{name} = guarded_copy(&{name}_buffer, {block.as_c(address)}, {len(block.content)});"
            for block, name in blocks.items()
        ),
        "setvbuf(stdout, 0, _IONBF, 0);",
        "fesetenv(FE_DFL_ENV);",
        f"begin_checks({', '.join(areas)});",
        comment(str(signature)),
        "kernel_function kernel = (kernel_function)sf_guarded(sf_kernel);",
        f"{f'{signature.returns.spelling} returned = ' if expectation.returned else ''}kernel({arguments});",
        "sf_check_convention();",
        "fesetenv(FE_DFL_ENV);",
    ]
    return "\n".join(statements)


def _number(word: int, type: CType) -> str:
    value = type.value(word.to_bytes(8, "little")) or 0
    return type.passed(double(float(value)) if type.form == FLOAT else f"{value}{'' if type.form == SIGNED else 'u'}")
