"""What `simulate` is told beside a design: which sequence, its scalars, and its external functions."""

import numpy as np
import pytest
from aie_designs import WAIT, design, memcpy, round_trip, run, sequence, through_core, through_memory_tile
from inprocess import checker, drawn_cases

import stridefuzz as sf
from stridefuzz.commands.shared.simulation import simulate_file
from stridefuzz.oracles.case.errors import BadInput, Untested
from stridefuzz.oracles.case.exchange import Kind

DATA = np.arange(16, dtype=np.int32)
PAIR = "memref<16xi32>, memref<16xi32>"


def two_devices():
    """@copy is right, and @short sends half of what it waits for."""
    texts = [through_memory_tile("8xi32", round_trip("16xi32", "16xi32", sent)) for sent in (16, 8)]
    names = "copy", "short"
    return "".join(text.replace("(npu1)", f"(npu1) @{name}") for text, name in zip(texts, names, strict=True))


def test_every_sequence_runs_unless_one_is_chosen(tmp_path):
    assert run(tmp_path, two_devices(), DATA, device="copy")[1].tolist() == DATA.tolist()
    assert [each.kind for each in simulate_file(tmp_path / "design.mlir", [], [], 0, None).problems] == [Kind.HANG]
    with pytest.raises(BadInput, match="choose with --device or --sequence: @sequence of @copy, @sequence of @short"):
        run(tmp_path, two_devices(), DATA)
    with pytest.raises(BadInput, match="no device @other, only @copy, @short"):
        run(tmp_path, two_devices(), device="other")


def test_a_scalar_argument_is_given_as_a_number(tmp_path):
    sent = memcpy("in", "16xi32", "in", 0, "1, 1, %n, 8", "0, 0, 8, 1")
    host = sequence("16xi32", "16xi32", sent, memcpy("out", "16xi32", "out", 1, 16), WAIT).replace(
        ">)", ">, %n : i64)", 1
    )
    path = tmp_path / "design.mlir"
    path.write_text(through_memory_tile("8xi32", host))
    assert not simulate_file(path, [(2, "2")], [], 0, None).problems
    assert [each.kind for each in simulate_file(path, [(2, "1")], [], 0, None).problems] == [Kind.HANG]
    with pytest.raises(BadInput, match="give %n with --input 2=NUMBER"):
        simulate_file(path, [], [], 0, None)
    with pytest.raises(BadInput, match=r"%n is an integer, not n.npy"):
        simulate_file(path, [(2, "n.npy")], [], 0, None)


def test_a_drawn_number_is_the_scalar_at_its_position():
    sent = memcpy("in", "16xi32", "in", 0, "1, 1, 2, 8", "0, 0, %n, 1")
    host = sequence("16xi32", "16xi32", sent, memcpy("out", "16xi32", "out", 1, 16), WAIT)
    text = through_memory_tile("8xi32", host.replace(">)", ">, %n : i64)", 1)).replace("(npu1)", "(npu1) @copy")
    runner = sf.AIE(lambda: two_devices().replace("@copy", "@other") + text, device="copy")

    @sf.kernel(runner, lambda draw: (draw.input("i32", 16), draw.output("i32", 16), draw.size(2, 8)))
    def rows(source, target, stride):
        target[:] = np.r_[source[:8], source[stride:][:8]]

    assert [checker(rows).check(case).verdict for case in drawn_cases(rows, 4)] == [None] * 4


def calling(after="", host=None):
    call = f"func.call @twice(%x, %y) : ({PAIR}) -> ()\n{after}"
    return through_core("16xi32", "16xi32", call, f"func.func private @twice({PAIR})", host)


def test_a_stub_leaves_its_results_unknown_and_the_transfers_checked(tmp_path):
    with pytest.raises(BadInput, match=r"@twice has no body.*--stub"):
        run(tmp_path, calling())
    report, _ = run(tmp_path, calling(), stub=True)
    assert not report.problems and "64 bytes of %out follow from a stub" in report.text()
    report, _ = run(tmp_path, calling(host=round_trip("16xi32", "16xi32", 8)), stub=True)
    assert [each.kind for each in report.problems] == [Kind.HANG]


def test_an_address_that_a_stub_decides_is_not_judged(tmp_path):
    steered = """%n = memref.load %y[%c0] : memref<16xi32>
    %i = arith.index_cast %n : i32 to index
    %before = arith.subi %i, %c1 : index
    memref.store %n, %y[%before] : memref<16xi32>"""
    with pytest.raises(Untested, match="may depend on what a stub would have written"):
        run(tmp_path, calling(steered), stub=True)


def test_a_kernel_file_runs_with_its_accesses_checked(tmp_path):
    source = tmp_path / "twice.c"
    source.write_text("void twice(int *x, int *y) { for (int i = 0; i < COUNT; i++) y[i] = 2 * x[i % 16]; }")
    report, result = run(tmp_path, calling(), DATA, kernels=[source], flags=["-DCOUNT=17"])
    assert result.tolist() == (2 * DATA).tolist()
    assert "@twice writes 4 bytes past the end of out_buff_0" in report.problems[0].text
    source.write_text("void thrice(void) {}")
    with pytest.raises(BadInput, match=r"twice.c defines none of the functions .* @twice"):
        run(tmp_path, calling(), kernels=[source])


CASCADE = """extern "C" void half(int32_t *data, int sends) {
    if (sends)
        put_mcd(aie::load_unaligned_v<16>(data));
    else
        aie::store_unaligned_v(data, aie::reverse(get_scd_v16int32()));
}"""


def test_a_cascade_carries_vectors_from_kernel_to_kernel(tmp_path):
    def core(tile, fifo, role, sends):
        return f"""aie.core(%{tile}) {{
        %sends = arith.constant {sends} : i32
        %x = aie.objectfifo.acquire @{fifo}({role}, 1) : memref<16xi32>
        func.call @half(%x, %sends) : (memref<16xi32>, i32) -> ()
        aie.objectfifo.release @{fifo}({role}, 1)
        aie.end }}"""

    text = design(f"""aie.objectfifo @in(%shim, {{%north}}, 1) : !aie.objectfifo<memref<16xi32>>
    aie.objectfifo @out(%core, {{%shim}}, 1) : !aie.objectfifo<memref<16xi32>>
    aie.cascade_flow(%north, %core)
    func.func private @half(memref<16xi32>, i32)
    {core("north", "in", "Consume", 1)}
    {core("core", "out", "Produce", 0)}
    {round_trip("16xi32", "16xi32")}""")
    (tmp_path / "half.cc").write_text(CASCADE)
    report, result = run(tmp_path, text, DATA, kernels=[tmp_path / "half.cc"])
    assert not report.problems and result.tolist() == DATA[::-1].tolist()
