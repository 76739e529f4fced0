import pytest
from inprocess import fuzzed

import stridefuzz as sf
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.targets import registry

SOURCE = """
#include <stdlib.h>
int plain(const short *s, short *d, int n) { for (int i = 0; i < n; i += 2) d[i] = s[n - 1 - i]; return n; }
int tuned(const short *s, short *d, int n) { for (int i = (n - 1) & -2; i >= 0; i -= 2) d[i] = s[n - 1 - i]; return n; }
int wrong(const short *s, short *d, int n) { plain(s, d, n); if (n == 5) d[0] = s[0]; return n; }
int too_much(const short *s, short *d, int n) { for (int i = 0; i < n; i++) d[i] = s[n - 1 - i]; return n; }
int miscounts(const short *s, short *d, int n) { return plain(s, d, n) & 7; }
int overruns(const short *s, short *d, int n) { d[n] = 1; return plain(s, d, n); }
int clobbers(short *s, short *d, int n) { plain(s, d, n); if (n) s[0]++; return n; }
int exits(const short *s, short *d, int n) { if (n > 3) exit(0); return plain(s, d, n); }
"""
TARGETS = """
import stridefuzz as sf
def line(draw):
    n = draw.size(0, 40)
    return draw.input("i16", n), draw.output("i16", n), n
"""


def line(draw):
    n = draw.size(0, 40)
    return draw.input("i16", n), draw.output("i16", n), n


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    (file := tmp_path_factory.mktemp("references") / "k.c").write_text(SOURCE)
    return file


def summaries(target):
    return {sample.verdict.summary for report in fuzzed(target, 300) for sample in report.samples}


def test_a_kernel_that_equals_its_c_reference_passes(source):
    assert not summaries(sf.kernel(sf.C(source, "tuned"), line, reference=sf.C(source, "plain")))


@pytest.mark.parametrize(
    ("symbol", "said"), [("wrong", "d[0] holds s element"), ("too_much", "not outputs"), ("miscounts", "returned")]
)
def test_a_difference_from_the_c_reference_is_the_kernels(source, symbol, said):
    found = summaries(sf.kernel(sf.C(source, symbol), line, reference=sf.C(source, "plain")))
    assert any(said in text for text in found), found
    assert not any("reference" in text for text in found)


@pytest.mark.parametrize(("symbol", "checks"), [("overruns", True), ("overruns", False), ("clobbers", False)])
def test_a_stray_access_of_the_reference_is_the_references(source, symbol, checks):
    found = summaries(sf.kernel(sf.C(source, "tuned"), line, reference=sf.C(source, symbol, checks=checks)))
    assert found and all(text.startswith("in the reference, ") for text in found)


def test_a_python_runner_is_a_reference_and_names_the_buffers(source):
    def mirror(src, dst, n):
        dst[::2] = src[::-2]

    assert any(
        "dst[0]" in text for text in summaries(sf.kernel(sf.C(source, "wrong"), line, reference=sf.Python(mirror)))
    )


@pytest.mark.slow
def test_a_table_runs_by_name_and_its_faults_are_the_references(cli, tmp_path, source):
    rows = {"right": "plain", "over": "overruns", "dies": "exits"}
    table = ", ".join(
        f'{name!r}: (sf.C({str(source)!r}, "tuned"), sf.C({str(source)!r}, {ref!r}))' for name, ref in rows.items()
    )
    (tmp_path / "t.py").write_text(f"{TARGETS}table = sf.kernels({{{table}}}, line)")
    findings = {
        each["target"]: each for each in cli("run", "t.py", "--cases", 12, "--seed", 1, "--json").json["findings"]
    }
    assert {name: each["kind"] for name, each in findings.items()} == {"over": "overrun", "dies": "crash"}
    assert all(each["summary"].startswith("in the reference") for each in findings.values())
    assert "overruns" in (tmp_path / findings["over"]["path"] / "repro.c").read_text()
    assert cli("repro", "t.py::over", findings["over"]["seed"]).returncode == 1


def test_rows_are_named_after_their_functions(tmp_path):
    table = 'sf.kernels([(sf.C("k.c", name), sf.C("k.c", "plain")) for name in ("a", "ns::b<int>")], line)'
    (tmp_path / "t.py").write_text(f"{TARGETS}table = {table}")
    assert list(registry.load_file(tmp_path / "t.py")) == ["a", "b"]


@pytest.mark.parametrize("table", [[sf.C("k.c", "a")], [(sf.C("k.c", "a"), sf.C("k.c", "b"))] * 2])
def test_a_bad_table_is_named(table):
    with pytest.raises(BadInput, match=r"sf\.kernels"):
        sf.kernels(table, line)
