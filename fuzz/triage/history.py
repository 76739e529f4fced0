"""Finds the earlier calls that a failure needs, where its case passes in a fresh process."""

from collections.abc import Callable, Sequence
from time import monotonic

from msgspec.structs import replace

from stridefuzz.oracles.blame.verdict import Verdict
from stridefuzz.oracles.case.model import Case, Earlier
from stridefuzz.worker import messages
from stridefuzz.worker.client import Worker
from stridefuzz.worker.messages import Drawn, Failure
from stridefuzz.worker.process import Stopped

#: Cases in their order, each with its number of calls.
_Calls = Sequence[tuple[Drawn, int]]

_MOST_CASES, _MOST_REPEATS, _CASES_TRIED_ALONE = 2048, 1 << 17, 3
_LONGEST_TRY, _LONGEST_SEARCH = 10.0, 20.0


class History:
    """Each try takes a new process."""

    def __init__(self, worker: Worker, is_same: Callable[[Case, Verdict | None], object], deadline: float) -> None:
        self._worker, self._is_same, self._deadline = worker, is_same, deadline

    def needed_by(self, failure: Failure, seed: int) -> Drawn | None:
        """A case that fails in the same way, with its earlier calls. At best these are the case itself."""
        # The judge's reruns and the second build have made calls too.
        repeats = min(4 * sum(stop - start for start, stop in failure.history) + 64, _MOST_REPEATS)
        if alone := self._failing([(failure.drawn, repeats)]):
            return _joined(alone)
        recalled = self._worker.ask(messages.Recall(seed, failure.history, _MOST_CASES), deadline=self._deadline).cases
        if not recalled or not (calls := self._failing([*recalled, (failure.drawn, 1)])):
            return None
        until = monotonic() + min(_LONGEST_SEARCH, (self._deadline - monotonic()) / 2)
        for drawn, _ in calls[-2 : -2 - _CASES_TRIED_ALONE : -1]:
            if monotonic() < until and (alone := self._failing([(drawn, repeats)])):
                return _joined(alone)
        return _joined(self._fewest(calls, until))

    def _fewest(self, calls: _Calls, until: float) -> _Calls:
        """Leaves out halves of the calls before the last, then quarters, and so on."""
        size, start = len(calls) // 2, 0
        while size and monotonic() < until:
            if fewer := self._failing([*calls[:start], *calls[min(start + size, len(calls) - 1) :]]):
                calls, size = fewer, min(size, len(fewer) // 2)
            else:
                start += size
            if start >= len(calls) - 1:
                size, start = size // 2, 0
        return calls

    def _failing(self, calls: _Calls) -> _Calls:
        """The calls up to the one that fails, or none."""
        case, stop = _joined(calls).case, monotonic() + _LONGEST_TRY
        self._worker.close()
        try:
            request = messages.Check(case, wants_diff=False)
            checked = self._worker.check(request, patience=1, deadline=min(stop, self._deadline))
        except Stopped:
            if stop > self._deadline or self._worker.launch.interrupted.is_set():
                raise
            return []
        return _first(calls, checked.calls + 1) if self._is_same(case, checked.verdict) else []


def _first(calls: _Calls, count: int) -> _Calls:
    kept = []
    for drawn, times in calls:
        if count > 0:
            kept.append((drawn, min(times, count)))
        count -= times
    return kept


def _joined(calls: _Calls) -> Drawn:
    *others, (last, times) = calls
    earlier = [Earlier(its_times, drawn.case) for drawn, its_times in others]
    if times > 1:
        earlier.append(Earlier(times - 1))
    return replace(last, case=replace(last.case, earlier=tuple(earlier)))
