import base64
import json
import subprocess
import sys
import tracemalloc
import zlib

import pytest
from checkout import ROOT

from stridefuzz.oracles.case import file as case_file
from stridefuzz.oracles.case.errors import BadInput

CASE = json.loads((ROOT / "corpus/tensix/align-16-byte-rows.json").read_text())
MARKS = "open(__file__ + '.ran', 'w')"


@pytest.mark.parametrize("marked", [True, False])
@pytest.mark.parametrize("stored", ["{outside}/t.py", "../outside/t.py", "t.py", "link.py"])
@pytest.mark.parametrize("command", ["replay", "shrink", "bisect", "corpus add"])
def test_a_case_runs_no_file_outside_the_project(quick, tmp_path, monkeypatch, command, stored, marked):
    project, outside = tmp_path / "project", tmp_path / "outside"
    for folder in (project, outside):
        folder.mkdir()
    (outside / "pyproject.toml").touch()
    (outside / "t.py").write_text(MARKS)
    (project / ("pyproject.toml" if marked else "README")).touch()
    (project / "link.py").symlink_to(outside / "t.py")
    case = {"format": 1, "target": f"{stored.format(outside=outside)}::k", "case": CASE["case"]}
    (outside / "case.json").write_text(json.dumps(case))
    monkeypatch.chdir(project)
    done = quick(*command.split(), outside / "case.json")
    assert (done.exit_code, "is not in this project" in done.stderr) == (2, True)
    assert not list(tmp_path.rglob("*.ran"))


def test_a_case_runs_no_file_that_was_downloaded_with_it(quick, tmp_path):
    (tmp_path / "pyproject.toml").touch()
    (tmp_path / "downloads").mkdir()
    (tmp_path / "downloads/t.py").write_text(MARKS)
    (tmp_path / "downloads/case.json").write_text(json.dumps(CASE | {"target": "t.py::k"}))
    assert (quick("replay", "downloads/case.json").exit_code, list(tmp_path.rglob("*.ran"))) == (2, [])


@pytest.mark.parametrize(
    "parts",
    [(b"[", b"[],", b"[]]"), (b'{"values":[', b"0, ", b"0]}"), (b"", b"[[[", b"")],
    ids=["lists", "values", "depth"],
)
def test_a_seed_that_unpacks_to_junk_is_refused_in_little_memory(parts):
    case = parts[0] + parts[1] * (20 << 20) + parts[2]
    packed = zlib.compress(b'{"format":1,"target":"c","case":' + case + b"}", 1)
    tracemalloc.start()
    with pytest.raises(BadInput, match="not a valid case"):
        case_file.from_seed("sf1_" + base64.urlsafe_b64encode(packed).decode().rstrip("="))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 << 20


def test_a_long_list_of_values_is_read_whole():
    stored = json.loads(json.dumps(CASE))
    stored["case"]["buffers"][0]["values"] = values = list(range(30_000))
    assert case_file.decode(json.dumps(stored)).case.buffers[0].values == tuple(values)


@pytest.mark.parametrize(
    "arguments",
    [
        ("run", "a.json::x"),
        *((command, "x" * 300 + end) for command in ("run", "replay", "show") for end in ("", ".py")),
    ],
)
def test_an_odd_name_gets_one_message(cli, tmp_path, arguments):
    (tmp_path / "a.json").write_text("{}")
    done = cli(*arguments)
    assert (done.returncode, done.stderr.count("\n"), done.stderr.startswith("error: ")) == (2, 1, True)


def test_output_to_a_full_disk_gets_one_message(tmp_path):
    command = [sys.executable, "-m", "stridefuzz", "replay", "--json", ROOT / "corpus/tensix"]
    with open("/dev/full", "w") as full:  # noqa: PTH123
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, cwd=tmp_path)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (
        2,
        "error: cannot write the output: No space left on device",
    )


def test_a_note_cannot_drive_the_terminal(quick, tmp_path):
    (tmp_path / "case.json").write_text(json.dumps(CASE | {"note": "a\x1b]0;title\x07b\rc\x9bd"}))
    assert "note: a\ufffd]0;title\ufffdb\ufffdc\ufffdd\n" in quick("show", "case.json").stdout
