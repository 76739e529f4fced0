import re

from msgspec.structs import replace

from stridefuzz.campaign.results import read_results
from stridefuzz.report import html, junit, markdown
from stridefuzz.report.summary import as_json, summarise

PICKY = """
import stridefuzz as sf

def line(draw):
    n = draw.size(1, 40)
    draw.may_refuse(n % 2)
    return draw.input("i8", n), draw.output("i32", n)

def widen(src, dst):
    if len(src) % 2:
        raise ValueError(f"{len(src)} elements are odd")
    dst[:] = src

@sf.kernel(sf.Python(widen), line)
def copy(src, dst):
    dst[:] = src
"""


def test_findings_come_first_and_the_worst_of_them_first(first_night):
    results, _ = read_results([first_night.folder / "out"])
    found = {finding.verdict.kind: finding for finding in results.findings}
    found["mismatch"].found_after, found["overrun"].found_after = 1, 2

    def order():
        return re.findall(r"^two_bugs: (overrun|mismatch|(?=\d))", summarise(results), re.M)

    assert order() == ["overrun", "mismatch", ""]
    found["overrun"].spec = replace(found["overrun"].spec, fault="planted")
    assert order() == ["mismatch", "overrun", ""]


def test_the_brief_summary_names_the_lines_that_never_ran(first_night):
    results, _ = read_results([first_night.folder / "out"])
    (tally,) = results.tallies
    assert "never ran" not in summarise(results)
    point = next(point for point in tally.reach if not point.way)
    tally.reach[point] = False
    assert f"lines ran; never ran: buggy.c:{point.line}\n" in summarise(results)


def test_clean_targets_take_two_lines_each_and_are_told_apart(quick, tmp_path):
    for name in ("a.py", "b.py"):
        (tmp_path / name).write_text(PICKY)
    done = quick("run", "a.py", "b.py", "--cases", 60, "--seed", 1, "-j", 1, "--out", "out")
    assert re.fullmatch(r"(\n[ab]\.py::copy: .*\n  .*; dtypes i32, i8){2}\n\n0 findings in 120 cases.*\n", done.stdout)
    results, _ = read_results([tmp_path / "out"])
    for form in (html, junit, markdown):
        assert "a.py::copy" in form.render(results) and "b.py::copy" in form.render(results)
    details = quick("merge", "out", "--out", "all", "-v").stdout
    assert len(re.findall(r"refused \d+ times, as in: .*\d+ elements are odd", details)) == details.count("odd") == 2
    assert "row length" in details
    assert list(as_json(results, 0)["targets"][0]["coverage"])[-1] == "row length"
