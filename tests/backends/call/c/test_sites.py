"""Which stray accesses are one bug."""

import platform
import re
import subprocess

import pytest
from copy_kernels import Copying
from folders import write

import stridefuzz as sf
from stridefuzz.backends.call.c.build import CHECKED, build
from stridefuzz.backends.call.c.sites import place_of
from stridefuzz.oracles.case.knobs import Knobs


def sites(scenarios, label, by):
    return [event.site for event in scenarios("sites.c").outcome(label, by).events]


def test_a_wrong_stride_has_one_site_whichever_store_strays_first(scenarios):
    events = [scenarios("sites.c").outcome("unrolled", by).events for by in (2, 5, 6)]
    assert {event.site for (event,) in events} == {"sites.c: for (int i = 0; i < 32; i += 4 * stride) {"}
    assert [event.where.partition(": ")[0] for (event,) in events] == ["sites.c:14", "sites.c:13", "sites.c:11"]


def test_a_loop_that_strays_on_every_trip_hides_no_later_one(scenarios):
    loop = "sites.c: for (int i = 0; i < {}; i++)"
    later = [loop.format("second"), f"{loop.format('second')} (#2)"]
    assert sites(scenarios, "two_loops", 2) == later
    assert sites(scenarios, "two_loops", 3) == [loop.format("first"), *later]


def test_each_branch_outside_a_loop_is_a_site_even_on_one_line(scenarios):
    alone = [site for by in (1, 2, 4, 8) for site in sites(scenarios, "branches", by)]
    assert len(set(alone)) == len(alone) == 4
    assert sites(scenarios, "branches", 15) == alone


@pytest.mark.skipif(platform.machine() != "x86_64", reason="builds for AVX-512")
def test_the_lanes_of_one_masked_load_are_one_site(compiler, tmp_path):
    (tmp_path / "k.c").write_text(
        "typedef int lanes __attribute__((vector_size(64)));\n"
        "void f(int *p, short k) { lanes v = {0}; v = __builtin_ia32_loaddqusi512_mask(p, v, k); }"
    )
    built = build(sf.C("k.c", "f", "-mavx512f").sources(tmp_path), Knobs(), set())
    listing = subprocess.check_output(["objdump", "--disassemble=f", built.entry.folder / CHECKED], text=True)
    checks = re.findall(r"^ *(\w+):.*call.*<(?:__asan_load|sf_check_instruction)", listing, re.M)
    assert len({place_of(built.entry.folder / CHECKED, (int(at, 16),)).site for at in checks}) == 1


ROWS = """
void f(char *dst, const char *src, int n)
{{
    char *to = dst;
    for (int row = 0; row < 2; row++, to += {skip}) {{
        for (int i = 0; i < 16; i++)
            *to++ = *src++;
        for (int i = 0; i < 4; i++)
            *to++ = *src++;
        for (int i = 0; row && i < {extra}; i++)
            dst[n] = 0;
        for (int i = 0; row && i < {extra}; i++)
            dst[n + 1] = 0;
    }}
}}
"""


def test_outputs_that_land_elsewhere_are_one_bug_of_their_outermost_loop(tmp_path):
    def keys(**numbers):
        return Copying(write(tmp_path, {"k.c": ROWS.format(**numbers)})).verdict().keys

    (key,) = keys(skip=20, extra=0)
    assert key.startswith("overrun: dst: k.c: for (int row")
    assert len(keys(skip=0, extra=1)) == 2
