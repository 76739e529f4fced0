"""What `replay` and `repro` print."""

import contextlib
import shlex
import threading
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from time import monotonic

import click
from msgspec.structs import replace

from stridefuzz.oracles.case import file as case_file
from stridefuzz.oracles.case.errors import StridefuzzError
from stridefuzz.report.summary import exit_status
from stridefuzz.report.terminal import echo
from stridefuzz.store.describing import labelled
from stridefuzz.targets.names import TargetSpec
from stridefuzz.triage.replay import Entry, Replayed, Replayer
from stridefuzz.worker.client import Launch, Worker
from stridefuzz.worker.slot import Slot

#: What `git bisect run` takes for a commit that cannot be tested.
SKIP = 125
# Fewer entries than this do not repay the start of another worker.
_LEAST_FOR_A_WORKER = 64
# More paths than this are no command to paste.
_MOST_SUGGESTED = 12


class Replaying:
    def __init__(self, python: str, timeout: float | None, as_json: bool) -> None:
        self._python, self._timeout, self._as_json = python, timeout, as_json
        self._started = monotonic()
        self._errors: list[StridefuzzError] = []
        self._results: list[Replayed] = []
        self._interrupted = threading.Event()

    def error(self, error: StridefuzzError) -> None:
        self._errors.append(error)
        echo(f"error: {error}", err=True)

    def run(self, entries: Sequence[Entry], jobs: int = 1) -> int:
        """Replays and reports, and returns the exit status."""
        by_target: dict[tuple[TargetSpec, str], list[Entry]] = {}
        for entry in entries:
            by_target.setdefault((entry.spec, entry.file.shown_on), []).append(entry)
        for (spec, device), its_entries in by_target.items():
            self._run_target(Launch(spec, self._python, self._timeout, self._interrupted, device), its_entries, jobs)
        order = {id(entry): position for position, entry in enumerate(entries)}
        self._results.sort(key=lambda result: order[id(result.entry)])
        if len(entries) > 1:
            echo(self._closing(entries), err=self._as_json)
        if self._as_json:
            click.echo(case_file.encode(self._json()), nl=False)
        return exit_status(self._errors, failed=any(result.is_failure for result in self._results))

    def status_for_git_bisect(self) -> int:
        """Bad if a case shows its bug, whether its entry is open or fixed."""
        shown = [result.shows_its_bug for result in self._results]
        return 1 if any(shown) else SKIP if None in shown or self._errors else 0

    def _closing(self, entries: Sequence[Entry]) -> str:
        states = Counter(result.state.name.lower().replace("_", " ") for result in self._results)
        counts = [f"{number} {state}" for state, number in states.items()]
        ran = {id(result.entry) for result in self._results}
        untested = [entry for entry in entries if id(entry) not in ran]
        if not untested:
            return ", ".join(counts)
        targets = ", ".join(f"{n} of {name}" for name, n in Counter(entry.spec.name for entry in untested).items())
        text = ", ".join([*counts, f"{len(untested)} not tested ({targets})"])
        others = _paths_without(untested, [result.entry for result in self._results])
        if 0 < len(others) <= _MOST_SUGGESTED:
            text += f"\nto leave those out, give replay the others: {shlex.join(map(str, others))}"
        return text

    def _run_target(self, launch: Launch, entries: list[Entry], jobs: int) -> None:
        with contextlib.closing(Replayer(Slot(Worker(launch)), entries)) as first:
            try:
                is_exclusive = first.worker.opened.exclusive
            except StridefuzzError as error:
                self.error(_naming(entries[0], error, others=len(entries) - 1))
                return
            jobs = 1 if is_exclusive else max(min(jobs, len(entries) // _LEAST_FOR_A_WORKER), 1)
            own, *others = (entries[len(entries) * n // jobs : len(entries) * (n + 1) // jobs] for n in range(jobs))
            with ThreadPoolExecutor(jobs) as pool:
                try:
                    helpers = [
                        pool.submit(self._run_part, Replayer(Slot(Worker(launch)), entries), part) for part in others
                    ]
                    self._run_part(first, own)
                    for helper in helpers:
                        helper.result()
                except BaseException:
                    self._interrupted.set()
                    raise

    def _run_part(self, replayer: Replayer, entries: list[Entry]) -> None:
        with contextlib.closing(replayer):
            for entry in entries:
                try:
                    result = replayer.replay(entry)
                except StridefuzzError as error:
                    self.error(_naming(entry, error))
                else:
                    self._results.append(result)
                    echo(result.describe(), err=self._as_json)

    def _json(self) -> dict[str, object]:
        return {
            "cases": len(self._results),
            "seconds": round(monotonic() - self._started, 3),
            "findings": [
                {
                    "target": result.entry.spec.name,
                    "kind": verdict.kind,
                    "seed": case_file.to_seed(replace(result.entry.file, fault=result.entry.spec.fault)),
                    "path": result.entry.path and str(result.entry.path),
                    "summary": labelled(result.entry.spec, verdict.summary),
                }
                for result in self._results
                if result.is_failure and (verdict := result.verdict)
            ],
            "results": [
                {"path": result.entry.path and str(result.entry.path), "state": result.state.name.lower()}
                for result in self._results
            ],
            "errors": [str(error) for error in self._errors],
        }


def _paths_without(unwanted: list[Entry], wanted: list[Entry]) -> list[Path]:
    """Those of `wanted`, each by its folder if that holds none of `unwanted`."""
    mixed = {folder for entry in unwanted if entry.path for folder in entry.path.parents}
    paths = (entry.path for entry in wanted if entry.path)
    return list(dict.fromkeys(path if path.parent in mixed else path.parent for path in paths))


def _naming(entry: Entry, error: StridefuzzError, others: int = 0) -> StridefuzzError:
    if entry.path:
        error.args = (f"{entry.path}{f' and {others} more' if others else ''}: {error}",)
    return error
