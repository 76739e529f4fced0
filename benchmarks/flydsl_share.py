"""How much of the CPU time of `stridefuzz run flydsl` is stridefuzz's own.

FlyDSL's time is that of importing it, making its context, tracing a kernel, its passes, printing their result,
and its LLVM building the result for the host. All else is ours, in every process: the command, starting workers,
drawing, writing and byte-compiling kernels, forks and pipes, retargeting, the oracle, guarded memory, running the
kernels, the judge, shrinking, reports, and even FlyDSL's time on a kernel that crashes it.
"""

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

from stridefuzz.targets import flydsl

SEED = 1
SHORT, LONG = 800, 2800
LOG = "FLYDSL_SHARE_LOG"
PR_SET_CHILD_SUBREAPER = 36


@contextlib.contextmanager
def charged_to_flydsl():
    started = time.process_time()
    try:
        yield
    finally:
        os.write(log(), f"{time.process_time() - started}\n".encode())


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


def campaign(cases):
    """The CPU seconds in all and in FlyDSL, and the number of findings."""
    with tempfile.TemporaryDirectory() as folder:
        path, before = Path(folder, "log"), children_seconds()
        path.touch()
        options = f"--cases {cases} --seed {SEED} -j 1 --json --out {folder}".split()
        command = [sys.executable, "-m", "stridefuzz", "run", f"{__file__}::timed", *options]
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {LOG: str(path)})
        if done.returncode > 1:
            raise SystemExit(done.stderr)
        total = children_seconds() - before
        return total, sum(map(float, path.read_text().split())), len(json.loads(done.stdout)["findings"])


def main():
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    for cases in map(int, sys.argv[1:] or [SHORT, LONG]):
        total, theirs, findings = campaign(cases)
        print(cases, total, theirs, findings, f"{1 - theirs / total:.1%}")


if __name__ == "__main__":
    main()
