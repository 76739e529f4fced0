"""Builds are never stale, and say why they fail."""

import subprocess

import numpy as np
import pytest
from inprocess import checker, drawn_cases
from msgspec.structs import replace

import stridefuzz as sf
from stridefuzz.oracles.case.errors import Untested
from stridefuzz.oracles.case.exchange import Grounds, Setup


@pytest.fixture
def library(tmp_path):
    """Builds a library whose function `value` returns a number."""

    def build(name, number, *flags):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.unlink(missing_ok=True)
        making = ["-shared", "-o", path] if path.suffix == ".so" else ["-c", "-o", tmp_path / "value.o"]
        source = f"int value(void) {{ return {number}; }}"
        subprocess.run(["cc", "-fPIC", "-x", "c", "-", *making, *flags], input=source, text=True, check=True)
        if path.suffix == ".a":
            subprocess.run(["ar", "rcs", path, tmp_path / "value.o"], check=True)

    return build


def run(target):
    check, (case,) = checker(target), drawn_cases(target, 1)
    case = replace(case, placements=())
    return check.run(case, Setup(target.meaning.expect(case).initial)), check.backend


def calling_value(folder, *flags):
    (folder / "value.h").write_text("#include <stddef.h>\nint value(void);\n")
    (folder / "k.c").write_text('#include "value.h"\nint f(void) { return value(); }\n')
    return run(sf.kernel(sf.C(folder / "k.c", "f", flags, checks=False), lambda draw: ())(lambda: None))


def test_whatever_the_linker_reads_or_would_now_read_counts(tmp_path, library, monkeypatch):
    def returned():
        return calling_value(tmp_path, f"@{tmp_path}/flags")[0].returned[0]

    (tmp_path / "flags").write_text(f"-L{tmp_path}/first -lvalue")
    monkeypatch.setenv("LIBRARY_PATH", str(tmp_path / "my libs"))
    library("my libs/libvalue.a", 1)
    outcome, backend = calling_value(tmp_path, f"@{tmp_path}/flags")
    assert outcome.returned == (1,)
    assert backend.files == {tmp_path / name for name in ("k.c", "value.h", "flags", "my libs/libvalue.a")}
    library("my libs/libvalue.a", 2)
    assert returned() == 2
    library("first/libvalue.a", 3)
    assert returned() == 3
    library("other/libnamed.a", 4)
    (tmp_path / "first/libvalue.so").write_text(f"INPUT({tmp_path}/other/libnamed.a)")
    assert returned() == 4
    library("other/libnamed.a", 5)
    assert returned() == 5


def test_a_library_that_flushes_subnormals_once_loaded_does_not_reach_the_reference(tmp_path, library):
    startup = subprocess.check_output(["cc", "-print-file-name=crtfastmath.o"], text=True).strip()
    library("libfast.so", 7, "-x", "none", startup)
    with pytest.raises(Untested, match=r"cannot be loaded.*-rpath"):
        calling_value(tmp_path, f"-L{tmp_path}", "-lfast")
    assert calling_value(tmp_path, str(tmp_path / "libfast.so"))[0].returned == (7,)
    assert (np.float32(2.0**-126) * np.float32(0.5)).view("u4") == 0x00400000


def test_only_a_variant_that_declines_on_purpose_is_a_clean_refusal(tmp_path, compiler):
    (tmp_path / "k.c").write_text(
        '#if V == 1\n  # error "no"\n#elif V == 2\n_Static_assert(V < 2, "no");\n#elif V == 3\nno such thing;\n'
        '#elif V == 4\n#include "missing.h"\n#elif V == 5\n#include <avx2intrin.h>\n#endif\nvoid f(void) {}\n'
    )

    def variants(draw):
        draw.define(V=draw.size(0, 5))
        return ()

    target = sf.kernel(sf.C(tmp_path / "k.c", "f", checks=False), variants)(lambda: None)
    cases = {case.op.defines["V"]: case for case in drawn_cases(target, 4000)}
    _, *refusals = checker(target).backend.build([cases[number] for number in range(6)])
    assert [refusal.grounds for refusal in refusals] == [Grounds.DECLINED] * 2 + [Grounds.ERROR] * 3


def test_a_refusal_keeps_the_memory_of_both_builds_and_must_come_in_the_checked_one(tmp_path):
    (tmp_path / "k.c").write_text(
        "#include <stdlib.h>\nvoid f(volatile char *dst, int only_optimised) { dst[4] = 0;\n"
        "#ifndef __OPTIMIZE__\nif (!only_optimised)\n#endif\nabort(); }\n"
    )

    def outcome(only_optimised):
        def arguments(draw):
            draw.may_refuse()
            return draw.output("u8", 4), only_optimised

        return run(sf.kernel(sf.C(tmp_path / "k.c", "f"), arguments)(lambda dst, _: dst.fill(0)))[0]

    refused, crashed = outcome(0), outcome(1)
    assert "SIGABRT" in refused.refusal.message
    assert [region.after[region.start + 4] for region in refused.regions] == [0, 0]
    assert [(event.buffer, event.offset) for event in refused.events] == [("dst", 4)]
    assert crashed.refusal is None
    assert crashed.stopped
