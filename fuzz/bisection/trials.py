"""Runs a stored case on releases, and says what came of it."""

import contextlib
import re

from stridefuzz.bisection.releases import NotInstallable, Packages, Releases
from stridefuzz.bisection.search import Edge
from stridefuzz.oracles.case import file as case_file
from stridefuzz.oracles.case.errors import BadInput, StridefuzzError
from stridefuzz.report.terminal import say
from stridefuzz.store.folder import VERSIONS, folder_of
from stridefuzz.targets import registry
from stridefuzz.triage.replay import Entry, Replayed
from stridefuzz.worker.client import Worker
from stridefuzz.worker.messages import Admit, Check


def packages_of(entry: Entry) -> Packages:
    extra = "" if entry.spec.file else registry.load_backend(entry.spec.name).extra
    if extra and (packages := Packages.of_extra(extra)):
        return packages
    raise BadInput(f"{entry.spec.name} is not a backend that comes from pip; name what to bisect with --package")


def mentioned_releases(entry: Entry) -> list[str]:
    """Version numbers in the finding's folder or the entry's note, which probably include a bad release."""
    assert entry.path
    text = entry.file.note
    with contextlib.suppress(BadInput):
        text += case_file.read_text(folder_of(entry.path) / VERSIONS)
    return re.findall(r"\d+(?:\.\d+)+", text)


class Trials:
    def __init__(self, entry: Entry, releases: Releases, name: str, timeout: float | None) -> None:
        self._entry, self._releases, self._name, self._timeout = entry, releases, name, timeout
        self.tried: dict[str, str] = {}

    def probe(self, release: str) -> bool | None:
        entry, is_bad = self._entry, None
        try:
            with (
                self._releases.interpreter(release) as python,
                Worker(entry.launch(python, self._timeout)) as worker,
            ):
                result = Replayed.of(
                    entry, drawn := worker.ask(Admit(entry.file.case)), worker.check(Check(drawn.case))
                )
            is_bad, verdict = result.shows_its_bug, result.checked.verdict
            why = f"{verdict.kind}: {verdict.summary}" if verdict else "refused" * bool(result.checked.refusal)
        except (NotInstallable, StridefuzzError) as error:
            why = " ".join(str(error).split())[-300:]
        self.tried[release] = {True: "bad", False: "good", None: "untested"}[is_bad]
        say(f"{self._name} {release}: {self.tried[release]}{f' ({why})' if why else ''}")
        return is_bad


def conclusion(name: str, older: Edge, newer: Edge) -> str:
    first_bad = f"{name} {older.bad}" + (f" ({older.good} is good)" if older.good else " (no older one is good)")
    first_fixed = f"{name} {newer.good} ({newer.bad} is bad)" if newer.good else f"none ({newer.bad} is still bad)"
    first_bad, first_fixed = (
        text + (f", or one that could not be tested: {', '.join(edge.untested)}" if edge.untested else "")
        for text, edge in ((first_bad, older), (first_fixed, newer))
    )
    return f"first bad release: {first_bad}\nfirst fixed release: {first_fixed}"
