"""One `stridefuzz run`: a campaign for each target in turn, sharing the time."""

import secrets
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from itertools import accumulate
from math import inf
from pathlib import Path
from time import monotonic, thread_time
from typing import Protocol

from stridefuzz.campaign.lanes import Bounds, Campaign
from stridefuzz.campaign.results import Results
from stridefuzz.campaign.resume import restore
from stridefuzz.campaign.site import Site
from stridefuzz.campaign.tally import Tally
from stridefuzz.oracles.case.errors import BadInput, StridefuzzError, Untested, unknown
from stridefuzz.oracles.case.model import Case
from stridefuzz.store.corpus import is_for, open_entries
from stridefuzz.store.files import FOLDER_FORMAT, require_writable
from stridefuzz.store.finding import Finding
from stridefuzz.store.kept import read_kept, write_kept
from stridefuzz.store.record import Record, Settings
from stridefuzz.store.runs import Run
from stridefuzz.targets import registry
from stridefuzz.targets.names import TargetSpec
from stridefuzz.worker.client import Launch, expand

# The record is written this often, in seconds, unless that would take more than this share of the time.
_RECORD_EVERY, _SHARE_OF_RECORDING = 1.0, 0.02
# Seconds that a target may take from the later ones, to get as far as its first cases.
_LONGEST_WARM_UP = 10.0
# Trial draws take at most this many seconds, and this share of a target's time.
_SAMPLING, _SHARE_OF_SAMPLING = 0.25, 0.125
# Inputs, for one target.
_MOST_KEPT = 4096


def choose_targets(names: Sequence[str], fault: str | None, python: str, timeout: float | None) -> list[Launch]:
    """The launches for what the user typed. With no names: the embedded backends that have `fault`."""
    if not names:
        built_in = {name: registry.load_backend(name) for name in registry.BUILT_IN}
        embedded = {name: target for name, target in built_in.items() if not target.extra}
        names = [name for name, target in embedded.items() if fault is None or fault in target.faults]
        if not names:
            raise unknown("fault", fault or "", (name for target in embedded.values() for name in target.faults))
    specs = [TargetSpec.parse(name, fault) for name in names]
    launch = Launch(specs[0], python, timeout)
    for name, spec in zip(names, specs, strict=True):
        # A typing error should not wait for its turn. Another interpreter may have other backends.
        if not spec.file and spec.name not in registry.BUILT_IN and python == Launch.python:
            registry.check_backend_name(name)
    launches = [each for spec in specs for each in expand(replace(launch, spec=spec))]
    return list({each.spec: each for each in launches}.values())


class Display(Protocol):
    """How a run tells of itself while it goes on."""

    def say(self, text: str) -> None: ...

    def announce(self, finding: Finding) -> None: ...

    def showing_progress(self, tally: Tally) -> AbstractContextManager[None]: ...


class Session:
    def __init__(
        self, launches: Sequence[Launch], settings: Settings, out: Path, resumed: Run | None, display: Display
    ) -> None:
        self._display = display
        self._launches, self._settings, self._interrupted = launches, settings, launches[0].interrupted
        #: The signal that ended it early, if any.
        self.signal: int | None = None
        self._errors: list[StridefuzzError] = []
        self._entries = open_entries(Path(settings.corpus), self._errors) if settings.corpus else []
        if folder := Path(settings.keep) if settings.keep else None:
            require_writable(folder, folder)
        self._kept = {launch.spec: read_kept(folder, launch.spec.stored) for launch in launches} if folder else {}
        self._run = resumed or Run.create(out, _new_record(settings))
        self._tallies = [Tally(launch.spec, self._run.record.id) for launch in launches]
        if resumed:
            restore(resumed, self._tallies, self._errors)

    def run(self, site: Site, jobs: int, started: float) -> Results:
        """`started` is when the command began, on the `monotonic` clock."""
        settings, record, tallies = self._settings, self._run.record, self._tallies
        is_resumed, record.settings, record.has_ended = bool(record.targets), settings, False
        earlier_cases = sum(tally.cases for tally in tallies)
        deadline = started + (settings.seconds or inf) - sum(tally.seconds for tally in tallies)
        bounds = Bounds(settings.seed, jobs, deadline, settings.cases or sys.maxsize, settings.shard)
        with self._run.held(), self._stopping_on_signals():
            self._save()
            names = ", ".join(tally.spec.name for tally in tallies)
            self._display.say(f"{'resuming' if is_resumed else 'fuzzing'} {names} from --seed {settings.seed}")
            if record.release != (release := version("stridefuzz")):
                self._display.say(
                    f"note: stridefuzz {record.release} began this run; {release} draws the cases that are left"
                )
            with self._recording():
                # After a resume, the targets that have had the least time come first and catch up.
                turns = sorted(zip(self._launches, tallies, strict=True), key=lambda turn: turn[1].seconds)
                for position, (launch, tally) in enumerate(turns):
                    share = _share(deadline - monotonic(), [tally.seconds for _, tally in turns[position:]])
                    warm_up = min(deadline - monotonic() - share, _LONGEST_WARM_UP) if share < inf else 0.0
                    self._fuzz(launch, replace(bounds, deadline=monotonic() + share, warm_up=warm_up), tally, site)
        results = Results([record], tallies, self._errors)
        if results.cases == earlier_cases and not (results.findings or results.all_errors() or self.signal):
            # This is not in the record, since it takes nothing from the run as a whole.
            results.errors.append(Untested("no case was left to run" if is_resumed else "this shard has no cases"))
        return results

    def _fuzz(self, launch: Launch, bounds: Bounds, tally: Tally, site: Site) -> None:
        if not self._interrupted.is_set():
            entries = [entry for entry in self._entries if is_for(entry, launch.spec)]
            sampling = min((bounds.deadline - monotonic()) * _SHARE_OF_SAMPLING, _SAMPLING)
            bounds = replace(bounds, kept=self._kept.get(launch.spec), sampling=sampling)
            with self._display.showing_progress(tally):
                Campaign(launch, bounds, self._run.out, self._display.announce, tally, site, entries).run()
            self._keep(tally, bounds.kept or [])
        elif not tally.cases and self.signal != signal.SIGINT:
            tally.note(Untested("the run was stopped before its turn"))

    def _keep(self, tally: Tally, earlier: list[Case]) -> None:
        """A search starts from the earlier cases of its variant, and so keeps those that still reach something."""
        if self._settings.keep and tally.kept:
            others = [case for case in earlier if getattr(case.op, "defines", None) not in tally.kept]
            cases = [case for kept in tally.kept.values() for case in kept.cases] + others
            try:
                write_kept(Path(self._settings.keep), tally.spec.stored, cases[:_MOST_KEPT])
            except BadInput as error:
                self._errors.append(error)

    def _save(self) -> None:
        self._run.record.targets = [tally.record() for tally in self._tallies]
        self._run.save()

    def _try_to_save(self) -> None:
        try:
            self._save()
        except BadInput as error:
            # Nothing that is found from here on could be kept.
            self._interrupted.set()
            if str(error) not in map(str, self._errors):
                self._errors.append(error)

    @contextmanager
    def _recording(self) -> Iterator[None]:
        finished = threading.Event()

        def keep_recording() -> None:
            cost = 0.0
            while not finished.wait(max(_RECORD_EVERY, cost / _SHARE_OF_RECORDING)):
                before = thread_time()
                self._try_to_save()
                cost = thread_time() - before

        recorder = threading.Thread(target=keep_recording)
        recorder.start()
        try:
            yield
        finally:
            finished.set()
            recorder.join()
        self._run.record.has_ended = True
        self._try_to_save()

    @contextmanager
    def _stopping_on_signals(self) -> Iterator[None]:
        def stop(number: int, _: object) -> None:
            self.signal = number
            self._interrupted.set()

        numbers = (signal.SIGINT, signal.SIGTERM)
        previous = [signal.signal(number, stop) for number in numbers]
        try:
            yield
        finally:
            for number, handler in zip(numbers, previous, strict=True):
                signal.signal(number, handler)


def _new_record(settings: Settings) -> Record:
    now = datetime.now(UTC).isoformat(timespec="milliseconds")
    release = version("stridefuzz")
    return Record(format=FOLDER_FORMAT, id=secrets.token_hex(8), release=release, started=now, settings=settings)


def _share(seconds: float, spent: list[float]) -> float:
    """The part of `seconds` for the first target, if all are to end up with equal time. `spent` is in order."""
    return min((seconds + total) / count for count, total in enumerate(accumulate(spent), 1)) - spent[0]
