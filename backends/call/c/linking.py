"""Links a kernel's library, also where code that the kernel does not need has undefined symbols."""

import re
from collections.abc import Sequence
from pathlib import Path

from stridefuzz.backends.call.c import commands
from stridefuzz.backends.call.c.sources import Sources
from stridefuzz.backends.call.variants import MissingSymbol
from stridefuzz.backends.toolchain.compiler import BuildError

#: How many bytes each undefined symbol gets, from the address of `sf_missing` on.
MISSING_STEP = 256
# As GNU ld, gold and lld word it.
_UNDEFINED = re.compile(r"undefined (?:reference to [`']|(?:hidden )?symbol: )([\w.$]+)(?:'|$)", re.M)
_MISSING = """\
/* The symbols that nothing defines. They lie in pages that fault. */
#include <sys/mman.h>
extern char sf_missing[], sf_missing_end[];
__asm__(".pushsection .bss\\n.balign 4096\\n"
{definitions}
        ".balign 4096\\n.hidden sf_missing_end\\nsf_missing_end:\\n.popsection");
static __attribute__((constructor(101))) void close_missing(void)
{{
    mprotect(sf_missing, sf_missing_end - sf_missing, PROT_NONE);
}}
"""


def missing_source(names: Sequence[str]) -> str:
    """C that defines them."""
    sizes = {"sf_missing": 0} | dict.fromkeys(names, MISSING_STEP)
    lines = (f'        ".globl {name}\\n{name}: .zero {size}\\n"' for name, size in sizes.items())
    return _MISSING.format(definitions="\n".join(lines))


class Linker:
    def __init__(self, sources: Sources, scratch: Path, support: Sequence[Path]) -> None:
        """`support` is what every kernel is linked against. Each link leaves in `scratch` a `.linked` rule."""
        self._sources, self._scratch, self._support = sources, scratch, support
        self._names = [scratch / f"name_{number}.so" for number in range(len(sources.shared))]
        for shared, name in zip(sources.shared, self._names, strict=True):
            sources.arch.compiler().run(commands.naming_flags(shared, name))

    def link(self, compiled: Sequence[Path], assembled: Sequence[Path], library: Path, *flags: str) -> list[str]:
        """Returns the symbols that are left undefined, in the order of `missing_source`. Raises `BuildError`."""
        given: list[str | Path] = [*flags, *compiled, *assembled]
        try:
            self._run([*given, "-Wl,--no-demangle"], library)
            return []
        except BuildError as error:
            if not (missing := sorted(set(_UNDEFINED.findall(str(error))))):
                raise
        self._require_needed(given, compiled, self._scratch / f"{library.stem}_needed.so")
        defined = self._scratch / f"{library.stem}_missing.o"
        self._sources.arch.compiler().run(["-c", "-fPIC", "-x", "c", "-", "-o", defined], missing_source(missing))
        self._run([*given, defined], library)
        return missing

    def _require_needed(self, given: list[str | Path], compiled: Sequence[Path], library: Path) -> None:
        """Links only what the kernel can reach.

        In a file that we did not compile, one section may hold many functions, so there only a run can tell.
        """
        from stridefuzz.backends.call.c.checks.imports import undefined_in

        script = library.with_suffix(".map")
        script.write_text("{ global: sf_kernel; local: *; };\n")
        given = [*given, "-Wl,--gc-sections", "-Xlinker", f"--version-script={script}"]
        try:
            self._run([*given, "-Wl,--no-demangle"], library)
        except BuildError as error:
            if set(_UNDEFINED.findall(str(error))) & {name for each in compiled for name in undefined_in(each)}:
                self._explain(given, library)

    def _explain(self, given: list[str | Path], library: Path) -> None:
        symbol = self._sources.symbol
        try:
            self._run(given, library)
        except BuildError as error:
            # A function with C linkage has no namespace in its name.
            if re.search(
                rf"undefined reference to `(?:[\w:]*::)?{re.escape(symbol.rpartition(':')[2])}['(]", str(error)
            ):
                names = ", ".join(file.name for file in self._sources.given)
                raise MissingSymbol(f"{symbol} is declared, but none of {names} defines and exports it") from None
            raise

    def _run(self, given: Sequence[str | Path], library: Path) -> None:
        sources, rule = self._sources, self._scratch / f"{library.stem}.linked"
        ours = ["-Wl,-z,defs,--wrap=__assert_fail", "-Xlinker", f"--dependency-file={rule}", "-o", str(library)]
        sources.linker.run(
            [*ours, *given, *commands.link_flags(sources, self._names), *self._support], "", sources.home
        )
