"""Open entries, as users meet them: each covers its own bug, for as long as that shows, and no other."""

import json

import bug_pairs
import pytest

ONE_SIZE, PREFETCH = "if (n == 1) d[0] ^= 1;", "volatile uint32_t ahead = s[n];"


@pytest.fixture
def campaign(quick, tmp_path):
    def run(kernel, *bugs, seed=2, cases=1500):
        bug_pairs.write_project(tmp_path, kernel, *bugs)
        corpus = ["--corpus", "corpus"] * (tmp_path / "corpus").exists()
        done = quick("run", "t.py", "-j", 1, "--seed", seed, "--cases", cases, "--out", f"out{seed}", "--json", *corpus)
        results = json.loads(done.stdout)
        assert done.exit_code == bool(results["findings"]), done.stderr
        return results

    return run


@pytest.fixture
def opened(campaign, quick, tmp_path):
    """Makes an open entry of the one finding of a kernel, and gives its path."""

    def add(kernel, *bugs):
        assert len(campaign(kernel, *bugs, seed=1)["findings"]) == 1
        assert quick("corpus", "add", "out1").exit_code == 0
        (entry,) = tmp_path.glob("corpus/*/*.json")
        return entry

    return add


def kinds(results):
    return [[bug["kind"] for bug in results[standing]] for standing in ("findings", "known")]


def state(quick):
    done = quick("replay", "--json")
    return done.exit_code, *(result["state"] for result in json.loads(done.stdout)["results"])


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.slow
def test_an_entry_at_one_size_covers_nothing_else(opened, campaign, quick, tmp_path):
    opened("words", ONE_SIZE)
    assert kinds(campaign("words", ONE_SIZE)) == [[], ["mismatch"]]
    (finding,) = campaign("words", ONE_SIZE, "if (n % 16 == 5) d[0] ^= 1;")["findings"]
    assert ", 5)" in quick("show", finding["path"]).stdout
    for everywhere in ("~s[i]", "s[i] ^ 1"):
        bug_pairs.write_project(tmp_path, "words", f"for (int i = 0; i < n; i++) d[i] = {everywhere};")
        assert state(quick) == (1, "changed")


@pytest.mark.slow
def test_a_harmless_overread_hides_no_wrong_output_and_survives_edits(opened, campaign, quick, tmp_path):
    entry = opened("words", PREFETCH)
    assert kinds(campaign("words", PREFETCH, "if (n) d[0] += 2;")) == [["mismatch"], ["overread"]]
    assert state(quick) == (1, "changed")

    # No key is relied on, nor the text of the line, nor the names of buffers.
    entry.write_text(json.dumps(json.loads(entry.read_text()), indent=1).replace('"key": "', '"key": "other '))
    assert kinds(campaign("words", "", "volatile uint32_t next = *(s + n);")) == [[], ["overread"]]
    edit(tmp_path / "t.py", "def k(src, dst, n): dst[:] = src", "def k(a, b, n): b[:] = a")
    assert state(quick) == (0, "still_open")


@pytest.mark.slow
def test_an_entry_that_passes_now_absorbs_nothing(opened, campaign):
    opened("python", "if n == 1: d[0] ^= 1")
    results = campaign("python", "if n > 1: d[0] ^= 1")
    assert kinds(results) == [["mismatch"], []]
    assert "passes now" in results["targets"][0]["notices"][0]


def test_a_corpus_follows_a_changed_draw_function_and_a_moved_file(opened, quick, tmp_path):
    opened("python", "if n == 9: d[0] ^= 1")
    target = tmp_path / "t.py"
    edit(target, 'draw.input("u16", n)', 'draw.input("u16", n, overread=(6, 32))')
    assert state(quick) == (0, "still_open")

    edit(target, "size(0, 200)", "size(16, 200)")
    done = quick("replay")
    assert (done.exit_code, "argument 3 was 9, and the nearest now is 16" in done.stderr) == (3, True)
    edit(target, "size(16, 200)", "size(0, 200)")

    (tmp_path / "kernels").mkdir()
    target.rename(tmp_path / "kernels/moved.py")
    done = quick("replay")
    assert (done.exit_code, "stridefuzz corpus move t.py" in done.stderr) == (2, True)
    assert quick("corpus", "move", "t.py", "kernels/moved.py").exit_code == 0
    assert state(quick) == (0, "still_open")


@pytest.mark.slow
def test_symptoms_that_always_come_together_are_one_finding_and_one_entry(opened, campaign, quick):
    bugs = ("d[n] = 0;", PREFETCH)
    entry = opened("words", *bugs)
    assert [bug["kind"] for bug in json.loads(entry.read_text())["also"]] == ["overread"]
    assert kinds(campaign("words", *bugs)) == [[], ["overrun"]]
