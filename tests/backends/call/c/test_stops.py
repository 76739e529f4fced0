"""Faults that are no ordinary crash: in a second thread, or for want of an instruction."""

import pytest
from copy_kernels import COPY, EMULATED, Copying
from folders import write

pytestmark = pytest.mark.parametrize("arch", [None, *EMULATED])

IN_A_THREAD = """
#include <pthread.h>
static void *work(void *end) {{ {}; return 0; }}
""" + COPY.replace("{", "{{ pthread_t t; pthread_create(&t, 0, work, dst + n); pthread_join(t, 0);").replace("}", "}}")
# AMD's XOP, which no recent processor has; and encodings that are unallocated or custom.
LACKED = {None: "vprotb $1, %xmm0, %xmm0", "aarch64": ".inst 0x02000000", "riscv64": ".word 0x0000007b"}


@pytest.mark.parametrize("checks", [True, False])
def test_an_overrun_in_a_second_thread_is_one_bug_with_or_without_a_guard_page(arch, checks, tmp_path):
    kernel = Copying(write(tmp_path, {"k.c": IN_A_THREAD.format("*(char *)end = 7")}), arch=arch, checks=checks)
    first, *others = (kernel.verdict(placement).keys for placement in (64, "end", "end"))
    assert (len(first), others) == (1, [first, first])
    assert first[0].startswith("overrun: dst")


@pytest.mark.parametrize(
    "form", [COPY.replace("{", "{{ {};").replace(" }", " }}"), IN_A_THREAD], ids=["kernel", "second thread"]
)
@pytest.mark.slow
def test_an_instruction_that_is_lacked_is_no_crash(arch, form, tmp_path, cli):
    write(tmp_path, {"k.c": form.format(f'__asm__("{LACKED[arch]}")'), "t.py": TARGET.format(arch)})
    done = cli("run", "t.py", "-j", 1, "--cases", 10)
    assert (done.returncode, "cannot run: " in done.output, "crash" in done.output) == (3, True, False), done.output


TARGET = """
import stridefuzz as sf
@sf.kernel(sf.C("k.c", "f", arch={!r}), lambda draw: (draw.output("u8", 4), draw.input("u8", 4), 4))
def copy(dst, src, n):
    dst[:] = src
"""
