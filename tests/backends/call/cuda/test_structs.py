"""`sf.CUDA` with structs, tables of pointers, arguments by name and sparse buffers."""

import pytest
from calls import cases, shrunk, verdicts

import stridefuzz as sf
from stridefuzz.oracles.case.errors import BadInput

pytestmark = [pytest.mark.needs("nvcc"), pytest.mark.slow]
SOURCE = """
#include <cuda_fp16.h>
struct Rows { char tag; const float *src; int pitch; __half scale; int2 shape; };
template <class Index> __global__ void scatter(Rows rows, float *const *table, const Rows *again) {
    if (threadIdx.x < again->shape.y)
        table[blockIdx.x][threadIdx.x] =
            rows.src[(Index)blockIdx.x * rows.pitch + (Index)threadIdx.x] * (float)rows.scale;
}
void launch(const Rows &rows, float *const *table, const Rows *again) {
    scatter<long><<<again->shape.x, 32>>>(rows, table, again);
}
"""


def draw(d, **more):
    shape = d.size(1, 6), d.size(1, 32)
    src = d.input("f32", shape, "rows", values=(-9, 9))
    rows = d.struct(src=src, pitch=src.strides[0], scale=2.0, shape=shape, **more)
    return {"table": d.pointers([d.output("f32", shape[1]) for _ in src]), "again": d.struct(shape=shape), "rows": rows}


def doubled(rows, table):
    for row, dst in zip(rows.src, table, strict=True):
        dst[:] = 2 * row


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    (source := tmp_path_factory.mktemp("structs") / "k.cu").write_text(SOURCE)

    def make(symbol, draw=draw):
        sizes = (lambda rows: len(rows.src), 32) if "<" in symbol else ()
        return sf.kernel(sf.CUDA(source, symbol, *sizes, device="cpu"), draw, reference=doubled)

    return make


@pytest.mark.parametrize("symbol", ["scatter<long>", "launch"])
def test_structs_arrive_by_value_by_reference_and_by_pointer(target, symbol):
    assert any(case.buffers[-1].holes or case.buffers[1].holes for case in cases(target(symbol), 150))
    assert verdicts(target(symbol), 150) == []


def test_an_index_of_32_bits_is_said_to_wrap(target):
    case, verdict = shrunk(kernel := target("scatter<int>"))
    assert verdict.summary.startswith("the offset of rows_src[2, 0], 2,147,6")
    assert len(verdict.bugs) == 1
    program = kernel.backend(None).reproducer(case, kernel.meaning.expect(case))["repro.c"]
    assert "point(&table_buffer, 16, table_2_on_card + table_2_buffer.start + 0);" in program
    assert "(uintptr_t)(block0)" in program


def test_a_field_that_the_struct_lacks_is_named(target):
    with pytest.raises(BadInput, match="argument 1 of scatter<long> is Rows: unknown field 'tga'"):
        verdicts(target("scatter<long>", lambda d: draw(d, tga=1)), 1)
