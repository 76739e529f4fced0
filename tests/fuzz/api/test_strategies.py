import re
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
from checkout import ROOT
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st

import stridefuzz as sf
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.targets import registry

strategies = sf.strategies
few = settings(max_examples=30)


def some(strategy, condition):
    return find(strategy, condition, settings=settings(max_examples=1000, phases=[Phase.generate]))


def test_a_plain_import_offers_the_module_without_loading_hypothesis_first():
    code = "import sys, stridefuzz as sf; assert 'hypothesis' not in sys.modules; sf.strategies.dtypes()"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_examples_of_the_guide_pass():
    guide = (ROOT / "docs" / "hypothesis.md").read_text()
    variables = {"__name__": "guide"}
    exec("\n".join(re.findall(r"```python\n(.*?)```", guide, re.S)), variables)
    tests = [value for name, value in variables.items() if name.startswith("test_")]
    assert len(tests) == 3
    for test in tests:
        few(test)()


@few
@given(strategies.dtypes("float", min_bits=16), strategies.dtypes("integer"))
def test_dtypes_are_of_the_kind_asked_for(real, whole):
    assert ml_dtypes.finfo(real).bits >= 16
    assert ml_dtypes.iinfo(whole).max > 0


@given(st.data(), st.integers(0, 3), st.integers(81, 2000))
def test_layouts_keep_to_their_limits(data, side, most):
    plain = {"allow_negative": False, "allow_overlap": False}
    layout = data.draw(strategies.layouts(min_rank=2, min_side=side, max_elements=most, allow_nested=True, **plain))
    offsets = strategies.offsets(layout)
    assert 2 <= offsets.ndim <= 4 and min(offsets.shape) >= side and offsets.size <= most
    assert np.unique(offsets).size == offsets.size and (offsets >= 0).all()


@pytest.mark.parametrize(
    "condition",
    [
        lambda layout: min(layout.strides) < 0,
        lambda layout: 0 in layout.strides,
        lambda layout: 0 in layout.sizes,
        lambda layout: 129 in layout.sizes,
        lambda layout: layout.shape != layout.sizes,
        lambda layout: layout.swizzle,
    ],
)
def test_layouts_reach_the_unusual(condition):
    assert condition(some(strategies.layouts(allow_nested=True, allow_swizzle=True), condition))


@given(st.data(), strategies.dtypes(), strategies.layouts())
def test_a_strided_array_follows_its_layout(data, dtype, layout):
    array = data.draw(strategies.strided_arrays(dtype, layout))
    assert (array.dtype, array.shape, array.flags.writeable) == (dtype, layout.sizes, True)
    if array.size:
        offsets = strategies.offsets(layout)
        assert array.tobytes() == array.base[offsets - offsets.min()].tobytes()


@few
@given(strategies.arrays("bf16", (10, 20)))
def test_arrays_hold_mostly_distinct_elements(array):
    assert array.dtype == ml_dtypes.bfloat16 and array.shape == (10, 20) and array.flags.c_contiguous
    assert np.unique(array.view(np.uint16)).size > 80


@pytest.mark.parametrize("pattern", [0x80000000, 0x7F800000, 0x7F800001, 0x00000001])
def test_arrays_reach_special_values(pattern):
    assert pattern in some(strategies.arrays("f32", 64), lambda array: pattern in array.view("u4")).view("u4")


@few
@given(
    strategies.arrays(strategies.dtypes("float"), values="finite"),
    strategies.arrays("i4", st.integers(0, 9), values=range(-3, 3)),
    strategies.arrays("f16", (), values=(0.5, 2)),
)
def test_values_narrow_the_elements(finite, small, scalar):
    assert np.isfinite(finite.astype(np.float64)).all()
    assert set(small.astype(int)) <= set(range(-3, 3))
    assert scalar.shape == () and 0.5 <= scalar <= 2


def test_a_failure_shrinks_to_a_small_plain_array():
    array = find(strategies.strided_arrays(), lambda array: array.size > 4)
    assert (array.dtype, array.shape, array.strides) == (np.int32, (5,), (4,))


@pytest.mark.parametrize("name", registry.BUILT_IN)
def test_every_backend_gives_valid_cases_with_their_memory(name):
    @settings(max_examples=10)
    @given(strategies.cases(name))
    def check(case):
        case.validate()
        before, after = strategies.memory(name, case)
        assert all(before[buffer].shape == after[buffer].shape for buffer in before)

    check()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: strategies.cases("tensiks"), "did you mean 'tensix'"),
        (lambda: strategies.cases(len), "decorated with @sf.kernel"),
        (lambda: strategies.dtypes("complex"), "float"),
        (lambda: strategies.layouts(min_side=8, max_elements=100), "do not fit"),
        (lambda: some(strategies.arrays("bfloat", 1), np.size), "did you mean 'bfloat16'"),
    ],
)
def test_bad_arguments_are_explained(call, message):
    with pytest.raises(BadInput, match=message):
        call()
