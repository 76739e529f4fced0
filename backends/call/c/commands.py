"""The compiler's arguments for each step of a kernel's build, for the worker and for a reproducer."""

import re
from collections.abc import Sequence
from pathlib import Path

from stridefuzz.backends.call.c.checks.library import checks
from stridefuzz.backends.call.c.sources import Sources
from stridefuzz.oracles.case.knobs import Knobs

# These would link in code that flushes subnormals in the whole process, or leave no library to read.
_NOT_FOR_LINKING = ("-ffast-math", "-Ofast", "-funsafe-math-optimizations", "-s", "-c")
# Of the flags that a database has for compiling, those that bring in a library or choose among them.
_ALSO_FOR_LINKING = re.compile(r"-pthread|-fopenmp|-fsanitize=|-stdlib=|--sysroot=|--coverage|-fprofile-arcs")
# Hidden, or else g++ has all builds in the process share the statics of templates and inline functions.
_ALWAYS = ("-fPIC", "-fvisibility=hidden", "-g2", "-gdwarf-4", "-fno-lto", "-w")
# So that the linker can tell which functions the kernel needs.
_APART = ("-ffunction-sections", "-fdata-sections")
_FOR_ASSEMBLING = re.compile(r"-Wa,|-m(arch|cpu|abi)=|--target=|-B.|-f(no-)?integrated-as|-menable-experimental")
_VECTOR_SIZES = ("-D_GLIBCXX_SANITIZE_VECTOR", "-D_GLIBCXX_SANITIZE_STD_ALLOCATOR")


def exporting_source(symbol: str, overload: str = "") -> str:
    """What follows the user's source, so that a static function or a template can be called too."""
    exported = '__attribute__((used, visibility("default")))'
    address = f"static_cast<{overload}>(&{symbol})" if overload else f"&{symbol}"
    return (
        f"#ifdef __cplusplus\n{exported} auto *sf_kernel = {address};\n"
        f"#else\n{exported} __typeof__({symbol}) *sf_kernel = &{symbol};\n#endif\n"
    )


def as_input(sources: Sources, file: Path, stand_in: Path | None = None) -> list[str]:
    """Arguments that compile `file`, or a text that stands in for it, followed by the standard input."""
    earlier = sources.headers[:-1] if file in sources.headers else ()
    included = [word for each in (*earlier, stand_in or file) for word in ("-include", str(each))]
    return [*included, "-x", sources.language(file), "-"]


def likely_files(files: Sequence[Path], symbol: str) -> list[Path]:
    """The files, with the one that seems to define the kernel first."""
    name = re.escape(symbol.partition("<")[0].rpartition(":")[2])
    definition = re.compile(rf"\b{name}\s*\([^;{{]*\{{".encode())
    return sorted(files, key=lambda file: not definition.search(file.read_bytes()))


def plain_flags(sources: Sources, file: Path, defines: Knobs) -> list[str]:
    # Or else clang leaves out the fields of a class that it expects another file to describe.
    whole_types = ["-fstandalone-debug"] if sources.compiler(file).is_clang else []
    return [*sources.compile_flags(file, defines), *_ALWAYS, *_APART, *whole_types]


def checked_flags(sources: Sources, file: Path, defines: Knobs, level: str) -> list[str]:
    # A prebuilt library could grow a std::vector without telling the checks.
    vectors = () if sources.objects or sources.shared or sources.names_library else _VECTOR_SIZES
    checking = checks(sources.machine(defines)).compile_flags(sources.compiler(file))
    return [*plain_flags(sources, file, defines), level, *checking, *vectors]


def assembling_flags(sources: Sources, file: Path) -> list[str]:
    """For a compiler's listing of `file`, on the standard input."""
    return [*filter(_FOR_ASSEMBLING.match, sources.users_flags(file)), "-w", "-c", "-x", "assembler", "-"]


def handwritten_flags(sources: Sources, file: Path, defines: Knobs) -> list[str]:
    """For one of the user's assembly files. The stage, the language and the input follow."""
    return [*sources.compile_flags(file, defines), *_ALWAYS, "-Wa,--noexecstack"]


#: Makes one object of several, so that the user's own `memcpy` or `operator new` is not taken for the library's.
JOINING_FLAGS = ("-r", "-nostdlib")


def naming_flags(shared: Path, output: Path) -> list[str]:
    """Build an empty library, by which one that is linked against it loads `shared` from just where it lies.

    By its own name it might not be found, or be taken for another build of it that is loaded already.
    """
    return ["-shared", "-nostdlib", "-Xlinker", f"-soname=/.{shared}", "-x", "c", "/dev/null", "-o", str(output)]


def link_flags(sources: Sources, names: Sequence[Path]) -> list[str]:
    """They follow the objects. `names` are the libraries of `naming_flags`."""
    own = [flag for flag in sources.flags if flag not in _NOT_FOR_LINKING and not flag.startswith("-std=")]
    recorded = dict.fromkeys(
        flag for _, flags in sources.recorded_flags for flag in flags if _ALSO_FOR_LINKING.match(flag)
    )
    prebuilt = ["-Wl,--start-group", *sources.objects, "-Wl,--end-group"] if sources.objects else []
    if sources.shared:
        prebuilt += ["-Wl,--push-state,--no-as-needed", *names, *sources.shared, "-Wl,--pop-state"]
        prebuilt += ["-Wl,--no-allow-shlib-undefined,--disable-new-dtags"]
    # The libraries that those need often lie beside them.
    for folder in dict.fromkeys(each.parent for each in sources.shared):
        prebuilt += ["-Xlinker", f"-rpath={folder}", "-Xlinker", f"-rpath-link={folder}"]
    return ["-shared", "-Wl,-Bsymbolic", *map(str, prebuilt), *recorded, *own, "-w", "-lm"]
