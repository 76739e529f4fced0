"""The calling convention, on each processor."""

import numpy as np
import pytest
from copy_kernels import EMULATED, Copying
from folders import write
from inprocess import checker, drawn_cases

import stridefuzz as sf

HEADER = "void f(char *dst, const char *src, int n);"
#: A copy of the number of bytes that is in a 64-bit register, how to make that of an int, and wrong things to do.
ASSEMBLY = {
    None: (
        "mov %rdx, %rcx; rep movsb",
        "movslq %edx, %rdx",
        {
            "xor %ebx, %ebx; mov %r12d, %r12d": "preserve rbx, r12,",
            "std": "direction flag",
            "push (%rsp)": "stack pointer",
        },
    ),
    "aarch64": (
        "1: ldrb w3, [x1], #1; strb w3, [x0], #1; subs x2, x2, #1; b.ne 1b",
        "sxtw x2, w2",
        {"mov w19, w19; movi v15.16b, #0; mov v8.d[1], xzr": "preserve x19, d15,", "sub sp, sp, #16": "stack pointer"},
    ),
    "riscv64": (
        "1: lb t0, (a1); sb t0, (a0); addi a0, a0, 1; addi a1, a1, 1; addi a2, a2, -1; bnez a2, 1b",
        "",
        {"li s11, 0; fmv.d.x fs0, zero": "preserve s11, fs0,", "addi sp, sp, -16": "stack pointer"},
    ),
}
pytestmark = pytest.mark.parametrize("arch", [None, *EMULATED])


def kernel(folder, arch, *lines):
    code = "\n".join([".text", ".globl f", ".type f, %function", "f:", *lines, "ret", ".size f, . - f", ""])
    return Copying(write(folder, {"k.h": HEADER, "k.S": code}), arch=arch)


def test_registers_that_must_survive_are_named(arch, tmp_path):
    copy, extend, faults = ASSEMBLY[arch]
    assert kernel(tmp_path, arch, extend, copy).verdict() is None
    for fault, text in faults.items():
        (bug,) = (broken := kernel(tmp_path, arch, extend, copy, fault)).verdict().bugs
        assert (bug.kind, text in bug.summary) == ("promise", True), bug
    shown = broken.reproduce(tmp_path / "repro")
    assert (shown.returncode, text in shown.stdout) == (1, True), shown


def test_the_upper_half_of_an_int_holds_junk_where_the_convention_allows_it(arch, tmp_path):
    trusting = kernel(tmp_path, arch, ASSEMBLY[arch][0])
    assert bool(trusting.verdict()) == trusting.reproduce(tmp_path / "repro").returncode == (arch != "riscv64")


def test_arguments_on_the_stack_arrive(arch, tmp_path):
    types = ["signed char", "double", "unsigned", "float", "long", "short"] * 5
    parameters = ", ".join(f"{name} a{at}" for at, name in enumerate(types))
    total = " + ".join(f"{at + 1}.0 * a{at}" for at in range(len(types)))
    values = [4_000_000_000 if name == "unsigned" else -at for at, name in enumerate(types)]
    (file,) = write(tmp_path, {"k.c": f"double f({parameters}) {{ return {total}; }}"})
    target = sf.kernel(sf.C(file, "f", arch=arch), lambda draw: values)(
        lambda *given: np.dot(given, range(1, 31)) + 0.0
    )
    assert checker(target).check(drawn_cases(target, 1)[0]).verdict is None
