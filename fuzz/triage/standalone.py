"""Chooses the smallest reproducer of a finding that shows its bug, by running them."""

import os
import re
import shutil
import signal
import tempfile
from enum import Enum, auto
from itertools import accumulate
from math import inf
from pathlib import Path
from time import monotonic

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from stridefuzz.backends.reproducer.compiled import for_interpreter
from stridefuzz.backends.reproducer.harness import NOT_RUN
from stridefuzz.backends.reproducer.short import MOST_ELEMENTS, NUMPY_SCRIPT, STOCK_ERROR, WRONG_RESULT
from stridefuzz.backends.toolchain.process import ResourceLimits, run
from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.store.files import write_together
from stridefuzz.store.finding import Finding
from stridefuzz.triage import examine
from stridefuzz.triage.documents import COMPILED, document, written
from stridefuzz.worker.client import Worker
from stridefuzz.worker.messages import Check, Document, Documented

# A reproducer has time limits of its own, and the longest is that of a simulated device.
_SECONDS = 1300
_SHRINK_SECONDS = 20
_INTERPRETER_SECONDS = 30
_OTHER_EXCEPTION = re.compile(r"^(?!AssertionError)[\w.]*Error\b", re.M)


class Shown(Enum):
    BUG = auto()
    PASS = auto()
    #: Something that it needs is missing here, such as a GPU.
    NOTHING = auto()


class Standalone(Struct):
    documents: Documented
    shown: Shown = Shown.NOTHING
    output: str = ""
    is_short: bool = False


def smallest(finding: Finding, worker: Worker) -> Standalone:
    """The finding gets the case that goes with it."""
    python, short = worker.launch.python, None
    if not isinstance(finding.drawn.case.op, Call):
        if any(buffer.length > MOST_ELEMENTS for buffer in finding.drawn.case.buffers):
            with Worker(worker.launch) as driver:
                examine.shrink(finding, driver, worker, monotonic() + _SHRINK_SECONDS)
        _count_in_inputs(finding, worker)
        documents = written(Document(finding.drawn.case, short_for=finding.verdict.kind), finding.verdict.kind, worker)
        short = replace(tried(documents, python), is_short=True) if documents.files else None
    if short and _shows(short, finding):
        return short
    document(finding, worker)
    whole = prefer_interpreter(finding, python) or tried(with_script(finding.documents), python)
    return short if short and short.shown is Shown.NOTHING and whole.shown is not Shown.BUG else whole


def prefer_interpreter(finding: Finding, python: str, deadline: float = inf) -> Standalone | None:
    """Where Triton's interpreter shows the bug too, the reproducer needs no more, and can tell when the bug is gone."""
    files, seconds = for_interpreter(finding.documents.reproducer), min(deadline - monotonic(), _INTERPRETER_SECONDS)
    kind, dtypes = finding.verdict.kind, (buffer.dtype for buffer in finding.drawn.case.buffers)
    # It gets these types wrong by itself.
    may_mislead = kind in WRONG_RESULT and any(each.startswith(("bf16", "f8")) for each in dtypes)
    if not files or seconds <= 0 or kind in (Kind.RACE, Kind.HANG) or may_mislead:
        return None
    plain = finding.documents.with_reproducer(files)
    if (trial := tried(with_script(plain), python, seconds)).shown is not Shown.BUG:
        return None
    # The interpreter may lack what the kernel uses.
    if kind not in STOCK_ERROR and _OTHER_EXCEPTION.search(trial.output):
        return None
    finding.documents = plain
    return trial


def with_script(documents: Documented) -> Documented:
    """So that every reproducer which can run starts in one way."""
    if "repro.sh" in documents.files or "repro.py" not in documents.files:
        return documents
    return replace(documents, files=documents.files | {"repro.sh": NUMPY_SCRIPT})


def tried(documents: Documented, python: str, seconds: float = _SECONDS) -> Standalone:
    """Runs it in a folder of its own, with the programs of the target's environment."""
    if "repro.sh" not in documents.files:
        return Standalone(documents)
    path = os.pathsep.join([str(Path(shutil.which(python) or python).absolute().parent), *os.get_exec_path()])
    with tempfile.TemporaryDirectory() as folder:
        write_together(Path(folder), documents.contents())
        command, limits = ["sh", "-c", "exec sh repro.sh 2>&1"], ResourceLimits(wall_seconds=seconds)
        ending = run(command, limits=limits, folder=Path(folder), environment=os.environ | {"PATH": path})
    output = ending.output.decode(errors="replace").replace(f"{folder}/", "").strip()
    has_run = not (ending.exceeded or ending.status in (2, NOT_RUN, -signal.SIGINT))
    shown = Shown.NOTHING if not has_run else Shown.BUG if ending.status else Shown.PASS
    return Standalone(documents, shown, output)


def _shows(short: Standalone, finding: Finding) -> bool:
    """Only a GPU shows a fault of compiled code, and the interpreter might show one of its own in its place."""
    if short.shown is Shown.NOTHING:
        return finding.device in COMPILED and finding.verdict.kind != Kind.REFUSED
    return short.shown is Shown.BUG and (
        finding.verdict.kind in STOCK_ERROR or not _OTHER_EXCEPTION.search(short.output)
    )


def _count_in_inputs(finding: Finding, worker: Worker) -> None:
    """Inputs that hold 1, 2, 3 and so on say where each element of a result came from."""
    own = finding.drawn.case
    firsts = accumulate((buffer.length for buffer in own.buffers), initial=1)
    case = replace(own, buffers=tuple(map(_counting, own.buffers, firsts)))
    if case != own and not own.earlier and finding.verdict.kind != Kind.HANG:
        checked = worker.check(Check(case))
        if verdict := finding.shown_in(case, checked.verdict):
            finding.drawn, finding.verdict, finding.diff = replace(finding.drawn, case=case), verdict, checked.diff


def _counting(buffer: Buffer, first: int) -> Buffer:
    if not (buffer.is_free and buffer.domain is None and 0 < buffer.length <= MOST_ELEMENTS):
        return buffer
    dtype = DTYPES[buffer.dtype]
    with np.errstate(all="ignore"):
        patterns = np.arange(first, first + buffer.length).astype(dtype.numpy).view(dtype.pattern)
    return replace(buffer, values=tuple((patterns & dtype.pattern.type((1 << dtype.bits) - 1)).tolist()))
