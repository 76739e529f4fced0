"""The compiler's arguments for each step of a kernel's build, for the worker and for a reproducer."""

import re
from collections.abc import Sequence
from pathlib import Path

from stridefuzz.backends.call.c.checks.library import checks
from stridefuzz.backends.call.c.sources import Sources, compiler_for, is_c
from stridefuzz.oracles.case.knobs import Knobs

# These would link in code that flushes subnormals in the whole process, or leave no library to read.
_NOT_FOR_LINKING = ("-ffast-math", "-Ofast", "-funsafe-math-optimizations", "-s", "-c")
# Hidden, or else g++ has all builds in the process share the statics of templates and inline functions.
_ALWAYS = ("-fPIC", "-fvisibility=hidden", "-g2", "-gdwarf-4", "-fno-lto", "-w")
_FOR_ASSEMBLING = re.compile(r"-Wa,|-m(arch|cpu)=|--target=|-B.|-f(no-)?integrated-as")
_NAMES_LIBRARY = re.compile(r"-l(?!(m|dl|rt|pthread)$)|@|.*\.(o|a|so[.\d]*)$")
_VECTOR_SIZES = ("-D_GLIBCXX_SANITIZE_VECTOR", "-D_GLIBCXX_SANITIZE_STD_ALLOCATOR")


def exporting_source(symbol: str, overload: str = "") -> str:
    """What follows the user's source, so that a static function or a template can be called too."""
    exported = '__attribute__((used, visibility("default")))'
    address = f"static_cast<{overload}>(&{symbol})" if overload else f"&{symbol}"
    return (
        f"#ifdef __cplusplus\n{exported} auto *sf_kernel = {address};\n"
        f"#else\n{exported} __typeof__({symbol}) *sf_kernel = &{symbol};\n#endif\n"
    )


def as_input(file: Path) -> list[str]:
    """Arguments that compile `file` followed by the standard input."""
    return ["-include", str(file), "-x", "c" if is_c(file) else "c++", "-"]


def likely_files(files: Sequence[Path], symbol: str) -> list[Path]:
    """The files, with the one that seems to define the kernel first."""
    name = re.escape(symbol.partition("<")[0].rpartition(":")[2])
    definition = re.compile(rf"\b{name}\s*\([^;{{]*\{{".encode())
    return sorted(files, key=lambda file: not definition.search(file.read_bytes()))


def plain_flags(sources: Sources, file: Path, defines: Knobs) -> list[str]:
    return [*sources.compile_flags(file, defines), *_ALWAYS]


def checked_flags(sources: Sources, file: Path, defines: Knobs, level: str) -> list[str]:
    # A prebuilt library could grow a std::vector without telling the checks.
    vectors = () if any(map(_NAMES_LIBRARY.match, sources.flags)) else _VECTOR_SIZES
    return [*plain_flags(sources, file, defines), level, *checks().compile_flags(compiler_for(file)), *vectors]


def assembling_flags(sources: Sources) -> list[str]:
    """For the standard input."""
    return [*filter(_FOR_ASSEMBLING.match, sources.flags), "-w", "-c", "-x", "assembler", "-"]


#: Makes one object of several, so that the user's own `memcpy` or `operator new` is not taken for the library's.
JOINING_FLAGS = ("-r", "-nostdlib")


def link_flags(sources: Sources) -> list[str]:
    """They follow the objects."""
    own = [flag for flag in sources.flags if flag not in _NOT_FOR_LINKING and not flag.startswith("-std=")]
    return ["-shared", "-Wl,-Bsymbolic", *own, "-w", "-lm"]
