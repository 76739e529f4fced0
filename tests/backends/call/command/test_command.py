import io
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import pytest
from checkout import ROOT
from folders import write
from hypothesis import given
from hypothesis import strategies as st
from inprocess import checker, drawn_cases

import stridefuzz as sf
from stridefuzz.backends.call.command import wire
from stridefuzz.oracles.case.errors import BadInput, Untested
from stridefuzz.oracles.case.exchange import Setup

HERE = Path(__file__).parent


def line(draw):
    n = draw.size(3, 40)
    return draw.input("u8", n), draw.output("u8", n), n


def refusable_line(draw):
    draw.may_refuse()
    return line(draw)


def copy(src, dst, n):
    dst[:] = src
    return n


@pytest.fixture
def moody(tmp_path):
    def make(mood, draw=line, reference=copy, **options):
        argv = ["env", "-C", tmp_path, sys.executable, "-IS", HERE / "moody_runner.py", mood]
        return sf.kernel(sf.Command(argv, **options), draw)(reference)

    return make


def kinds(kernel, count=3):
    """The kind of each of the first cases, or "passed" or "declined"."""
    running = checker(kernel)
    results = [running.check(case) for case in drawn_cases(kernel, count)]
    return {each.verdict.kind if each.verdict else "declined" if each.refusal else "passed" for each in results}


def reproduce(kernel, case, folder):
    write(folder, kernel.backend(None).reproducer(case, kernel.meaning.expect(case)))
    return subprocess.run([sys.executable, folder / "repro.py"], capture_output=True, text=True)


@pytest.mark.needs("cc")
@pytest.mark.slow
def test_the_example_runner_shows_its_planted_bug_and_passes_its_correct_kernel(cli, tmp_path):
    folder = shutil.copytree(ROOT / "examples" / "command_runner", tmp_path / "my board")
    subprocess.run(["cc", "-O2", "-Wall", "-Werror", "-o", "runner", "runner.c", "kernel.c"], cwd=folder, check=True)
    done = cli("run", "my board/target.py", "--cases", 400, "--seed", 1, "--json")
    findings = done.json["findings"]
    assert (done.returncode, done.json["cases"]) == (1, 800)
    assert {(finding["target"], finding["kind"]) for finding in findings} == {("copy_rows_in_bursts", "overrun")}

    repro = [sys.executable, tmp_path / findings[0]["path"] / "repro.py"]
    assert subprocess.run(repro, capture_output=True).returncode == 1
    kernel = folder / "kernel.c"
    kernel.write_text(kernel.read_text().replace("(cols * width + 3) & ~3", "cols * width"))
    copy = tmp_path / findings[0]["path"] / "sources/runner"
    subprocess.run(["cc", "-o", copy, "runner.c", "kernel.c"], cwd=folder, check=True)
    assert subprocess.run(repro, capture_output=True, text=True).stdout == "passed\n"


@pytest.mark.parametrize(
    ("mood", "kind"),
    [
        ("well", "passed"),
        ("logs", "passed"),
        ("overruns", "overrun"),
        ("idles", "unwritten"),
        ("refuses", "refused"),
        ("reports-crash", "crash"),
        ("reports-hang", "hang"),
        ("aborts", "crash"),
        ("fails", "crash"),
    ],
)
def test_what_the_kernel_does_is_judged(moody, mood, kind):
    assert kinds(moody(mood)) == {kind}


@pytest.mark.parametrize(
    ("mood", "kind"),
    [
        ("refuses", "declined"),
        ("stops", "declined"),
        ("aborts", "declined"),
        ("fails", "crash"),
        ("damages", "crash"),
        ("no-build", "refused"),
    ],
)
def test_a_refusal_or_an_assertion_is_clean_where_the_draw_allows_it(moody, mood, kind, tmp_path):
    kernel = moody(mood, refusable_line)
    assert kinds(kernel, 2) == {kind}
    assert reproduce(kernel, drawn_cases(kernel, 1)[0], tmp_path).returncode == (kind != "declined")


@pytest.mark.parametrize("mood", ["no-driver", "unplugged"])
def test_a_reproducer_without_its_board_says_nothing_of_the_bug(moody, mood, tmp_path):
    kernel = moody(mood, refusable_line)
    assert reproduce(kernel, drawn_cases(kernel, 1)[0], tmp_path).returncode == 3


def test_a_kernel_that_stops_halfway_gives_its_memory_back(moody, tmp_path):
    kernel = moody("stops-late", refusable_line)
    running, (case,) = checker(kernel), drawn_cases(kernel, 1)
    outcome = running.run(case, Setup(running.expect(case).initial))
    dst = outcome.regions[1]
    assert (outcome.refusal.message, dst.after[dst.start + case.buffers[1].nbytes]) == ("no tail", 0)
    assert "1 bytes changed outside dst" in reproduce(kernel, case, tmp_path).stdout
    assert HERE / "moody_runner.py" in running.backend.files


@pytest.mark.parametrize(
    ("mood", "message"),
    [
        ("no-driver", "exited with status 1 before its greeting\n  cannot open the device"),
        ("newer", "speaks version 2"),
        ("unplugged", "cannot run cases: too long for me"),
        ("odd-status", "unknown status 9"),
        ("quits", "exited with status 0 without an answer"),
        ("chatters", "it wrote b'starting'"),
        ("short-image", "gave image 1 a length of"),
        ("pads", "gave image 1 a length of"),
        ("stale", "answer to request 1 ends with 0"),
        ("repeats", "unasked|answer to request 2|length of"),
    ],
)
def test_a_runner_that_breaks_the_protocol_is_an_error(moody, mood, message):
    with pytest.raises(Untested, match=message):
        kinds(moody(mood))


def test_a_runner_that_never_greets_is_an_error(moody):
    with pytest.raises(Untested, match="no whole greeting"):
        kinds(moody("mute", startup=0.2))


def test_a_missing_program_is_an_error():
    with pytest.raises(Untested, match=r"cannot start \./absent in .*No such file"):
        kinds(sf.kernel(sf.Command("./absent --now"), line)(copy))


def test_an_answer_that_stops_halfway_is_an_error_and_no_hang(moody):
    with pytest.raises(Untested, match="its answer stopped after"):
        sf.check(moody("stalls", timeout=0.5), cases=4, seed=0)


@pytest.mark.slow
def test_a_hang_is_a_finding_and_frees_the_board_for_its_confirmation(moody):
    def one_size(draw):
        return draw.input("u8", 3, align=4096), draw.output("u8", 3, align=4096), 3

    with pytest.raises(AssertionError, match="hang"):
        sf.check(moody("hangs", one_size, timeout=0.1), cases=1, seed=0)


def test_a_board_is_held_by_one_runner_at_a_time(cli, tmp_path):
    argv = [sys.executable, "-IS", str(HERE / "moody_runner.py"), "overruns"]
    (tmp_path / "target.py").write_text(
        "import stridefuzz as sf\n"
        "def line(draw):\n"
        "    n = draw.size(0, 40)\n"
        "    return draw.input('u8', n), draw.output('u8', n), n\n"
        f"@sf.kernel(sf.Command({argv}), line)\n"
        "def copy(src, dst, n):\n"
        "    dst[:] = src\n"
    )
    done = cli("run", "target.py", "--cases", 300, "--seed", 0, "-j", 3, "--json")
    assert [finding["kind"] for finding in done.json["findings"]] == ["overrun"]
    assert done.json["cases"] == 300 and "runner" not in done.stderr.replace("moody_runner", "")


def test_scalars_defines_and_large_images_arrive(moody, tmp_path):
    def arguments(draw):
        draw.define(BIAS=draw.choice([0.5, -3]))
        n = draw.choice([0, 300_000])
        return draw.input("u8", n), draw.output("u8", n), n, draw.scalar("f32", -9, 9), draw.size(-9, -1)

    def reference(src, dst, n, real, whole, BIAS):
        dst[:] = src
        return real + whole + BIAS

    kernel = moody("adds", arguments, reference)
    assert kinds(kernel, 48) == {"passed"}
    empty = next(case for case in drawn_cases(kernel, 48) if not case.nbytes)
    assert reproduce(kernel, empty, tmp_path).stdout == "passed\n"


def test_a_string_argument_is_bad_input(moody):
    with pytest.raises(BadInput, match=r"pass a string with draw\.define"):
        kinds(moody("well", lambda draw: ("fast",), lambda mode: None))


@pytest.mark.parametrize("options", [{"argv": []}, {"argv": "x", "timeout": 0}, {"argv": "x", "red_zone": 0}])
def test_bad_options_are_refused(options):
    with pytest.raises(BadInput):
        sf.Command(**options)


GOOD = b"SFZ:DONE" + struct.pack("<3Qq", 0, 0, 1, -5) + struct.pack("<Q3sQ2sQ", 3, b"abc", 2, b"de", 7)


def parse(content):
    stream = io.BytesIO(content)

    def read(count):
        assert count <= 1 << 16
        if len(taken := stream.read(count)) < count:
            raise EOFError
        return taken

    return wire.read_answer(read, 7, [3, 2])


def test_an_answer_is_read_as_the_manual_lays_it_out():
    answer = parse(GOOD)
    assert (answer.status, answer.returned, answer.images) == (0, -5, [b"abc", b"de"])


@given(st.integers(0, len(GOOD)), st.integers(0, 12), st.binary(max_size=12))
def test_a_damaged_answer_is_refused_or_still_has_whole_images(at, lost, gained):
    damaged = GOOD[:at] + gained + GOOD[at + lost :]
    try:
        answer = parse(damaged)
    except (wire.Garbage, EOFError):
        return
    assert answer.status != 0 or (list(map(len, answer.images)) == [3, 2] and len(damaged) >= len(GOOD))


@given(st.lists(st.integers(0, 8) | st.integers(0, 2**64 - 1), max_size=12))
def test_any_words_after_the_magic_are_read_without_a_fault(words):
    try:
        assert parse(b"SFZ:DONE" + struct.pack(f"<{len(words)}Q", *words)).status in range(5)
    except (wire.Garbage, EOFError):
        assert words != [1, 0, 7]
