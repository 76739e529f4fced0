from collections import Counter

import pytest
from checkout import ROOT

from stridefuzz.campaign.results import read_results
from stridefuzz.report import html
from stridefuzz.report.heat import Heat
from stridefuzz.targets import registry
from stridefuzz.worker import coverage
from stridefuzz.worker.coverage import Cell


def test_never_is_told_from_ruled_out():
    drawable = [Cell("f32", 1, "contiguous", 4, 4), Cell("u8", 1, "contiguous", 4, 1)]
    heat = Heat(Counter({Cell("f32", 1, "contiguous", 4, 8): 1500}), drawable, "trip count")
    alignments = heat.pairs()[1]
    shades = dict(zip(alignments.columns, (square.shade for square in dict(alignments.rows)["f32"]), strict=True))
    assert shades == {"1": None, "2": None, "4": 0, "8": 4, "16": 0, "32": 0, "64": 0, "128+": 0}
    assert (heat.never()[0], heat.combinations()) == (("dtype", ["u8"]), (1, 5 + 8))


def test_a_layout_that_a_short_run_missed_is_shown_as_never(monkeypatch):
    monkeypatch.setattr(coverage, "_DRAWS_PER_CELL", 2)
    drawable = coverage.sample(registry.load_backend("c").generator, 600)
    heat = Heat(Counter({Cell("f32", 1, "contiguous", 4, 8): 1}), drawable.cells, drawable.trips_title)
    assert {"negative", "swizzled"} <= set(dict(heat.never())["layout"])


@pytest.mark.parametrize(("cases", "has_gaps"), [(1, True), (300, False)])
def test_what_a_draw_function_rules_out_is_no_gap(quick, tmp_path, cases, has_gaps):
    quick("run", ROOT / "examples/mem_copy/mem_copy.py::fixed", "--cases", cases, "--seed", 1, "-j", 1, "--out", "out")
    page = html.render(read_results([tmp_path / "out"])[0])
    assert ("Never ran:" in page, "never did" in page, "No gaps" not in page) == (has_gaps,) * 3
    assert "row length" in page and "trip count" not in page
