"""Kernels that must copy: `f(dst, src, n)`."""

import subprocess

import pytest
from folders import write
from inprocess import checker, drawn_cases
from msgspec.structs import replace

import stridefuzz as sf

#: For a test's `arch`. None is this machine.
EMULATED = [
    pytest.param(arch, marks=[pytest.mark.slow, pytest.mark.needs(f"qemu-{arch}", f"{arch}-linux-gnu-g++", *more)])
    for arch, *more in (("aarch64",), ("riscv64", "clang-19"))
]
COPY = "void f(char *dst, const char *src, int n) { while (n--) dst[n] = src[n]; }\n"
PROTOTYPE = "void f(char *dst, const char *src, int n);\n"


def shell(folder, command):
    subprocess.run(command, shell=True, cwd=folder, check=True)


def _copy(dst, src, n):
    dst[:] = src


class Copying:
    def __init__(self, files, symbol="f", flags=(), *, size=40, reference=_copy, **options):
        def arguments(draw):
            n = draw.size(size, size)
            return draw.output("u8", n), draw.input("u8", n), n

        self.target = sf.kernel(sf.C(files, symbol, flags, **options), arguments, reference=reference)
        self.checker = checker(self.target)
        self.case = replace(drawn_cases(self.target, 1)[0], placements=(64, 64))

    def verdict(self, placement=64):
        return self.checker.check(replace(self.case, placements=(placement, placement))).verdict

    def reproduce(self, folder):
        folder.mkdir()
        write(folder, self.checker.backend.reproducer(self.case, self.target.meaning.expect(self.case)))
        return subprocess.run(["sh", folder / "repro.sh"], capture_output=True, text=True)
