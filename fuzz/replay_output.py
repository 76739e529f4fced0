"""What `replay` and `repro` print."""

from collections import Counter
from collections.abc import Sequence
from time import monotonic

import click
from msgspec.structs import replace

from stridefuzz.finding import explain, labelled
from stridefuzz.names import TargetSpec
from stridefuzz.oracles.case import file as case_file
from stridefuzz.oracles.case.errors import StridefuzzError
from stridefuzz.replay import Entry, Replayed, State, replay
from stridefuzz.summary import exit_status
from stridefuzz.worker.client import Launch, Worker


class Replaying:
    def __init__(self, python: str, timeout: float | None, as_json: bool) -> None:
        self._python, self._timeout, self._as_json = python, timeout, as_json
        self._started = monotonic()
        self._errors: list[StridefuzzError] = []
        self._results: list[Replayed] = []

    def error(self, error: StridefuzzError) -> None:
        self._errors.append(error)
        click.echo(f"error: {error}", err=True)

    def run(self, entries: Sequence[Entry]) -> int:
        """Replays and reports, and returns the exit status."""
        by_target: dict[TargetSpec, list[Entry]] = {}
        for entry in entries:
            by_target.setdefault(entry.spec, []).append(entry)
        for spec, its_entries in by_target.items():
            with Worker(Launch(spec, self._python, self._timeout)) as worker:
                for result in replay(its_entries, worker):
                    if isinstance(result, Replayed):
                        self._show(result)
                    else:
                        self.error(result)
        states = Counter(result.state for result in self._results)
        if len(entries) > 1 and states:
            counts = (f"{number} {state.name.lower().replace('_', ' ')}" for state, number in states.items())
            click.echo(", ".join(counts), err=self._as_json)
        if self._as_json:
            click.echo(case_file.encode(self._json()), nl=False)
        return exit_status(self._errors, failed=any(result.is_failure for result in self._results))

    def _show(self, result: Replayed) -> None:
        self._results.append(result)
        entry, checked = result.entry, result.checked
        text = f"{entry.path or 'the seed'}: {result.state}"
        if checked.refusal:
            text += f" (refused, as it may be: {checked.refusal.strip().splitlines()[0]})"
        if result.state == State.CHANGED and entry.file.bug:
            text += f"\nit was: {entry.file.bug.kind}: {entry.file.bug.summary}"
        if checked.verdict and result.is_failure:
            text += f"\n\n{explain(entry.spec, entry.file.case, checked.verdict, checked.diff)}\n"
        click.echo(text, err=self._as_json)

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
                if result.is_failure and (verdict := result.checked.verdict)
            ],
            "results": [
                {"path": result.entry.path and str(result.entry.path), "state": result.state.name.lower()}
                for result in self._results
            ],
            "errors": [str(error) for error in self._errors],
        }
