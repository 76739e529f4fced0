import os
import shutil
import sys
from pathlib import Path

import pytest

from stridefuzz.backends.toolchain.process import Ending, ResourceLimits, Tail, Wording, files_named, run
from stridefuzz.oracles.case.exchange import Kind, Reason

COMPILER = Wording("the compiler")


def test_a_command_gets_its_input_folder_and_environment(tmp_path):
    ending = run(["sh", "-c", 'cat; pwd; echo "$A" >&2'], b"in\n", folder=tmp_path, environment=os.environ | {"A": "b"})
    assert ending == Ending(0, "b", None, f"in\n{tmp_path}\n".encode())


@pytest.mark.parametrize(
    ("said", "end", "headline", "reason"),
    [
        ("", "exit 3", "ended with status 3", Reason.OTHER),
        ("", "kill -SEGV $$", "died of SIGSEGV", Reason.OTHER),
        ("", "exit 139", "died of SIGSEGV", Reason.OTHER),
        ("", "kill -KILL $$", "died of SIGKILL", Reason.KILLED),
        ("", "kill -40 $$", "died of signal 40", Reason.OTHER),
        ("", "kill -ABRT $$", "died of SIGABRT", Reason.ABORT),
        ("free(): invalid pointer", "kill -ABRT $$", "died of SIGABRT", Reason.OTHER),
        (
            "a.cc:1: Assertion `n' failed.\n#0 f",
            "kill -ABRT $$",
            "died of SIGABRT: Assertion `n' failed.",
            Reason.ASSERTION,
        ),
        (
            "LLVM ERROR: Cannot select",
            "exit 1",
            "ended with status 1: LLVM ERROR: Cannot select",
            Reason.CODE_GENERATION,
        ),
    ],
)
def test_an_ending_is_put_in_words(said, end, headline, reason):
    incident = run(["sh", "-c", f"cat >&2; {end}"], said.encode()).incident(COMPILER)
    assert (incident.kind, incident.reason) == (Kind.CRASH, reason)
    assert incident.text.splitlines() == [f"the compiler {headline}", *said.splitlines()]


@pytest.mark.parametrize(
    ("command", "limits", "kind", "headline"),
    [
        (["sh", "-c", "while :; do :; done"], ResourceLimits(cpu_seconds=1), Kind.HANG, "did not finish in time"),
        (["sleep", "600"], ResourceLimits(wall_seconds=0.01), Kind.HANG, "did not finish in time"),
        (
            [
                sys.executable,
                "-IS",
                "-c",
                "input()\ntry: bytes(1 << 30)\nexcept MemoryError: raise OSError('out of memory')",
            ],
            ResourceLimits(memory_bytes=1 << 28),
            Kind.CRASH,
            "ran out of memory",
        ),
    ],
)
def test_a_limit_ends_a_command(command, limits, kind, headline):
    incident = run(command, b"\n", limits).incident(COMPILER)
    assert (incident.kind, incident.text.splitlines()[0]) == (kind, f"the compiler {headline}")


def test_a_long_log_is_shown_by_its_two_ends():
    lines = Ending(1, "\n".join(map(str, range(1000)))).incident(COMPILER).text.splitlines()
    assert (lines[1], lines[-1], "..." in lines, len(lines) < 25) == ("0", "999", True, True)


def test_a_tail_keeps_the_end_of_what_came_since_it_was_cleared():
    near, far = os.pipe()
    tail = Tail(near)
    os.write(far, b"x" * 60_000 + b"end")
    assert tail.text.endswith("xend") and len(tail.text) < 20_000
    os.write(far, b"old")
    tail.clear()
    os.write(far, b"new\n")
    os.close(far)
    assert (tail.text, tail.drain()) == ("new", False)
    os.close(near)


def test_the_files_of_a_command_are_its_program_and_those_that_it_names(tmp_path):
    files = {tmp_path / name for name in ("runner", "kernel.elf", "board.yaml")}
    for file in files:
        file.touch()
    assert files_named(["./runner", "kernel.elf", "--config=board.yaml", "-v", ".", "x" * 5000], tmp_path) == files
    assert files_named(["sh", "runner"], tmp_path) == {Path(shutil.which("sh")), tmp_path / "runner"}
