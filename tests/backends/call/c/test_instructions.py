"""Loads and stores that compilers leave unchecked."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from stridefuzz.backends.call.c.checks.check_instructions import check_instructions

pytestmark = pytest.mark.skipif("avx2" not in Path("/proc/cpuinfo").read_text(), reason="needs a CPU with AVX2")

#: The buffer, which is written if it is dst, and the offset and size of the enabled lanes.
STRAYS = {
    "maskload": ("src", 20, 16),
    "maskload_before": ("src", -4, 28),
    "maskload_pd": ("src", 24, 16),
    "maskstore": ("dst", 28, 8),
    "maskmoveu": ("dst", 29, 4),
    "gather": ("src", 32, 4),
    "gather_wide": ("src", -1, 4),
    "gather_pairs": ("src", 32, 8),
    "lddqu": ("src", 17, 16),
    "stream_load": ("src", 32, 16),
    "stream": ("dst", 32, 32),
    "stream_si32": ("dst", 32, 4),
    "loadh": ("src", 25, 8),
    "storel": ("dst", 25, 8),
    "loadu_si32": ("src", 29, 4),
    "broadcast": ("src", 32, 4),
    "asm_load": ("src", 17, 16),
    "asm_store": ("dst", 31, 2),
    "asm_repeated": ("dst", 0, 33),
    "asm_state": ("src", 1, 32),
}
AVX512_STRAYS = {
    "load_bytes": ("src", 0, 33),
    "load_top": ("src", 31, 2),
    "load_narrow": ("src", 26, 8),
    "load_scalar": ("src", 32, 4),
    "store_floats": ("dst", 20, 16),
    "store_truncated": ("dst", 29, 4),
    "store_saturated": ("dst", 26, 8),
    "expand": ("src", 20, 16),
    "compress": ("dst", 8, 32),
    "gather": ("src", 32, 4),
    "scatter": ("dst", 32, 4),
    "mask": ("src", 31, 2),
    "asm_converted": ("src", 26, 8),
    "asm_halved": ("dst", 26, 8),
    "asm_broadcast": ("src", 29, 4),
    "asm_state": ("src", 29, 4),
}


def test_enabled_lanes_are_checked_to_the_byte_and_disabled_ones_not_at_all(scenarios):
    scenarios("vectors.c", "-mavx2").assert_strays(STRAYS)


@pytest.mark.skipif("avx512vl" not in Path("/proc/cpuinfo").read_text(), reason="needs a CPU with AVX-512")
def test_so_are_those_of_avx512(scenarios, compiler):
    # clang checks these by itself, a lane at a time.
    lanes = {"load_bytes": ("src", 32, 1), "load_top": ("src", 32, 1), "load_narrow": ("src", 32, 2)}
    lanes["store_floats"] = ("dst", 32, 4)
    scenarios("avx512.c", "-march=skylake-avx512").assert_strays(AVX512_STRAYS | (lanes if compiler == "clang" else {}))


def test_flushing_subnormals_ends_with_the_call(scenarios):
    scenarios("vectors.c", "-mavx2").outcome("flushing")
    assert (np.float32(2.0**-126) * np.float32(0.5)).view("u4") == 0x00400000


@pytest.mark.parametrize(
    ("instruction", "numbers"),
    [
        # By bit or packed, lanes, bytes in each, bytes in an index, scale, and read or write; from Intel's manual.
        ("vmovdqu8 (%rax), %zmm0{%k1}{z}", [2, 64, 1, 0, 0, 1]),
        ("vmovupd %ymm20, 8(%rax){%k2}", [2, 4, 8, 0, 0, 2]),
        ("vmovss (%rax), %xmm0{%k1}", [2, 1, 4, 0, 0, 1]),
        ("vpmovusqw %zmm0, (%rax){%k1}", [2, 8, 2, 0, 0, 2]),
        ("vpexpandw (%rax), %ymm0{%k1}", [3, 16, 2, 0, 0, 1]),
        ("vcompressps %zmm0, (%rax){%k1}", [3, 16, 4, 0, 0, 2]),
        ("vpscatterqd %ymm1, (%rax,%zmm17,4){%k1}", [2, 8, 4, 8, 4, 2]),
        ("vgatherdpd (,%xmm1,2), %xmm0{%k1}", [2, 2, 8, 4, 2, 1]),
    ],
)
def test_avx512_instructions_are_described_and_still_assemble(instruction, numbers, tmp_path):
    checked = check_instructions(f"\t{instruction}\n")
    assert list(map(int, re.findall(r"movl \$(\d+)", checked))) == numbers
    subprocess.run(["as", "-o", tmp_path / "checked.o"], input=checked, text=True, check=True)
