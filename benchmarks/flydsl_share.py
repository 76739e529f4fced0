"""How much of the CPU time of `stridefuzz run flydsl` is stridefuzz's own.

FlyDSL's time is that of importing it, making its context, tracing a kernel, its passes down to AMDGPU assembly,
printing its IR, and its LLVM building the result for the host. All else is ours, in every process: the command,
starting workers, drawing, writing and byte-compiling kernels, forks and pipes, retargeting, the oracle, guarded
memory, running the kernels, the judge, shrinking, reports, and even FlyDSL's time on a kernel that crashes it.
"""

import argparse
import contextlib
import ctypes
import dataclasses
import functools
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from stridefuzz.targets.builtin import flydsl

CORPUS = Path(__file__).parents[1] / "corpus" / "flydsl"
LOG = "FLYDSL_SHARE_LOG"
PR_SET_CHILD_SUBREAPER = 36


@contextlib.contextmanager
def charged_to_flydsl():
    # Under the compiler's CPU time limit, the clock of the whole process moves only in ticks.
    started = time.thread_time()
    try:
        yield
    finally:
        os.write(log(), f"{time.thread_time() - started}\n".encode())


@functools.cache
def log():
    return os.open(os.environ[LOG], os.O_WRONLY | os.O_APPEND)


def timed_backend(planted):
    with charged_to_flydsl():
        from stridefuzz.backends.flydsl import frontend, jit
    for owner, name in ((frontend.Frontend, "__init__"), (frontend.Frontend, "compile"), (jit, "compile_module")):
        setattr(owner, name, charged_to_flydsl()(getattr(owner, name)))
    return flydsl.TARGET.backend(planted)


timed = dataclasses.replace(flydsl.TARGET, backend=timed_backend)


def children_seconds():
    """Of all descendants, once they have ended. A worker's own children outlive it, and are handed to us."""
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def campaign(cases, known):
    """The CPU seconds in all and in FlyDSL, and the number of new findings."""
    target = f"{Path(__file__).resolve()}::timed"
    with tempfile.TemporaryDirectory() as folder:
        path, corpus, before = Path(folder, "log"), Path(folder, "corpus"), children_seconds()
        path.touch()
        corpus.mkdir()
        for entry in known:
            (corpus / entry.name).write_text(json.dumps(json.loads(entry.read_text()) | {"target": target}))
        options = [
            "--cases",
            str(cases),
            "--seed",
            "1",
            "-j",
            "1",
            "--json",
            "--corpus",
            corpus,
            "--out",
            f"{folder}/out",
        ]
        command = [sys.executable, "-m", "stridefuzz", "run", target, *options]
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {LOG: str(path)})
        if done.returncode > 1:
            raise SystemExit(done.stderr)
        total = children_seconds() - before
        return total, sum(map(float, path.read_text().split())), len(json.loads(done.stdout)["findings"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=2400)
    parser.add_argument("--no-corpus", action="store_true", help="confirm and shrink FlyDSL's known bugs too")
    arguments = parser.parse_args()
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    known = [] if arguments.no_corpus else sorted(CORPUS.glob("*.json"))
    start_total, start_theirs, _ = campaign(1, known)
    total, theirs, findings = campaign(arguments.cases, known)
    print(f"{arguments.cases:,} cases in {total:.1f} CPU seconds, with {len(known)} bugs known and {findings} shrunk")
    print(f"stridefuzz's share of the whole command: {1 - theirs / total:.1%}")
    marginal = 1 - (theirs - start_theirs) / (total - start_total)
    print(f"without the {start_total:.1f} seconds of a one-case run: {marginal:.1%}")


if __name__ == "__main__":
    main()
