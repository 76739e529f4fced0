"""The oracle's layout algebra, held against the tensor-layouts package."""

import pytest
import tensor_layouts as tl
from inprocess import drawn_cases
from msgspec.structs import replace

from stridefuzz.draw.sources import RandomDraw, Swarm
from stridefuzz.generators import layouts
from stridefuzz.generators.flydsl.algebra import draw_recipe
from stridefuzz.oracles.case import file as case_file
from stridefuzz.oracles.case.algebra import Coalesce, Complement, Compose, Derivation, Divide, Inverse, Product, Select
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.layout import Layout
from stridefuzz.oracles.meaning.algebra import derive, table
from stridefuzz.targets.builtin.flydsl import TARGET


def theirs(layout):
    return tl.Layout(layout.shape, layout.stride)


def by_mode(layout, tiles):
    """tensor-layouts has no None, so that is the tile which takes all of its mode in order."""
    return tuple(theirs(tile or Layout(tl.size(tl.mode(layout, at)), 1)) for at, tile in enumerate(tiles))


def joined(modes):
    return tl.Layout(tuple(mode.shape for mode in modes), tuple(mode.stride for mode in modes))


def interleaved(block, tiler, arrangement):
    """By CuTe's definition, from the logical product: tensor-layouts has another for a block with gaps."""
    ranks = range(max(len(tl.as_tuple(block.shape)), len(tl.as_tuple(tiler.shape))))
    padded = (
        tl.Layout(tl.as_tuple(each.shape) + (1,) * len(ranks), tl.as_tuple(each.stride) + (0,) * len(ranks))
        for each in (block, tiler)
    )
    product, sides = tl.logical_product(*padded), (0, 1) if arrangement == "blocked" else (1, 0)
    return joined([tl.mode(tl.mode(product, side), at) for at in ranks for side in sides])


def their_offsets(derivation):
    layout = theirs(derivation.start)
    for step in derivation.steps:
        match step:
            case Coalesce():
                layout = tl.coalesce(layout)
            case Compose(Layout() as inner):
                layout = tl.compose(layout, theirs(inner))
            case Compose(inners):
                layout = tl.compose(layout, by_mode(layout, inners))
            case Inverse():
                layout = getattr(tl, step.name)(layout)
            case Select(chosen):
                layout = joined([tl.mode(layout, at) for at in chosen])
            case Product("blocked" | "raked" as arrangement, tiler):
                layout = interleaved(layout, theirs(tiler), arrangement)
            case Complement(size):
                layout = tl.complement(layout, size)
            case Divide(_, Layout() as tiler) | Product(_, tiler):
                layout = getattr(tl, step.name)(layout, theirs(tiler))
            case Divide(_, tilers):
                layout = getattr(tl, step.name)(layout, by_mode(layout, tilers))
    return [layout(index) for index in range(tl.size(layout))]


def drawn_derivation(seed):
    draw = RandomDraw(seed, Swarm(seed))
    recipe = draw_recipe(draw)
    strides = layouts.draw_strides(draw, recipe.sizes, negative=True, broadcast=True)
    stride = layouts.nest(strides, recipe.groups) if recipe.stride is None else recipe.stride
    return Derivation(Layout(recipe.shape, stride), recipe.steps)


def test_drawn_derivations_agree_with_tensor_layouts():
    derivations = [drawn_derivation(seed) for seed in range(3000)]
    for derivation in derivations:
        assert table(derive(derivation)) == their_offsets(derivation), derivation
    divides = {f"{arrangement}_divide" for arrangement in ("logical", "zipped", "tiled", "flat")}
    names = {step.name for derivation in derivations for step in derivation.steps}
    products = {f"{arrangement}_product" for arrangement in ("logical", "zipped", "tiled", "flat", "blocked", "raked")}
    others = {"coalesce", "composition", "complement", "right_inverse", "left_inverse", "select"}
    assert names == divides | products | others
    tiles = [step.operand for each in derivations for step in each.steps if isinstance(step.operand, tuple)]
    assert any(None in tile for tile in tiles)
    assert (None,) not in tiles


@pytest.mark.parametrize(
    ("start", "step", "result"),
    [
        # The worked examples of CuTe's documentation of the layout algebra, coalesced.
        (Layout((2, (1, 6)), (1, (6, 2))), Coalesce(), Layout(12, 1)),
        (Layout((6, 2), (8, 2)), Compose(Layout((4, 3), (3, 1))), Layout((2, 2, 3), (24, 2, 8))),
        (Layout(4, 2), Complement(24), Layout((2, 3), (1, 8))),
        (Layout((4, 2, 3), (2, 1, 8)), Divide("logical", Layout(4, 2)), Layout((2, 4, 3), (4, 1, 8))),
        (Layout((2, 2), (4, 1)), Product("logical", Layout(6, 1)), Layout((2, 4, 3), (4, 1, 8))),
    ],
)
def test_worked_examples(start, step, result):
    assert derive(Derivation(start, (step,))) == result


@pytest.mark.parametrize(
    ("start", "steps", "message"),
    [
        (Layout(4, 1), [Compose(Layout(3, 2))], "reaches outside"),
        (Layout((4, 3), (1, 10)), [Compose(Layout(4, 3))], "divisibility"),
        (Layout((2, 2), (2, 3)), [Complement(12)], "no complement"),
        (Layout(2, -1), [Complement(4)], "no complement"),
        (Layout(2, 1), [Complement(1 << 40)], "no complement"),
        (Layout(2, 1), [Complement(0)], "must be positive"),
        (Layout(10, 1), [Divide("logical", Layout(4, 1))], "does not divide"),
        (Layout((2, 2), (1, 4)), [Coalesce(), Divide("zipped", (Layout(2, 1),))], "only a first step"),
        (Layout((2, 2), (1, 4)), [Compose((Layout(2, 1),))], "does not suit"),
        (Layout((2, 2), (1, 4)), [Select((2,))], "does not suit"),
        (Layout((2, 2), (1, 4)), [Divide("zipped", (None, Layout(2, 1)))], "does not suit"),
        (Layout((256, 2), (1, 256)), [Select((0, 0, 0, 0))], "more than"),
        (Layout(2, 2), [Inverse("left")], "no one left inverse"),
        (Layout((2, 2), (1, 1)), [Inverse("right")], "no one right inverse"),
        (Layout(2, 3), [Product("raked", Layout((2, 2), (1, 2)))], "divisibility"),
    ],
)
def test_a_derivation_with_no_meaning_is_bad_input(start, steps, message):
    with pytest.raises(BadInput, match=message):
        derive(Derivation(start, tuple(steps)))


def test_derivations_survive_a_seed():
    cases = [case for case in drawn_cases(TARGET, 400) if case.op.derived]
    assert cases
    for case in cases:
        file = case_file.CaseFile(format=case_file.FORMAT, target="flydsl", case=case)
        assert case_file.from_seed(case_file.to_seed(file)).case == case


def test_a_stored_derivation_must_lead_to_its_layout():
    case = next(case for case in drawn_cases(TARGET, 400) if case.op.src_derivation)
    elsewhere = Derivation(Layout(case.op.src.layout.size + 1, 1), (Coalesce(),))
    with pytest.raises(BadInput, match="not the"):
        TARGET.generator.admit(replace(case, op=replace(case.op, src_derivation=elsewhere)))
