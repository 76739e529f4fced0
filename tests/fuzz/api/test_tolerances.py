import re

import numpy as np
import pytest
from inprocess import checker, drawn_cases

import stridefuzz as sf
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.tolerances import tolerances_of


def verdict(factor, dtype="f32", own=None, **options):
    def scaled(x, y):
        y[:] = x.astype("f8") * factor

    def line(draw):
        return draw.input(dtype, 50, values=(100, 1000)), draw.output(dtype, 50, **own or {})

    target = sf.kernel(sf.Python(scaled), line, reference=lambda x, y: np.copyto(y, x), **options)
    return checker(target).probe(drawn_cases(target, 1)[0]).verdict


@pytest.mark.parametrize(("dtype", "near", "far"), [("f32", 1 + 1e-6, 1 + 2e-6), ("bf16", 1.008, 1.03)])
def test_the_default_is_exact_and_torch_is_one_keyword_away(dtype, near, far):
    assert verdict(near, dtype)
    assert not verdict(near, dtype, tolerance="torch")
    assert verdict(far, dtype, tolerance="torch")


def test_a_targets_tolerance_spares_integers_and_gives_way_to_a_buffers_own():
    assert not verdict(1.01, tolerance={"rtol": 0.1})
    assert not verdict(1.01, tolerance={"float32": {"rtol": 0.1}})
    assert verdict(1.01, tolerance={"bf16": {"rtol": 0.1}})
    assert verdict(1.01, "i32", tolerance={"rtol": 0.1})
    assert verdict(1.01, own={"ulps": 1}, tolerance={"rtol": 0.1})


@pytest.mark.parametrize("given", [{}, {"atol": 0.01, "rtol": 1e-4}])
def test_each_tolerance_that_a_mismatch_names_passes_and_a_tenth_less_fails(given):
    advice = verdict(1.001, own=given).summary.partition("the least tolerance that passes is ")[2]
    bounds = re.findall(r"(?:^|or )(\w+)=([^\s,]+)", advice)
    assert [name for name, _ in bounds] == ["atol", "rtol", "ulps"]
    for name, bound in bounds:
        kind = int if name == "ulps" else float
        assert not verdict(1.001, own=given | {name: kind(bound)})
        assert verdict(1.001, own=given | {name: kind(float(bound) * 0.9)})


@pytest.mark.parametrize(
    "given", ["numpy", 0.1, {"atol": -1}, {"atol": "small"}, {"atol": 1, "eps": 1}, {"f31": "torch"}]
)
def test_a_bad_tolerance_is_refused(given):
    with pytest.raises(BadInput):
        tolerances_of(given)


@pytest.mark.needs("torch")
@pytest.mark.slow
def test_torchs_tolerances_are_those_of_assert_close():
    from torch.testing._comparison import _DTYPE_PRECISIONS

    theirs = {str(dtype): bounds for dtype, bounds in _DTYPE_PRECISIONS.items() if dtype.is_floating_point}
    ours = tolerances_of("torch").items()
    assert {f"torch.{DTYPES[name].numpy.name}": (each.rtol, each.atol) for name, each in ours} == theirs
