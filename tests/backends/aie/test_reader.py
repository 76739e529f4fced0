"""Core programs, bad input, and the `simulate` command."""

import contextlib
import random
import re

import ml_dtypes
import numpy as np
import pytest
from aie_designs import WAIT, design, line_of, memcpy, round_trip, run, sequence, through_core, through_memory_tile

from stridefuzz.oracles.case.errors import BadInput, StridefuzzError
from stridefuzz.oracles.case.exchange import Kind

EDGES = [0, 1, -1, 2, -2, 7, -7, 100, -100, 127, -128, 64, 13, -13, 5, 3]


def elementwise(type, computation, trips="%c16"):
    """`computation` makes %r from %a."""
    memory = f"memref<16x{type}>"
    body = f"%a = memref.load %x[%i] : {memory}\n{computation}\nmemref.store %r, %y[%i] : {memory}"
    return through_core(f"16x{type}", f"16x{type}", f"scf.for %i = %c0 to {trips} step %c1 {{\n{body}\n}}")


@pytest.mark.parametrize(
    "detour", ["", "%same = memref.cast %x : memref<16xi8> to memref<16xi8>"], ids=["arrays", "scalars"]
)
@pytest.mark.parametrize(
    ("computation", "reference"),
    [
        ("%r = arith.muli %a, %k : i8", lambda a: a * 3),
        ("%r = arith.divsi %a, %k : i8", lambda a: int(a / 3)),
        ("%r = arith.remsi %a, %k : i8", lambda a: a - 3 * int(a / 3)),
        ("%r = arith.ceildivsi %a, %k : i8", lambda a: -(-a // 3)),
        ("%r = arith.divui %a, %k : i8", lambda a: a % 256 // 3),
        ("%r = arith.shrsi %a, %k : i8", lambda a: a >> 3),
        ("%r = arith.shrui %a, %k : i8", lambda a: a % 256 >> 3),
        ("%r = arith.minui %a, %k : i8", lambda a: min(a % 256, 3)),
        ("%b = arith.cmpi ult, %a, %k : i8\n%r = arith.extsi %b : i1 to i8", lambda a: -(0 <= a < 3)),
        ("%b = arith.cmpi sge, %a, %k : i8\n%r = arith.select %b, %a, %k : i8", lambda a: max(a, 3)),
        (
            "%f = arith.uitofp %a : i8 to f32\n%g = math.sqrt %f : f32\n%r = arith.fptosi %g : f32 to i8",
            lambda a: int((a % 256) ** 0.5),
        ),
    ],
)
def test_integer_arithmetic(tmp_path, detour, computation, reference):
    text = elementwise("i8", f"%k = arith.constant 3 : i8\n{detour}\n{computation}")
    report, out = run(tmp_path, text, np.array(EDGES, np.int8))
    assert not report.problems
    assert out.view(np.uint8).tolist() == [reference(value) % 256 for value in EDGES]


def test_bf16_rounds_after_each_operation(tmp_path):
    text = elementwise(
        "bf16", "%k = arith.constant 256.0 : bf16\n%s = arith.addf %a, %k : bf16\n%r = arith.subf %s, %k : bf16"
    )
    _, out = run(tmp_path, text, np.arange(16).astype(ml_dtypes.bfloat16))
    assert out.view(ml_dtypes.bfloat16).tolist() == [0, 0, 2, 4, 4, 4, 6, 8, 8, 8, 10, 12, 12, 12, 14, 16]


PREFIX_SUMS = {
    "through memory": """
        %first = memref.load %x[%c0] : memref<16xi32>
        memref.store %first, %y[%c0] : memref<16xi32>
        affine.for %i = 1 to 16 {
          %a = affine.load %x[%i] : memref<16xi32>
          %b = affine.load %y[%i - 1] : memref<16xi32>
          %r = arith.addi %a, %b : i32
          affine.store %r, %y[%i] : memref<16xi32>
        }""",
    "carried": """
        %zero = arith.constant 0 : i32
        %total = scf.for %i = %c0 to %c16 step %c1 iter_args(%sum = %zero) -> (i32) {
          %a = memref.load %x[%i] : memref<16xi32>
          %r = func.call @add(%a, %sum) : (i32, i32) -> i32
          memref.store %r, %y[%i] : memref<16xi32>
          scf.yield %r : i32
        }""",
    "while, if and views": """
        %zero = arith.constant 0 : i32
        %last = scf.while (%i = %c0) : (index) -> index {
          %more = arith.cmpi slt, %i, %c16 : index
          scf.condition(%more) %i : index
        } do {
        ^bb0(%j: index):
          %starts = arith.cmpi eq, %j, %c0 : index
          %sum = scf.if %starts -> (i32) { scf.yield %zero : i32 } else {
            %k = index.sub %j, %c1
            %b = memref.load %y[%k] : memref<16xi32>
            scf.yield %b : i32
          }
          %one = memref.subview %x[%j] [1] [1] : memref<16xi32> to memref<1xi32, strided<[1], offset: ?>>
          %a = memref.load %one[%c0] : memref<1xi32, strided<[1], offset: ?>>
          %r = arith.addi %a, %sum : i32
          memref.store %r, %y[%j] : memref<16xi32>
          %n = arith.addi %j, %c1 : index
          scf.yield %n : index
        }""",
}
ADD = "func.func @add(%p: i32, %q: i32) -> i32 { %s = arith.addi %p, %q : i32\nreturn %s : i32 }"


@pytest.mark.parametrize("way", PREFIX_SUMS)
def test_loops_whose_trips_depend_on_each_other(tmp_path, way):
    report, out = run(tmp_path, through_core("16xi32", "16xi32", PREFIX_SUMS[way], ADD), np.array(EDGES, np.int32))
    assert not report.problems
    assert out.tolist() == np.cumsum(EDGES).tolist()


def test_a_core_that_goes_one_too_far_is_reported_with_its_lines(tmp_path):
    text = elementwise("i32", "%r = arith.addi %a, %a : i32").replace("constant 16 :", "constant 17 :")
    problems = run(tmp_path, text)[0].problems
    lines = [(Kind.OVERREAD, line_of(text, "memref.load")), (Kind.OVERRUN, line_of(text, "memref.store"))]
    assert [(problem.kind, problem.line) for problem in problems] == lines


def test_a_core_that_reads_what_nothing_wrote_is_reported(tmp_path):
    text = elementwise("i32", "%r = memref.load %y[%i] : memref<16xi32>")
    (problem,) = run(tmp_path, text)[0].problems
    assert (problem.kind, problem.line) == (Kind.UNINITIALISED, line_of(text, "%r = memref.load"))


TASKS = """aie.runtime_sequence @copy(%in : memref<32xi32>, %out : memref<32xi32>) {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %c32 = arith.constant 32 : i32
  scf.for %at = %c0 to %c32 step %c16 : i32 {
    %from = arith.subi %c16, %at : i32
    %send = aiex.dma_configure_task_for @in {
      aie.dma_bd(%in : memref<32xi32> offset = %from len = 16)
      aie.end
    }
    %receive = aiex.dma_configure_task_for @out {
      aie.dma_bd(%out : memref<32xi32> offset = %at len = 8 sizes = [2, 1, 1, 8] strides = [8, 0, 0, 1])
      aie.end
    } {issue_token = true, repeat_count = 1 : i32}
    aiex.dma_start_task(%send)
    aiex.dma_start_task(%receive)
    aiex.dma_await_task(%receive)
    aiex.dma_free_task(%send)
  }
}"""


def test_a_sequence_may_loop_and_compute(tmp_path):
    _, out = run(tmp_path, through_memory_tile("16xi32", TASKS), np.arange(32, dtype=np.int32))
    assert out.tolist() == [*range(16, 32), *range(16)]


def test_the_host_sets_parameters_and_locks(tmp_path):
    declarations = '%rtp = aie.buffer(%core) {sym_name = "rtp"} : memref<1xi32>\n%go = aie.lock(%core, 9)'
    body = """aie.use_lock(%go, AcquireGreaterEqual, 1)
        %v = memref.load %rtp[%c0] : memref<1xi32>
        memref.store %v, %y[%c0] : memref<1xi32>"""
    steps = memcpy("in", "1xi32", "in", 0, 1), "aiex.npu.rtp_write(@rtp, 0, -5)", "aiex.set_lock(%go, 1)"
    host = sequence("1xi32", "1xi32", *steps, memcpy("out", "1xi32", "out", 1, 1), WAIT)
    assert run(tmp_path, through_core("1xi32", "1xi32", body, declarations, host))[1].tolist() == [-5]


@pytest.mark.parametrize(
    ("body", "part", "message"),
    [
        ("aie.configure_cascade(%core, North, South)", "cascade", "aie.configure_cascade is not modelled"),
        ("aie.flow(%core, Core : 0, %shim, DMA : 1)", "Core", "Core is not modelled"),
        ("%b = aie.buffer(%core) : memref<4x!aiex.bfp<8>>", "bfp", "the type !aiex.bfp is not modelled"),
        (
            "aie.objectfifo @f(%core, {%north}, 2 : i32) {aie_stream = 0 : i32} : !aie.objectfifo<memref<4xi32>>",
            "@f",
            "stream port is not modelled",
        ),
        ("%b = aie.buffer(%core) {banked = true} : memref<4xi32>", "banked", "the attribute banked"),
        ("%b = aie.buffer(%core) : memref<4xi4>", "i4", "the type i4 is not modelled"),
        ("%b = aie.buffer(%core : memref<4xi32>", "%b", "syntax error"),
        ("%b = aie.get_buffer %core : memref<4xi32>", "%b", "expected a buffer"),
        ("%b = aie.buffer(%nowhere) : memref<4xi32>", "%b", "%nowhere is not defined"),
        ('%t = "aie.tile"() {col = 1 : i32, row = 1 : i32} : () -> index', "%t =", "generic form"),
        ("aie.core(%core) {\n%v = vector.splat %x : vector<4xi32>\naie.end }", "splat", "vector.splat is not modelled"),
        ("aie.core(%core) {\naiex.npu.dma_wait {symbol = @x}\naie.end }", "dma_wait", "dma_wait in a core"),
        (sequence("4xi32", "4xi32", "aiex.npu.preempt {level = 1 : ui8}"), "preempt", "preempt is not modelled"),
        (f"func.func @sequence() {{\n{WAIT}\nreturn }}", "dma_wait", "outside a runtime sequence"),
        (sequence("99999999xi32", "4xi32"), "runtime_sequence", "limit of 256 MiB"),
    ],
)
def test_what_cannot_be_run_is_named_with_its_line(tmp_path, body, part, message):
    text = design(body)
    with pytest.raises(BadInput, match=rf"design.mlir:{line_of(text, part)}: .*{re.escape(message)}"):
        run(tmp_path, text)


def test_a_call_without_a_kernel_is_named(tmp_path):
    text = through_core("4xi32", "4xi32", "func.call @work() : () -> ()", "func.func private @work()")
    with pytest.raises(BadInput, match=f":{line_of(text, 'func.call')}: @work has no body"):
        run(tmp_path, text)


@pytest.mark.parametrize(
    ("data", "message"), [(np.zeros(15, np.int32), "has 15 elements"), (np.zeros(16, np.float32), "dtype float32")]
)
def test_an_input_must_fit_its_argument(tmp_path, data, message):
    with pytest.raises(BadInput, match=f"in.npy.*{message}"):
        run(tmp_path, through_memory_tile("16xi32", round_trip("16xi32", "16xi32")), data)


def test_inputs_may_be_big_endian_or_column_major(tmp_path):
    data = np.asfortranarray(np.arange(16, dtype=">i4").reshape(4, 4))
    _, out = run(tmp_path, through_memory_tile("16xi32", round_trip("16xi32", "16xi32")), data)
    assert out.tolist() == list(range(16))


MUTATED = [
    through_core("16xi32", "16xi32", PREFIX_SUMS["carried"], ADD),
    through_core("16xi32", "16xi32", PREFIX_SUMS["through memory"]),
    through_memory_tile("16xi32", TASKS, "dimensionsToStream [<size = 4, stride = 1>, <size = 4, stride = 4>]"),
]


def mutate(text, dice):
    tokens = re.findall(r"[%@]?[\w.]+|\s+|.", text)
    at = dice.choice([number for number, token in enumerate(tokens) if token.strip()])
    alike = [token for token in tokens if token[0] == tokens[at][0]]
    numbers = ["0", "-1", "3", "64", "4294967296"] if tokens[at].isdigit() else []
    tokens[at] = dice.choice(dice.choice([[""], tokens, alike, alike, numbers or alike, numbers or alike]))
    return "".join(tokens)


def test_a_damaged_design_never_gives_a_traceback(tmp_path):
    dice = random.Random(0)
    for _ in range(150):
        with contextlib.suppress(StridefuzzError):
            run(tmp_path, mutate(dice.choice(MUTATED), dice))


def test_simulate_command(cli, tmp_path):
    text = through_memory_tile("16xi32", round_trip("32xi32", "32xi32"))
    (tmp_path / "good.mlir").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    (tmp_path / "short.mlir").write_text(through_memory_tile("16xi32", round_trip("24xi32", "32xi32")))
    np.save(tmp_path / "in.npy", np.arange(32, dtype=np.int32))

    assert cli("simulate", "good.mlir", "--input", "0=in.npy", "--output", "1=out.npy").returncode == 0
    assert np.load(tmp_path / "out.npy").tolist() == list(range(32))
    short = cli("simulate", "short.mlir", "--json")
    assert (short.returncode, short.json["cases"], short.json["findings"][0]["kind"]) == (1, 1, "hang")
    missing = cli("simulate", "good.mlir", "--input", "2=in.npy")
    assert missing.returncode == 2 and "has 2 arguments" in missing.stderr


OPEN = """aie.device(npu2_1col) @main {
  %core = aie.logical_tile<CoreTile>(?, ?)
  %entry = aie.logical_tile<ShimNOCTile>(?, ?)
  %exit = aie.logical_tile<ShimNOCTile>(0, ?)
  aie.objectfifo @in(%entry, {%core}, 2 : i32) : !aie.objectfifo<memref<4xi32>>
  aie.objectfifo @out(%core, {%exit}, 2 : i32) : !aie.objectfifo<memref<4xi32>>
  aie.packet_flow(0x3) {
    aie.packet_source<%exit, "TileControl" : 0>
    aie.packet_dest<%exit, "South" : 0>
  }
  aie.core(%core) {
    scf.while : () -> () {
      %true = arith.constant true
      scf.condition(%true)
    } do {
      %x, %y = aie.objectfifo.acquire @in(Consume, 2) : memref<4xi32>, memref<4xi32>
      %z = aie.objectfifo.acquire @out(Produce, 1) : memref<4xi32>
      memref.copy %y, %z : memref<4xi32> to memref<4xi32>
      aie.objectfifo.release @in(Consume, 1)
      aie.objectfifo.release @out(Produce, 1)
      scf.yield
    }
    aie.end
  }
"""


def test_open_tiles_are_placed_and_a_window_slides(tmp_path):
    report, out = run(tmp_path, OPEN + round_trip("16xi32", "12xi32") + "}", np.arange(16, dtype=np.int32))
    assert not report.problems
    assert out.tolist() == list(range(4, 16))


def test_a_limit_that_our_placement_breaks_is_no_finding(tmp_path):
    more = [f"aie.objectfifo @{name}(%entry, {{%core}}, 1) : !aie.objectfifo<memref<4xi32>>" for name in "ab"]
    with pytest.raises(BadInput, match="as placed here"):
        run(tmp_path, "\n".join([OPEN, *more, "}"]))


def test_fill(tmp_path):
    body = "%k = arith.constant 7 : i16\naie.event(0)\nlinalg.fill ins(%k : i16) outs(%y : memref<4xi16>)"
    assert run(tmp_path, through_core("4xi16", "4xi16", body))[1].tolist() == [7] * 4
