"""The processors that C kernels are built for, each with its compilers, its binutils and its emulator."""

import os
import platform
import re
import shlex
import shutil
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from stridefuzz.backends.toolchain.compiler import Compiler, host_compiler, working_compiler
from stridefuzz.backends.toolchain.process import run
from stridefuzz.oracles.case.errors import Untested

#: The lengths in bits that qemu can give a scalable vector, for each processor that it emulates here.
VECTOR_LENGTHS = {"aarch64": (128, 256, 512, 1024, 2048), "riscv64": (128, 256, 512, 1024)}
#: By the numbers that ELF files have for them.
ARCHES = {62: "x86_64", 183: "aarch64", 243: "riscv64"}
# The first releases that have version 1.0 of RISC-V's vector intrinsics.
_RVV_GCC, _RVV_CLANG = 14, 17
_NEWEST_CLANG = 40


@dataclass(frozen=True)
class Arch:
    #: As `uname -m` says it.
    name: str

    @classmethod
    def of_elf(cls, header: bytes) -> "Arch":
        number, is_wide = int.from_bytes(header[18:20], "little"), header[4:5] == b"\2"
        return cls(ARCHES[number] if is_wide and number in ARCHES else "another processor")

    @property
    def prefix(self) -> str:
        """Of the names of its binutils."""
        return "" if self == HOST else f"{self.name}-linux-gnu-"

    def compiler(self, language: str = "c") -> Compiler:
        variable, default = ("CXX", "c++") if language == "c++" else ("CC", "cc")
        if self == HOST:
            return host_compiler(variable, default)
        return _cross_compiler(self, variable, os.environ.get(f"{variable}_{self.name}", ""))

    def emulators_version(self) -> dict[str, str]:
        return {} if self == HOST else {f"qemu-{self.name}": _version_of(f"qemu-{self.name}")}

    def emulator(self, vector_bits: int) -> list[str]:
        """The command that runs a program of this processor."""
        program = f"qemu-{self.name}"
        version = tuple(map(int, re.findall(r"\d+", _version_of(program))[:2]))
        if self.name == "aarch64":
            # The architecture's own algorithm for signing pointers would take most of the time of a call.
            cpu = f"max,pauth-impdef=on,sve-default-vector-length={vector_bits // 8}"
            cpu += f",sme-default-vector-length={vector_bits // 8}" if version >= (7, 1) else ""
        else:
            cpu = f"{'max' if version >= (8, 2) else 'rv64,v=true,vext_spec=v1.0,Zfh=true'},vlen={vector_bits}"
            # Hardware may set the elements that an instruction is agnostic about, which few kernels expect.
            cpu += ",rvv_ta_all_1s=true,rvv_ma_all_1s=true" if version >= (7, 2) else ""
        root = "/" if self == HOST else _root_of(self.compiler())
        return [program, "-L", root, "-cpu", cpu, "-U", "LD_PRELOAD"]


HOST = Arch(platform.machine())


def _major(compiler: Compiler) -> int:
    return int(compiler.run(["-dumpversion"]).partition(".")[0])


@cache
def _cross_compiler(arch: Arch, variable: str, chosen: str) -> Compiler:
    gcc, clang = ("g++", "clang++") if variable == "CXX" else ("gcc", "clang")
    advice = f"install Debian's {gcc}-{arch.name.replace('_', '-')}-linux-gnu, or set {variable}_{arch.name}"
    compiler = working_compiler(tuple(shlex.split(chosen)) or (arch.prefix + gcc,), advice)
    if not chosen and arch.name == "riscv64" and _major(compiler) < _RVV_GCC:
        newer = filter(shutil.which, (f"{clang}-{major}" for major in range(_NEWEST_CLANG, _RVV_CLANG - 1, -1)))
        compiler = working_compiler((name,), advice) if (name := next(newer, "")) else compiler
    needs_target = compiler.is_clang and not any(re.match("--?target", word) for word in compiler.command)
    target = [f"--target={arch.prefix[:-1]}"] if needs_target else []
    return replace(compiler, command=(*compiler.command, *target), prefix=arch.prefix)


@cache
def _root_of(compiler: Compiler) -> str:
    """The folder whose `lib` has the C library that the compiler links against."""
    return str(Path(compiler.run(["-print-file-name=libc.so.6"])).resolve().parents[1])


@cache
def _version_of(emulator: str) -> str:
    if not shutil.which(emulator):
        raise Untested(f"{emulator} was not found; install Debian's qemu-user")
    return run([emulator, "--version"]).output.decode(errors="replace").partition("\n")[0].partition("version ")[2]
