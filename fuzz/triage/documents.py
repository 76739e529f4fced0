"""Gives a finding its reproducer and its map of memory. Past its deadline, each function raises `Stopped`."""

import contextlib
from math import ceil, inf

from msgspec.structs import replace

from stridefuzz.backends.reproducer.compiled import for_compiled_code
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.errors import BadInput, Untested
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.case.model import Case
from stridefuzz.store.finding import Finding
from stridefuzz.worker.client import PATIENCE, OwnFault, Worker
from stridefuzz.worker.messages import Check, Document, Documented, Map, Record
from stridefuzz.worker.process import Death, Stopped

COMPILED = ("cpu", "gpu")
# A buffer of more bytes is too long to read. The periods are primes, which no stride or vector length hides.
_LONG_DATA, _PERIODS = 2048, (13, 251)
# So much is not written out before data that repeats has been tried.
_HUGE_DATA = 8 << 20
# A known bug has no folder, so its reproducer lies in the run's record.
_MOST_IN_A_RECORD = 1 << 20
_LEAVE_NO_MEMORY = (Kind.CRASH, Kind.HANG, Kind.REFUSED, Kind.ACCEPTED)


def document(finding: Finding, worker: Worker, deadline: float = inf) -> None:
    """Adds the standalone reproducer and the map of memory."""
    case = finding.drawn.case
    is_huge = case.nbytes > _HUGE_DATA
    try:
        if not (is_huge and _shorten_data(finding, worker, deadline)):
            finding.documents = written(Document(case), finding.verdict.kind, worker, deadline)
    except Death as death:
        remark = f"there is no standalone reproducer, since writing it ended the worker:\n{death.ending.log}"
        finding.documents = Documented(remarks=[remark])
    if finding.verdict.kind not in _LEAVE_NO_MEMORY and not case.earlier:
        with contextlib.suppress(Death, Stopped):
            finding.memory = worker.ask(Map(case), deadline=deadline).regions
    if not is_huge and any(buffer.nbytes > _LONG_DATA for buffer in case.buffers):
        with contextlib.suppress(Death, Stopped):
            _shorten_data(finding, worker, deadline)
    if finding.entry and sum(map(len, finding.documents.carried.values())) > _MOST_IN_A_RECORD:
        remarks = [*finding.documents.remarks, f"for its reproducer, run: stridefuzz export {finding.entry.path}"]
        finding.documents = Documented(versions=finding.documents.versions, remarks=remarks)


def written(request: Document, kind: Kind, worker: Worker, deadline: float = inf) -> Documented:
    """For a case that has a bug of this kind."""
    case, recording = request.case, Documented()
    limits = _limits(case, worker) if kind == Kind.HANG else None
    documents = worker.ask(replace(request, limits=limits, sought=kind), deadline=deadline)
    # For a user's kernel, our interpreter sees more than the stock one.
    sees_more = documents.device in COMPILED or (documents.device and isinstance(case.op, Call))
    if not (sees_more and documents.files):
        return documents
    if documents.device == "cpu" and not case.earlier:
        with contextlib.suppress(Death, Stopped, BadInput, Untested):
            recording = worker.ask(Record(case, limits), deadline=deadline)
    # What does not build has a script that needs no GPU.
    if kind == Kind.REFUSED and "repro.sh" in documents.files and not recording.files:
        return documents
    return documents.with_reproducer(for_compiled_code(documents.reproducer, documents.versions, recording.reproducer))


def _limits(case: Case, worker: Worker) -> tuple[int, int]:
    """The seconds that a replay gives a build and a run."""
    run = (worker.launch.timeout or worker.opened.timeout) * (1 + (case.nbytes >> 20))
    return ceil(PATIENCE * worker.opened.build_timeout), ceil(PATIENCE * run)


def _shorten_data(finding: Finding, worker: Worker, deadline: float) -> bool:
    """Gives the reproducer data that repeats, if that shows the bug too."""
    own = finding.drawn.case
    # Each try waits a hang out, which only a file of data is worth.
    has_file = any(name.endswith(".bin") for name in finding.documents.carried)
    for period in _PERIODS[: int(has_file)] if finding.verdict.kind == Kind.HANG else _PERIODS:
        earlier = tuple(replace(each, case=each.case and replace(each.case, period=period)) for each in own.earlier)
        case = replace(own, period=period, earlier=earlier)
        if earlier:
            worker.close()
        # A reference may turn such data down.
        with contextlib.suppress(BadInput, Untested, OwnFault):
            if finding.shown_in(case, worker.check(Check(case, wants_diff=False), deadline=deadline).verdict):
                finding.documents = written(Document(case), finding.verdict.kind, worker, deadline)
                return True
    return False
