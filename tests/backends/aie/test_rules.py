"""What mlir-aie's verifier and its passes refuse, beyond the fields of a descriptor, and what they accept."""

import pytest
from aie_designs import design, run, sequence, through_core

from stridefuzz.backends.aie.lowering import lower
from stridefuzz.backends.aie.reader.read import read_design
from stridefuzz.oracles.case.exchange import Kind

OBJECTS = "!aie.objectfifo<memref<16xi32>>"
CORE = "aie.core(%core) { aie.end }"


def buffer(name, attributes, words=64):
    return f"%{name} = aie.buffer(%core) {{{attributes}}} : memref<{words}xi32>\n"


def fifo(name, producer, consumer, attributes=""):
    return f"aie.objectfifo @{name}(%{producer}, {{%{consumer}}}, 2 : i32) {{{attributes}}} : {OBJECTS}\n"


def task(name, attributes=""):
    transfer = f"aie.dma_bd(%in : memref<4xi32>, 0, 4) {{{attributes}}}"
    return f"%{name} = aiex.dma_configure_task(%shim, MM2S, 0) {{\n{transfer}\naie.end }}"


def host(*steps):
    return sequence("4xi32", "4xi32", *steps)


@pytest.mark.parametrize(
    ("body", "part"),
    [
        (buffer("a", "address = 0 : i32") + buffer("b", "address = 252 : i32"), "overlaps %a"),
        (buffer("a", "address = 512 : i32") + CORE, "overlaps the stack"),
        (buffer("a", "address = 4096 : i32, mem_bank = 2 : i32"), "is in bank 0, not 2"),
        (buffer("a", "mem_bank = 4 : i32"), "banks 0 to 3"),
        (buffer("a", "mem_bank = 1 : i32", 4096) + buffer("b", "mem_bank = 1 : i32"), "bank 1 needs"),
        (CORE + " {stack_size = 0 : i32}", "a stack has"),
        ("aie.packet_flow(33) {\naie.end }", "id is from 0 to 31, not 33"),
        ("%t = aie.logical_tile<CoreTile>(0, 0)", "is no core tile"),
        ("aie.cascade_flow(%core, %north)", "east or south"),
        (fifo("a", "mem", "core", "padValue = 1 : i32"), "no padDimensions"),
        (fifo("a", "core", "shim", "iter_count = 2 : i32"), "no end on a memory tile"),
        (
            fifo("a", "mem", "core", "prod_dma_channel = 0") + fifo("b", "mem", "north", "prod_dma_channel = 0"),
            "in use",
        ),
        (fifo("a", "core", "north") + "%far = aie.tile(3, 3)\naie.objectfifo.allocate @a(%far)", "do not both reach"),
        (fifo("a", "core", "north") + "aie.objectfifo.allocate @a(%core)\n" * 2, "allocated twice"),
        (
            fifo("a", "shim", "mem")
            + fifo("b", "mem", "core")
            + fifo("c", "core", "north")
            + "aie.objectfifo.link [@a] -> [@b] ([] [])\naie.objectfifo.link [@b] -> [@c] ([] [])",
            "@b is in two links",
        ),
        (host(task("a", "bd_id = 7 : i32"), task("b", "bd_id = 7 : i32")), "descriptor 7 of tile(0, 0) is in use"),
        (host(task("a"), "aiex.dma_free_task(%a)", "aiex.dma_free_task(%a)"), "freed twice"),
    ],
)
def test_a_broken_rule_is_refused(tmp_path, body, part):
    problem = run(tmp_path, design(body))[0].problems[0]
    assert problem.kind == Kind.REFUSED and part in problem.text


def test_a_loop_cannot_release_more_than_it_holds(tmp_path):
    text = through_core("16xi32", "16xi32", "aie.objectfifo.release @in(Consume, 1)")
    assert "releases 2 objects of @in" in run(tmp_path, text)[0].problems[0].text


def filling(column, depth, words):
    tiles = f"%s{column} = aie.tile({column}, 0)\n%m{column} = aie.tile({column}, 1)\n"
    return (
        tiles
        + f"aie.objectfifo @f{column}(%s{column}, {{%m{column}}}, {depth}) : !aie.objectfifo<memref<{words}xi32>>\n"
    )


@pytest.mark.parametrize(
    "body",
    [
        buffer("a", "address = 1024 : i32") + buffer("b", "address = 1280 : i32, mem_bank = 0 : i32") + CORE,
        buffer("a", "initial_value = dense<[1, 2]> : tensor<2xi32>", 2),
        "aie.shim_dma_allocation @a(%shim, MM2S, 0, <pkt_type = 0, pkt_id = 0>)",
        host(task("a").replace("MM2S, 0", "MM2S, 0, <pkt_type = 0, pkt_id = 1>")),
        "%a = aie.buffer(%core) : memref<4 x 2 x i32>",
        "aie.cascade_flow(%north, %core)",
        filling(3, 1, 130000) + filling(1, 2, 64000) + filling(2, 2, 96000),
    ],
)
def test_what_mlir_aie_takes_is_accepted(tmp_path, body):
    assert not run(tmp_path, design(body))[0].problems


@pytest.mark.parametrize(("pattern", "objects"), [("", 4), ("dimensionsFromStream [<size = 16, stride = 1>]", 2)])
def test_a_listed_depth_holds_unless_the_consumer_has_a_pattern(pattern, objects):
    """As aie-opt has it."""
    text = through_core("16xi32", "16xi32", "").replace("{%core}, 2 : i32", f"{{%core {pattern}}}, [4, 4]")
    buffers = lower(read_design(text, "design.mlir")).buffers
    assert sum(buffer.name.startswith("in_cons") for buffer in buffers) == objects
