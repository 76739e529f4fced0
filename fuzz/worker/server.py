"""The inside of a worker: answers requests until its parent goes away."""

import fcntl
import os
import resource
import select
import signal
import traceback
from collections import deque
from importlib.metadata import version
from itertools import groupby
from multiprocessing.connection import Connection
from random import Random

from stridefuzz.backends import watchdog
from stridefuzz.backends.gpu.choice import prefer
from stridefuzz.draw.neighbours import neighbour
from stridefuzz.draw.sequence import Sequence
from stridefuzz.oracles.blame.verdict import Verdict
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.errors import BadInput, StridefuzzError, Untested, unknown
from stridefuzz.oracles.case.model import Case
from stridefuzz.targets import registry
from stridefuzz.targets.names import TargetSpec
from stridefuzz.worker import heap
from stridefuzz.worker import messages as m
from stridefuzz.worker.checker import Checker
from stridefuzz.worker.coverage import sample
from stridefuzz.worker.documents import document, record
from stridefuzz.worker.fuzzer import Fuzzer


def serve(channel: int, status: int, lifeline: int) -> None:
    """The arguments are file descriptors. The process must lead a process group of its own."""
    for descriptor in (channel, status, lifeline):
        os.set_inheritable(descriptor, False)
    _die_with_parent(lifeline)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    heap.return_huge_blocks()
    watchdog.share(status)
    connection = Connection(channel)
    server = _Server(connection, (channel, lifeline))
    while True:
        try:
            request = m.receive(connection)
        except EOFError:
            return
        try:
            reply = server.answer(request)
        except StridefuzzError as error:
            reply = m.Failed(str(error), error.exit_status)
        except Exception:
            reply = m.Failed(traceback.format_exc(), None)
        m.send(connection, reply)


def _die_with_parent(lifeline: int) -> None:
    """Has the kernel kill this process and its children once the pipe's other end closes, however that ends."""
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    if select.select([lifeline], [], [], 0)[0]:
        os._exit(1)


class _Server:
    def __init__(self, connection: Connection, descriptors: tuple[int, ...]) -> None:
        self._connection, self._descriptors = connection, descriptors

    def answer(self, request: m.Message) -> m.Message:
        watchdog.enter(watchdog.OURS)
        match request:
            case m.Open(spec, device):
                prefer(device)
                return self._open(spec)
            case m.Fuzz():
                return self._fuzzer.fuzz(request)
            case m.Redraw():
                return self._fuzzer.redraw(request)
            case m.Prepare(cases):
                self._checker.prepare(cases)
                return m.Done()
            case m.Admit(case):
                return self._checker.admit(case)
            case m.Check(case, wants_diff):
                return self._checker.explain(case) if wants_diff else self._checker.probe(case)
            case m.Recall():
                return self._recall(request)
            case m.Vary():
                return self._vary(request)
            case m.Document():
                return document(self._checker, request)
            case m.Record():
                return record(self._checker, request)
            case m.Sample(seconds):
                return m.Sampled(sample(self._checker.target.generator, seconds))
            case m.Map(case):
                return m.Mapped(self._checker.map(case))
            case m.Shrink(case, choices):
                return self._shrink(case, choices)
        raise TypeError(f"not a request: {request}")

    def _open(self, spec: TargetSpec) -> m.Opened:
        targets = registry.load(spec)
        name, target = next(iter(targets.items()))
        if spec.name:
            if spec.fault is not None and spec.fault not in target.faults:
                raise BadInput(f"{name}: {unknown('fault', spec.fault, target.faults)}")
            registry.require_installed(name, target)
        self._checker = Checker(target, spec.fault, self._descriptors)
        self._fuzzer = Fuzzer(self._checker)
        sequence = Sequence(target.generator, 0)
        return m.Opened(
            version("stridefuzz"),
            list(targets),
            target.description,
            target.timeout,
            target.build_timeout,
            target.exclusive,
            sequence.per_kernel,
            sequence.per_batch,
        )

    def _recall(self, request: m.Recall) -> m.Draws:
        generator = self._checker.target.generator
        sequence, recalled = Sequence(generator, request.seed), deque[tuple[m.Drawn, int]](maxlen=request.most)
        for start, stop in request.ranges:
            for shape in sequence.shapes(max(start, stop - request.most * max(generator.placements, 1)), stop):
                numbers = range(max(start, shape.start), min(stop, shape.start + len(shape.cases)))
                cases = zip(numbers, shape.cases[numbers.start - shape.start : numbers.stop - shape.start], strict=True)
                for _, alike in groupby(cases, lambda each: (each[1].seed, each[1].data_seed)):
                    (first, case), *others = alike
                    choices = [index for index, _ in shape.choices(first)]
                    recalled.append((m.Drawn(case, choices, generator.signature(case)), 1 + len(others)))
        return m.Draws(list(recalled))

    def _vary(self, request: m.Vary) -> m.Draws:
        generator, dice, varied = self._checker.target.generator, Random(request.seed), []
        for _ in range(request.count):
            case, choices, parent = neighbour(generator, request.parents, dice)
            varied.append((m.Drawn(case, choices, generator.signature(case)), parent))
        return m.Draws(varied)

    def _shrink(self, case: Case, choices: list[int]) -> m.Drawn:
        # Hypothesis takes longer to import than a small campaign takes to run.
        from stridefuzz.draw.shrink import OutOfTime, Rewriter, Shrinker

        generator, told = self._checker.target.generator, case

        def smallest() -> m.Drawn:
            return m.Drawn(shrinker.case, [index for index, _ in shrinker.choices], generator.signature(shrinker.case))

        def fails(candidate: Case) -> Verdict | None:
            nonlocal told
            m.send(self._connection, m.Candidate(candidate, smallest() if shrinker.case is not told else None))
            told = shrinker.case
            answer = m.receive(self._connection)
            if isinstance(answer, m.Done):
                raise OutOfTime
            return answer.verdict

        try:
            shrinker: Shrinker | Rewriter = Shrinker(generator, case, choices, fails, self._checker.target.spare_builds)
        except Untested:
            # What a user's kernel may be given is known to its draw function alone.
            if isinstance(case.op, Call):
                raise
            shrinker = Rewriter(generator, case, fails)
        shrinker.run()
        return smallest()
