"""The tile family: what it means, what it refuses, and what is drawn."""

import re
from collections import defaultdict
from itertools import islice

import numpy as np
import pytest
from inprocess import checker, verdict_of
from msgspec.structs import replace

from stridefuzz.backends.memory.host import GuardedMemory
from stridefuzz.draw.sequence import draw_case
from stridefuzz.draw.shrink.shrinker import Shrinker
from stridefuzz.draw.sources import RandomDraw, Swarm
from stridefuzz.oracles.case import file
from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.exchange import Access, Incident, Kind, Outcome, Setup
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.tile import steps
from stridefuzz.oracles.case.tile.index import Binary, Comparison, Lookup, Negate, Range, Scalar, axes_of, nodes
from stridefuzz.oracles.case.tile.operation import Tile
from stridefuzz.oracles.case.tile.steps import Addressing
from stridefuzz.oracles.meaning.tile import Lanes
from stridefuzz.targets.builtin.triton import TARGET

pytestmark = pytest.mark.needs("triton")
LANE = Range(0)


def at(index, *mask, other=0):
    return Addressing((index,), mask, other=other)


def tile_case(index=LANE, *moves, lanes=8, outputs=8, **fields):
    """The pointer to the source points at the number 100, among its neighbours."""
    fields = {"load": at(index), "store": at(LANE), "steps": moves, "src_origin": 100} | fields
    buffers = (
        Buffer("src", "i32", 256, "input", 16, values=tuple(range(256))),
        Buffer("dst", "i32", outputs, "output", 16),
    )
    return Case(Tile((lanes,), **fields), buffers)


def drawn(seed):
    draw = RandomDraw(seed, Swarm(seed))
    return draw_case(TARGET.generator, draw, seed), [index for index, _ in draw.choices]


@pytest.fixture(scope="module")
def tiles():
    return [case for seed in range(250) if isinstance((case := drawn(seed)[0]).op, Tile)]


def launch(case):
    from stridefuzz.backends.triton.backend import launch_of

    return launch_of(case, GuardedMemory(case, Setup(TARGET.meaning.expect(case).initial)))


@pytest.mark.parametrize(
    ("case", "offsets"),
    [
        (tile_case(Binary(Binary(LANE, "-", 4), "//", 2)), [-2, -1, -1, 0, 0, 0, 1, 1]),
        (tile_case(Binary(Binary(LANE, "-", 4), "%", -3)), [-1, 0, -2, -1, 0, 1, 2, 0]),
        (tile_case(Binary(Negate(LANE), ">>", 1)), [0, -1, -1, -2, -2, -3, -3, -4]),
        (tile_case(load=at(LANE, Comparison(LANE, "<", Scalar(0)), other=7), scalars=(6,)), [*range(6), -93, -93]),
        (tile_case(LANE, steps.Gather(0, 8, Binary(LANE, "^", 5))), [5, 4, 7, 6, 1, 0, 3, 2]),
        (tile_case(LANE, steps.Join(at(-9)), steps.Reshape((8,)), lanes=4), [0, -9, 1, -9, 2, -9, 3, -9]),
        (tile_case(LANE, steps.Reshape((8, 2)), steps.Split(1), steps.Flip(0), lanes=16), [*range(15, 0, -2)]),
        (
            tile_case(LANE, steps.Broadcast(0, 2), steps.Permute((1, 0)), steps.Reshape((8,)), lanes=4),
            sorted([*range(4)] * 2),
        ),
    ],
)
def test_meaning(case, offsets):
    case.validate()
    assert (np.frombuffer(TARGET.meaning.expect(case).images["dst"].expected, np.int32) - 100).tolist() == offsets


def negated(times):
    return Negate(negated(times - 1)) if times else LANE


@pytest.mark.parametrize(
    ("case", "complaint"),
    [
        (tile_case(Binary(8, "//", LANE)), "divide by zero"),
        (tile_case(Binary(Binary(LANE, "<<", 29), "%", 4)), "overflow"),
        (tile_case(Binary(LANE, ">>", -1)), "may shift"),
        (tile_case(Binary(-7, "//", 2)), "only constants"),
        (tile_case(Binary(LANE, "*", 64)), "outside the 256 elements"),
        (tile_case(Range(1)), "no axis 1"),
        (tile_case(Scalar(0)), "no scalar 0"),
        (tile_case(Scalar(0), scalars=(1,)), "write it as a constant"),
        (tile_case(Lookup(LANE)), "outside the buffer table"),
        (tile_case(negated(100)), "deep"),
        (tile_case(lanes=6), "powers of two"),
        (tile_case(LANE, steps.Gather(0, 8, Binary(LANE, "+", 1))), "a gather"),
        (tile_case(LANE, steps.Split(0)), "last axis of 2"),
        (tile_case(LANE, steps.Reshape((4,))), "cannot take the shape"),
        (tile_case(store=at(Binary(LANE, "//", 2))), "two lanes store"),
        (tile_case(Binary(LANE, "+ print(1) +", 2)), "Invalid enum value"),
        (replace(tile_case(), buffers=(Buffer("tl", "i32", 256, "input"), tile_case().buffers[1])), "the input src"),
    ],
)
def test_a_stored_case_that_is_not_defined_is_bad_input(case, complaint):
    with pytest.raises(BadInput, match=complaint):
        checker(TARGET).check(file.decode(file.encode(file.CaseFile(format=2, target="triton", case=case))).case)


def test_drawn_tiles_are_valid_and_keep_within_their_bounds(tiles):
    for case in tiles:
        assert file.from_seed(file.to_seed(file.CaseFile(format=2, target="triton", case=case))).case == case
        for index, shape in case.op.indices():
            for node in nodes(index):
                lo, hi = case.op.scope(shape, case.buffers[2:]).bounds(node)
                values = Lanes(case, shape).values(node)
                assert lo <= values.min() and values.max() <= hi, node


def test_the_meaning_agrees_with_tritons_interpreter_on_every_feature(tiles, on_interpreter):
    runner, seen = checker(TARGET), set()
    for case in tiles[:80]:
        checked = runner.check(case)
        assert (checked.verdict, checked.refusal) == (None, ""), case.describe()
        seen |= TARGET.generator.signature(case)
    assert seen >= {"reshape", "permute", "flip", "broadcast", "gather", "join", "split", "mask", "pipeline", "lookup"}
    assert seen >= {"quotient of a negative number", "remainder of a negative number", "product of ranges", "where"}


def test_the_meaning_agrees_with_compiled_code(tiles):
    runner = checker(TARGET)
    plain = (case for case in tiles if not any("negative" in each for each in TARGET.generator.signature(case)))
    for case in islice(plain, 5):
        checked = runner.check(case)
        assert (checked.verdict, checked.refusal) == (None, ""), case.describe()


def test_a_kernel_needs_few_variants():
    from stridefuzz.backends.triton.front_end import H100, source_for

    counts = defaultdict(list)
    for seed in range(80):
        draw = RandomDraw(seed, Swarm(seed))
        kernel = TARGET.generator.kernel(draw)
        cases = [TARGET.generator.case(draw, kernel) for _ in range(5)]
        sources = [source_for(launch(case), H100)[0] for case in cases]
        counts[isinstance(cases[0].op, Tile)].append(len({repr((each.constants, each.attrs)) for each in sources}))
    assert set(counts[True]) == {1}
    assert np.mean(counts[False]) < 1.6


def loads_vectors(case):
    import triton

    from stridefuzz.backends.triton.front_end import H100, source_for

    source, options = source_for(launch(case), H100)
    return bool(re.search(r"ld\.global\S*\.v[24]", triton.compile(source, H100, vars(options)).asm["ptx"]))


def test_descending_loads_are_drawn_that_would_be_vectors_if_they_rose():
    """Triton's PR 4871 mended an analysis that took `c - i` for `c + i`."""

    def rising(case):
        *rest, last = case.op.load.offsets
        load = replace(case.op.load, offsets=(*rest, replace(last, operator="+")))
        source = replace(case.buffers[0], length=1 << 17)
        return replace(case, op=replace(case.op, load=load), buffers=(source, *case.buffers[1:]))

    def descends(tile):
        last = tile.load.offsets[-1]
        is_difference = isinstance(last, Binary) and last.operator == "-"
        return is_difference and not axes_of(last.left) and axes_of(last.right) and not tile.steps

    cases = (drawn(seed)[0] for seed in range(3000))
    case = next(
        case for case in cases if isinstance(case.op, Tile) and descends(case.op) and loads_vectors(rising(case))
    )
    assert not loads_vectors(case)


def test_a_failure_shrinks_to_the_operation_that_causes_it():
    """The planted fault: any remainder of a negative number is wrong."""
    needed = "remainder of a negative number"

    def fails(case):
        return verdict if needed in TARGET.generator.signature(case) else None

    verdict = verdict_with(Incident(Kind.CRASH, "misaligned", where="kernel.py:8"))
    failures = (each for each in map(drawn, range(1000)) if fails(each[0]) and len(each[0].op.steps) > 1)
    shrunk = []
    for case, choices in islice(failures, 5):
        shrinker = Shrinker(TARGET.generator, case, choices, fails, spare_builds=TARGET.spare_builds)
        shrinker.run()
        shrunk.append(shrinker.case.op)
    assert np.median([len(tile.steps) for tile in shrunk]) == 0
    assert np.median([len(list(nodes(*(index for index, _ in tile.indices())))) for tile in shrunk]) <= 6


def verdict_with(event):
    run = checker(TARGET).run
    return verdict_of(tile_case(), lambda *given: Outcome(run(*given).regions, [event]), TARGET.meaning, TARGET.blame)


def test_a_misaligned_vector_and_a_stray_one_have_one_key_whatever_their_lines():
    misaligned = verdict_with(Incident(Kind.CRASH, "misaligned", where="kernel.py:8"))
    stray = verdict_with(Access("src", 1024, False, 16, "kernel.py:11"))
    hang = verdict_with(Incident(Kind.HANG, "a barrier cannot complete", where="kernel.py:8"))
    assert misaligned.keys == stray.keys != hang.keys


@pytest.mark.parametrize(("device", "kind"), [("cpu", Kind.REFUSED), ("interpreter", Kind.CRASH)])
def test_a_fault_in_tritons_library_is_a_finding(device, kind, monkeypatch):
    monkeypatch.setenv("STRIDEFUZZ_DEVICE", device)
    verdict = checker(TARGET).check(tile_case(LANE, steps.Flip(0), lanes=1, outputs=1)).verdict
    assert verdict.kind == kind and "numel" in verdict.summary


def test_our_misuse_of_tritons_library_is_no_finding(monkeypatch):
    from stridefuzz.backends.triton import backend, tile_source

    monkeypatch.setattr(backend, "source_of", lambda case: tile_source.source_of(case).replace("tile, 0)", "tile, 3)"))
    with pytest.raises(RuntimeError, match="a kernel of stridefuzz does not compile"):
        checker(TARGET).check(tile_case(LANE, steps.Flip(0)))


def test_a_reproducer_quotes_the_generated_kernel(with_stock_triton, tmp_path):
    done = with_stock_triton(TARGET, tile_case(Binary(Scalar(0), "-", LANE), steps.Flip(0), scalars=(-16,)))
    assert done.returncode == 0, done.stdout + done.stderr
    assert "tile = tl.load(src + (n0 - i0))" in (tmp_path / "kernel.py").read_text()
