"""Structs, strings, tuples, tables of pointers and arguments by name, as a C kernel gets them."""

from pathlib import Path

import numpy as np
import pytest
from calls import cases, reproduced, verdicts
from copy_kernels import EMULATED
from inprocess import checker, fuzzed

import stridefuzz as sf
from stridefuzz.oracles.case.errors import BadInput

SOURCE = Path(__file__).with_name("sources") / "structs.c"


def target(symbol, draw, reference, **options):
    return sf.kernel(sf.C(SOURCE, symbol, **options), draw, reference=reference)


def passes(kernel, count=300):
    return not any(report.failed for report in fuzzed(kernel, count))


def values(draw):
    s = draw.struct
    return {
        "after": 9.5,
        "out": draw.output("f64", 22),
        "f": (1.5, -2.5),
        "before": draw.scalar("i32"),
        "m": s(scale=0.1, shift=-3, on=True),
        "p": s(tag=200, value=0.25),
        "b": s(n=-(2**40), y=7),
        "d": s(a=1.0, d=4.0),
        "s": s(low=5, middle=-60, high=2**39),
        "w": s(n=11),
        "v": s(lanes=(0, 1, 2, 3.5)),
        "l": s(name="nine char", grid=((1, 2, 3), (4, 5, -6))),
        "c": (0.5, 8.0),
    }


def flattened(out, before, **_):
    out[:] = 1.5, -2.5, before, 0.1, -3, 1, 200, 0.25, -(2**40), 7, 1, 4, 5, -60, 2**39, 11, 3.5, 9, -6, 0.5, 8, 9.5


def test_structs_arrive_by_value_and_by_name_as_the_compiler_passes_them(compiler, tmp_path):
    kernel = target("by_value", values, flattened)
    assert passes(kernel)
    (case,) = cases(kernel, 1)
    assert "the draw function leaves these fields of argument 6 of by_value zero: pitch, x" in (
        kernel.backend(None).remarks(case)
    )
    assert reproduced(kernel, case, tmp_path)[0] == 0


def rows(draw, **wrong):
    shape = draw.size(1, 5), draw.size(1, 9)
    src, to = draw.input("u8", shape, "rows"), draw.struct(dst=draw.output("u8", shape))
    return draw.struct(**{"src": src, "count": shape[0], "pitch": src.strides[0], "to": to} | wrong), shape, "copy"


def copy_rows(rows, shape, mode):
    rows.to.dst[:] = rows.src


def test_a_struct_points_to_buffers_wherever_they_are_placed():
    assert passes(target("by_pointer", rows, copy_rows), 3000)


@pytest.mark.parametrize(
    ("symbol", "text"),
    [
        (
            "reads_a_third_size",
            "a read of 8 bytes at byte 16 of argument 2 of reads_a_third_size, which is 16 bytes long",
        ),
        (
            "writes_its_parameters",
            "a write of 4 bytes at byte 32 of argument 1 of writes_its_parameters, which is const",
        ),
    ],
)
@pytest.mark.slow
def test_accesses_to_tuples_and_structs_are_checked(symbol, text, tmp_path):
    kernel = target(symbol, rows, copy_rows)
    assert verdicts(kernel, 1)[0].summary.startswith(f"{text}, at structs.c:")
    status, output = reproduced(kernel, cases(kernel, 1)[0], tmp_path)
    assert (status, f"of {symbol}" in output) == (1, True)


def table(draw, make=lambda draw, entries: draw.pointers(entries)):
    count, width = draw.size(1, 5), draw.size(1, 9)
    return draw.output("u8", (count, width)), make(draw, [draw.input("u8", width) for _ in range(count)]), count, width


def stack(dst, rows, count, width):
    dst[:] = np.stack(rows)


@pytest.mark.slow
@pytest.mark.parametrize("draw", [table, lambda draw: table(draw, lambda draw, entries: entries)])
def test_a_table_or_a_list_holds_the_addresses_of_guarded_buffers(draw, tmp_path):
    right, wrong = target("gather", draw, stack), target("gather_one_more", draw, stack)
    assert passes(right)
    (case,) = cases(wrong, 1)
    last = f"rows_{len(case.op.contracts) - 2 - (draw is table)}"
    assert checker(wrong).check(case).verdict.summary.startswith(f"a read of 1 byte, just past the end of {last} ")
    assert reproduced(wrong, case, tmp_path)[0] == 1


def blocks(block):
    return lambda draw: (draw.output("i32", count := draw.size(1, 9)), draw.input(block, count), count)


def add_fields(dst, src, count):
    dst[:] = src["d"].astype("i4") + src["qs"][:, 2]


def test_an_array_of_structs_has_the_compilers_padding():
    assert passes(target("sums", blocks({"d": "u16", "qs": ("u8", 3)}), add_fields))


@pytest.mark.parametrize(
    ("symbol", "draw", "message"),
    [
        ("by_pointer", lambda draw: rows(draw, cuont=1), "is rows: unknown field 'cuont'; did you mean 'count'"),
        ("by_pointer", lambda draw: rows(draw, src=5), r"argument 1 of by_pointer.src is uint8_t \*, but .* gives 5"),
        ("by_pointer", lambda draw: rows(draw, unused=(1, 2, 3)), "has room for 2"),
        (
            "by_value",
            lambda draw: values(draw) | {"b": 7},
            "argument 6 of by_value is big, but .* gives 7; give it draw",
        ),
        ("gather", lambda draw: {"dst": None, "rows": None, "count": 0, "wdith": 0}, "did you mean 'width'"),
        ("sums", blocks({"d": "u16", "q": ("u8", 3)}), "are block: unknown field 'q'"),
        ("sums", blocks({"qs": ("u8", 3), "d": "u16"}), "3 bytes of qs from byte 0 on, but block has 3 from byte 2 on"),
        ("sums", blocks({"d": "u16"}), "structs of 2 bytes, but block has 6"),
    ],
)
def test_what_does_not_fit_the_declaration_is_named(symbol, draw, message):
    with pytest.raises(BadInput, match=message):
        verdicts(target(symbol, draw, lambda *_, **__: None), 1)


@pytest.mark.parametrize("arch", EMULATED)
def test_other_processors_get_structs_and_tables_in_their_own_way(arch):
    for row in (("by_value", values, flattened), ("by_pointer", rows, copy_rows), ("gather", table, stack)):
        assert sf.check(target(*row, arch=arch), cases=300, seed=0) == 300


@pytest.mark.slow
def test_cpp_takes_references_and_bases_but_no_class_with_a_destructor(compiler, tmp_path):
    (tmp_path / "k.cc").write_text("""
        #include <array>
        namespace lib {
        struct Base { int *out; };
        struct Both : Base { std::array<short, 2> pair; static int shared; Both() {} };
        struct Owner { int *out, *other; ~Owner() {} };
        void plain(const Both &first, Both second) { *first.out = second.pair[1]; }
        void owning(Owner owner) {}
        }""")

    def draw(d):
        return {"second": d.struct(pair=(1, -2)), "first": d.struct(out=d.output("i32", 1))}

    def reference(first, second):
        first.out[0] = -2

    assert verdicts(sf.kernel(sf.C(tmp_path / "k.cc", "lib::plain"), draw, reference=reference), 2) == []
    with pytest.raises(BadInput, match="Owner is no plain struct"):
        verdicts(sf.kernel(sf.C(tmp_path / "k.cc", "lib::owning"), draw, reference=reference), 1)
