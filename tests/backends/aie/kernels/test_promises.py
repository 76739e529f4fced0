import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stridefuzz.backends.aie.kernels.loops import with_checked_loops


def copy(which, src, dst):
    dst[:] = src


@pytest.mark.parametrize("n", [2, 3, 5, 6])
def test_every_spelling_and_form_of_loop_is_held_to_its_promise(each_compiler, symptoms, labelled, n):
    loops = labelled("loops.cc")
    unbounded = {2: ("break", "return"), 6: ("own_macro", "open_range", "return")}
    broken = {2: "at least 3", 6: "at most 5"}
    expected = {
        f"promise: a loop promises {broken[n]} trips, but makes {n}, at {line}"
        for name, (_, line) in loops.items()
        if n in broken and name not in (*unbounded[n], "braced_list")
    } | {f"promise: a loop promises at least 3 trips, but makes 2, at {loops['braced_list'][1]}"}
    found = symptoms("loops.cc", "loops", lambda draw: (draw.choice(range(len(loops))), n), lambda which, n: n, 1000)
    assert found == expected


@pytest.mark.parametrize(
    ("arch", "align", "needed", "broken"),
    [
        (None, 32, 32, False),
        (None, 16, 32, True),
        ("aie2p", 64, 64, False),
        ("aie2p", 32, 64, True),
    ],
)
def test_vector_accesses_need_the_alignment_of_their_architecture(
    each_compiler, symptoms, labelled, arch, align, needed, broken
):
    ways = labelled("memory.cc")

    def arguments(draw):
        return draw.choice(range(len(ways))), draw.input("u8", 64, align=align), draw.output("u8", 64, align=align)

    expected = {
        f"promise: a vector {access} needs an address aligned to {needed} bytes, "
        f"but gets one aligned to only {align}, at {line}"
        for name, (_, line) in ways.items()
        for access in ("load", "store")
        if broken and name not in ("narrow", "unaligned")
    }
    assert symptoms("memory.cc", "memory", arguments, copy, 1000, arch=arch) == expected


def test_a_vector_load_is_one_checked_access_at_the_users_line(each_compiler, symptoms, labelled):
    ways = labelled("memory.cc")

    def arguments(draw):
        return draw.choice(range(len(ways))), draw.input("u8", 63, align=32), draw.scratch("u8", 64, align=32)

    found = symptoms("memory.cc", "memory", arguments, lambda which, src, dst: None, 1000)
    for name, (_, line) in ways.items():
        read = f"overread: a read of {16 if name == 'narrow' else 64} bytes"
        assert any(text.startswith(read) and text.endswith(line) for text in found), name


def test_a_stub_that_defines_promises_away_does_not_hide_them(each_compiler, symptoms, tmp_path):
    (tmp_path / "aie_kernel_utils.h").write_text("#define AIE_LOOP_MIN_ITERATION_COUNT(n)\n")
    (source := tmp_path / "my kernel.cc").write_bytes(
        b'\xef\xbb\xbf#include "aie_kernel_utils.h"\r\n'
        b"void spin(int n) {\r\nAIE_LOOP_MIN_ITERATION_COUNT(4)\r\nfor (int i = 0; i < n; i++) {}\r\n}\r\n"
    )
    assert symptoms(source, "spin", lambda draw: (0,), lambda n: None) == {
        "promise: a loop promises at least 4 trips, but makes 0, at my kernel.cc:3: AIE_LOOP_MIN_ITERATION_COUNT(4)"
    }


def test_a_promise_in_a_header_is_reported_with_its_text(symptoms, tmp_path):
    (tmp_path / "spin.h").write_text("void spin(int n) {\nwhile (n--) chess_loop_range(, 2) {}\n}")
    (tmp_path / "k.cc").write_text("#include <spin.h>")
    flags = ["-I", os.path.relpath(tmp_path, Path(__file__).parent)]
    assert symptoms(tmp_path / "k.cc", "spin", lambda draw: (3,), lambda n: None, flags=flags) == {
        "promise: a loop promises at most 2 trips, but makes 3, at spin.h:2: while (n--) chess_loop_range(, 2) {}"
    }


HINTS = [
    "[[chess::min_loop_count(2)]]",
    "sf_loop_range(1,\n2)",
    "sf_loop_range",
    "\n#pragma clang loop",
    "min_loop_count",
]


@given(st.lists(st.sampled_from([*HINTS, "for", "for (;;)", "while", "do", "chess", *"()[]{};:,x\"'\n"])))
def test_rewriting_keeps_the_lines_of_any_text(pieces):
    code = '# 1 "k.cc"\n' + " ".join(pieces)
    assert with_checked_loops(code).count("\n") == code.count("\n")
