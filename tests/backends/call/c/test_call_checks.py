"""Which statements of the user's assembly get a check."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stridefuzz.backends.call.c.checks.call_checks import check_compiled, check_handwritten

PIECES = ["ldr x0, [x1]", "ld1 {v0.8b}, [x0]", "vle8.v v0, (a0)", "sd a0, 0(a1)", "1:", ";", "\n", " ", "\t", '"', "\\"]
PIECES += ["//", "#", "/*", "*/", "{}", "\n#APP\n", "\n#NO_APP\n", "\n\t.loc 1 2\n", "\n\tbl\t__asan_load4_noabort\n"]


@pytest.mark.parametrize(
    ("arch", "code", "checks"),
    [
        ("aarch64", "1: LDR x0, [x1]; add x0, x0, 1; st4 {v0.8b-v3.8b}, [x2] // ldr x0, [x1]; ldr x0, [x1]", 2),
        ("aarch64", 'ldr x0, [sp, #8]\nldxr x0, [x1]\n.ascii "; ldr x0, [x1]"\n/*\nldr x0, [x1] */', 0),
        ("aarch64", "adr x2, 1f\nbr x2\n1: ldr x0, [x1]", 0),
        ("riscv64", "vlseg3e8.v v0, (a0); vsetvli t0, a0, e8; vsll.vi v0, v0, 1; flw fa0, 4(a1) # lw a0, (a0)", 2),
    ],
)
def test_only_loads_and_stores_that_may_stray_are_checked(arch, code, checks):
    assert check_handwritten(code, arch).count("blr x16" if arch == "aarch64" else "jalr t0") == checks


@given(st.lists(st.sampled_from(PIECES)).map("".join), st.sampled_from(["aarch64", "riscv64"]))
def test_every_line_keeps_its_number(code, arch):
    assert check_handwritten(code, arch).count("\n") == check_compiled(code, arch).count("\n") == code.count("\n")
