"""What the flydsl generator reaches, and which stored cases it turns down. Needs no FlyDSL."""

from collections import Counter
from typing import get_args

import pytest
from flydsl_cases import copy_case
from inprocess import drawn_cases

from stridefuzz.backends.flydsl import plan
from stridefuzz.backends.flydsl.plan import FlyKnobs, Misfit
from stridefuzz.backends.flydsl.source import launch_of
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.layout import Layout, Swizzle
from stridefuzz.targets.builtin.flydsl import TARGET


@pytest.fixture(scope="module")
def cases():
    return drawn_cases(TARGET, 8000)


def test_drawn_cases_are_valid_and_only_misfits_may_be_refused(cases):
    for case in cases:
        case.validate()
        TARGET.generator.admit(case)
        TARGET.meaning.expect(case)
        assert case.may_refuse == (plan.misfit(case) is not None)


def test_every_width_of_both_atoms_meets_every_size_of_element(cases):
    fitting = [(case, case.knobs.typed(FlyKnobs)) for case in cases if not case.may_refuse]
    reached = {(knobs.buffer, knobs.atom_bits, plan.lanes(case, knobs)) for case, knobs in fitting if knobs.uses_atom}
    widths, elements = (8, 16, 32, 64, 128), (4, 8, 16, 32, 64)
    pairs = [(width, width // bits) for width in widths for bits in elements if bits <= width]
    assert reached == {(buffer, *pair) for buffer in (False, True) for pair in pairs}
    assert {case.buffers[0].dtype for case in cases} == set(plan.ELEMENT_TYPES)


def test_every_route_and_misfit_is_drawn(cases):
    knobs = [case.knobs.typed(FlyKnobs) for case in cases]
    routes = {(method, via) for method in ("copy", "slices", "tiled") for via in get_args(plan.Via)}
    routes -= {("copy", "indexed"), ("tiled", "indexed")}
    assert {(each.method, each.via) for each in knobs} == routes | {("elements", "direct"), ("vector", "direct")}
    assert {plan.misfit(case) for case in cases} == {None, *Misfit}


def test_every_knob_is_drawn(cases):
    assert {name for case in cases for name in case.knobs} == set(FlyKnobs.__struct_fields__)


def test_dynamic_kernels_run_at_several_shapes(cases):
    distinct = {(launch_of(case).kernel, case.op.src.layout.shape) for case in cases[:2000]}
    shapes = Counter(kernel for kernel, _ in distinct)
    assert sum(count >= 5 for count in shapes.values()) >= 20


@pytest.mark.parametrize(
    ("src", "reason"),
    [
        (Layout((4, 2), (1, 8)), None),
        (Layout((4, 2), (1, 8), Swizzle(1, 2, 1)), None),
        (Layout((4, 2), (8, 1)), Misfit.STRIDED),
        (Layout((4, 2), (1, 8), Swizzle(1, 1, 1)), Misfit.STRIDED),
        (Layout(((2, 2), 2), ((2, 1), 8)), Misfit.STRIDED),
        (Layout(((2, 2), 2), ((1, 2), 8)), Misfit.SPLIT),
        (Layout((2, 4), (1, 8)), Misfit.SIZE),
    ],
)
def test_what_fits_an_atom_of_four_elements(src, reason):
    assert plan.misfit(copy_case(src, Layout((4, 2), (1, 4)), atom_bits=64)) == reason


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"dtype": "u4"}, "a dtype that FlyDSL has"),
        ({"atom_bits": 24}, "bad knob"),
        ({"method": "__import__('os')"}, "bad knob"),
        ({"buffer": True}, "registers between"),
        ({"via": "shared"}, "src, dst, shared"),
        ({"via": "shared", "shared": 7}, "scratch of 8"),
        ({"predicate": "10"}, "one atom alike"),
        ({"dynamic": "shapes"}, "static shapes"),
        ({"method": "tiled", "threads": (3, 1), "values": (2, 1)}, "whole tiles"),
        ({"method": "tiled", "threads": (0, 1)}, "positive"),
        ({"coordinates": True}, "for coordinates"),
        ({"reduced": True}, "to reduce"),
        ({"store_bits": 16}, "for store_bits"),
        ({"recast": True, "atom_bits": 64}, "to recast"),
        ({"via": "indexed"}, "to index registers"),
    ],
)
def test_a_case_that_no_kernel_means_is_bad_input(settings, message):
    layout = Layout((2, 4), (1, 2))
    with pytest.raises(BadInput, match=message):
        TARGET.generator.admit(copy_case(layout, layout, **settings))


def test_a_copy_too_long_to_unroll_is_bad_input():
    layout = Layout((2, 1 << 20), (1, 2))
    with pytest.raises(BadInput, match="elements a thread"):
        TARGET.generator.admit(copy_case(layout, layout))
