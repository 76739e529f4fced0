"""Kernels for AArch64 and RISC-V, under qemu."""

import os
from functools import cache
from pathlib import Path

import pytest
from copy_kernels import COPY, EMULATED, PROTOTYPE, Copying
from folders import write
from inprocess import fuzzed
from scenarios import Scenarios

import stridefuzz as sf
from stridefuzz.backends.memory.host import GuardedMemory
from stridefuzz.oracles.case.exchange import Setup

SOURCES = Path(__file__).with_name("sources")
pytestmark = pytest.mark.parametrize("arch", EMULATED)

#: What each instruction's definition says that it accesses, as in `Scenarios.assert_strays`.
ARM_STRAYS = {
    "vld1": ("src", 17, 16),
    "vld3": ("src", 9, 24),
    "vld4_dup": ("src", 29, 4),
    "vst2_lane": ("dst", 29, 4),
    "svld1": ("src", 27, 6),
    "svst1_narrow": ("dst", 29, 4),
    "ld1_three": ("src", 9, 24),
    "ld1_lane": ("src", 25, 8),
    "st3_lane": ("dst", 21, 12),
    "ld2r": ("src", 29, 4),
    "ldp": ("src", 1, 32),
    "stp_after": ("dst", 25, 8),
    "ldpsw": ("src", 25, 8),
    "ldr_scaled": ("src", 17, 16),
    "ldur": ("src", 31, 2),
    "str_after": ("dst", 32, 1),
    "ldr_extended": ("src", 29, 4),
    "ld1h_index": ("src", 27, 6),
    "ld1sb_vl": ("src", 29, 4),
    "ld3b": ("src", 18, 15),
    "st2w": ("dst", 17, 16),
    "stnt1": ("dst", 27, 6),
    "st1w_wide": ("dst", 21, 12),
    "ld1rw": ("src", 29, 4),
    "ld1rq": ("src", 17, 16),
    "ldff1": ("src", 32, 1),
    "ldr_z": ("src", 1, 32),
    "str_p": ("dst", 29, 4),
    "gather": ("src", 29, 4),
    "gather_signed": ("src", 32, 1),
    "gather_wide": ("src", 31, 2),
    "gather_bases": ("src", 31, 2),
    "scatter": ("dst", 31, 2),
    "scatter_wide": ("dst", 25, 8),
    "scatter_bases": ("dst", 29, 4),
    "scatter_streaming": ("dst", 32, 1),
    "state": ("src", 17, 16),
}
RISCV_STRAYS = {
    "vle": ("src", 27, 6),
    "vse": ("dst", 20, 16),
    "vlseg": ("src", 20, 15),
    "wider": ("src", 9, 24),
    "masked": ("dst", 31, 2),
    "strided": ("src", 31, 2),
    "strided_segments": ("dst", 30, 3),
    "indexed": ("src", 31, 2),
    "indexed_masked": ("dst", 29, 4),
    "first_only": ("src", 32, 1),
    "whole": ("src", 1, 32),
    "mask": ("dst", 31, 2),
    "scalar_load": ("src", 31, 2),
    "scalar_store": ("dst", 25, 8),
    "state": ("src", 27, 6),
}
VECTORS = {"aarch64": ("arm.c", "-march=armv8.5-a+sve2"), "riscv64": ("rvv.c", "-march=rv64gcv")}


@cache
def scenarios(arch, name, *flags):
    return Scenarios(SOURCES / name, flags, arch, SF_VECTOR_BITS=256)


def test_vector_accesses_and_inline_assembly_are_checked_to_the_byte(arch):
    scenarios(arch, *VECTORS[arch]).assert_strays(ARM_STRAYS if arch == "aarch64" else RISCV_STRAYS)


def test_the_reproducer_of_a_stray_read_shows_it(arch, tmp_path):
    shown = scenarios(arch, *VECTORS[arch]).reproduce("state", 1, tmp_path)
    assert (shown.returncode, "a stray read of" in shown.stdout) == (1, True), shown
    assert scenarios(arch, *VECTORS[arch]).reproduce("state", 0, tmp_path).returncode == 0


def test_the_kernels_own_memory_is_checked(arch):
    for kernel, labels in (
        (scenarios(arch, "memory.c"), ("stack_after", "vla_after", "global_before", "malloc_after", "after_longjmp")),
        (scenarios(arch, "memory.cc", "-std=c++17"), ("vector_capacity", "after_throw", "thread", "uncaught")),
    ):
        assert kernel.false_alarms() == {}
        assert [event.where for label in labels for event in kernel.outcome(label).events] == [
            *map(kernel.line, labels)
        ]


def test_a_guard_page_tells_a_read_from_a_write(arch, tmp_path):
    for stray, kind in (("*(volatile char *)(src + n)", "overread"), ("dst[n + 20000] = 0", "overrun")):
        files = write(tmp_path, {"k.c": COPY.replace("while", f"{stray}; while")})
        assert Copying(files, arch=arch, checks=False).verdict("end").kind == kind


def test_an_assembly_file_is_checked_through_its_macros(arch, tmp_path):
    load = r"ldr \to, [x1, #\at]" if arch == "aarch64" else r"ld \to, \at(a1)"
    use = "get x3, 33; b copy" if arch == "aarch64" else "get t0, 33; tail copy"
    code = f".macro get to, at\n{load}\n.endm\n.globl f\n.type f, %function\nf:\n{use}\n.size f, . - f\n"
    files = write(tmp_path, {"k.h": PROTOTYPE, "k.S": code, "copy.c": COPY.replace("void f", "void copy")})
    kernel = Copying(files, arch=arch)
    assert kernel.verdict().summary.startswith(
        "a read of 8 bytes at byte 33 runs past the end of src (40 bytes long), at k.S:"
    )
    assert "a stray read of 8 bytes at byte 33" in kernel.reproduce(tmp_path / "repro").stdout


def test_a_kernel_that_is_wrong_only_with_long_vectors_is_found_against_a_reference_on_the_host(arch, tmp_path):
    length = "rdvl %0, #1" if arch == "aarch64" else "csrr %0, vlenb"
    wrong = COPY.replace("while", f'long bytes; __asm__("{length}" : "=r"(bytes)); n -= bytes > 64; while')
    kernel, reference = write(tmp_path, {"k.c": wrong, "reference.c": COPY})
    copying = Copying(kernel, flags=VECTORS[arch][1:], arch=arch, reference=sf.C(reference, "f"))
    reports = fuzzed(copying.target, 600)
    failures = [sample.drawn.case.op.defines["SF_VECTOR_BITS"] for report in reports for sample in report.samples]
    assert min(failures) >= 1024
    assert sum(report.failed for report in reports) < 600


@pytest.mark.parametrize(("stop", "text"), [("for (;;)", "hang: the kernel did not"), ("_exit(7)", "with status 7")])
def test_a_hang_or_an_exit_is_a_finding(arch, stop, text, tmp_path, cli):
    target = f"""import stridefuzz as sf
k = sf.kernel(sf.C("k.c", "f", arch="{arch}"), lambda draw: (), reference=lambda: 1)"""
    write(tmp_path, {"k.c": f"#include <unistd.h>\nint f(void) {{ {stop}; }}", "t.py": target})
    done = cli("run", "t.py", "-j", 1, "--cases", 1, "--timeout", "0.2s")
    assert (done.returncode, text in done.output) == (1, True), done.output


def test_a_kernel_that_is_slow_only_with_checks_passes(arch, tmp_path, cli):
    target = f"""import stridefuzz as sf
k = sf.kernel(sf.C("k.c", "f", arch="{arch}"), lambda draw: (), reference=lambda: 1)"""
    waiting = "#ifndef __OPTIMIZE__\nfor (clock_t end = clock() + 600000; clock() < end;);\n#endif\n"
    write(tmp_path, {"k.c": f"#include <time.h>\nint f(void) {{\n{waiting}return 1; }}", "t.py": target})
    done = cli("run", "t.py", "-j", 1, "--cases", 1, "--timeout", "0.3s")
    assert (done.returncode, "1 case" in done.output) == (0, True), done.output


def test_a_child_process_leaves_the_shared_buffers_alone(arch, tmp_path):
    kernel = Copying(write(tmp_path, {"k.c": COPY}), arch=arch)
    assert kernel.verdict() is None
    memory = GuardedMemory(kernel.case, Setup({"dst": b"a" * 40, "src": b"a" * 40}))
    if not (child := os.fork()):
        del memory
        GuardedMemory(kernel.case, Setup({"dst": b"b" * 40, "src": b"b" * 40}))
        os._exit(0)
    os.waitpid(child, 0)
    assert memory.array(0).tobytes() == b"a" * 40
