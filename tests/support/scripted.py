"""A stand-in for workers, whose cases are lengths and whose verdicts come from a function of the test's."""

from types import SimpleNamespace

from stridefuzz.oracles.blame.verdict import Bug, Verdict
from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.copy import Copy
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.case.file import FORMAT, CaseFile, Condition, Recorded
from stridefuzz.oracles.case.layout import Layout, View
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.judge.symptom import Symptom
from stridefuzz.targets.names import TargetSpec
from stridefuzz.worker import messages
from stridefuzz.worker.client import PATIENCE, Launch
from stridefuzz.worker.slot import Slot

SPEC = TargetSpec("c")


def case(n):
    buffers = (Buffer("src", "u8", n, "input"), Buffer("dst", "u8", n, "output"))
    return Case(Copy(View("src", Layout(n, 1)), View("dst", Layout(n, 1))), buffers)


def length(case):
    return case.buffers[0].length


def lengths(low, high):
    """The conditions of a bug that shows at these."""
    return (Condition("src.size", low, high),)


def bug(key, kind=Kind.MISMATCH, text=None, is_precise=False, **symptom):
    return Bug(key, (Symptom(kind, text or key, **symptom),), is_precise)


def entry_file(n, *bugs, only_if=(), status="open", **more):
    first, *also = [Recorded(each.kind, each.summary, each.key, only_if=only_if) for each in bugs] or [None]
    return CaseFile(format=FORMAT, target="c", status=status, bug=first, also=tuple(also), case=case(n), **more)


class Workers(Slot):
    """`bugs` gives those of a length. It may look at `calls`, which are the lengths that the process has run."""

    def __init__(self, bugs, signature=lambda n: ()):
        self.bugs, self._signature, self.calls = bugs, signature, []
        super().__init__(_Worker(self))

    def second_worker(self):
        return _Worker(self)

    def drawn(self, n):
        return messages.Drawn(case(n), [n], frozenset(self._signature(n)))

    def verdict(self, n):
        return Verdict.of(bugs) if (bugs := self.bugs(n)) else None


class _Worker:
    launch = Launch(SPEC)
    opened = SimpleNamespace(build_timeout=120, exclusive=False, timeout=1.0, cases_per_batch=1, cases_per_kernel=1)

    def __init__(self, workers):
        self._workers, self._calls = workers, []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._calls = []

    def check(self, request, patience=PATIENCE, **_):
        self._workers.calls, self._workers.patience = self._calls, patience
        verdict = self._workers.verdict(length(request.case))
        self._calls.append(length(request.case))
        return messages.Checked(verdict)

    def ask(self, request, **_):
        match request:
            case messages.Admit(stored):
                return self._workers.drawn(length(stored))
            case messages.Shrink(start):
                self._shrinking = self._shrink(length(start))
                return next(self._shrinking)
            case messages.Checked() | messages.Done():
                return self._shrinking.send(getattr(request, "verdict", None))
            case messages.Document():
                return messages.Documented(versions={"stand-in": "1"})
            case messages.Map():
                return messages.Mapped()
        return messages.Draws([])

    def _shrink(self, start):
        """Like the real one, it drops parts of a case before it tries other parts."""
        parts = self._workers.drawn(start).signature
        for n in sorted(range(1, start), key=lambda n: not self._workers.drawn(n).signature <= parts):
            if (yield messages.Candidate(case(n), None)):
                yield self._workers.drawn(n)
        yield self._workers.drawn(start)
