"""One `stridefuzz run`: a campaign for each target in turn, sharing the time."""

import signal
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from time import monotonic

from stridefuzz import registry
from stridefuzz.campaign.lanes import Bounds, Campaign
from stridefuzz.campaign.tally import Tally
from stridefuzz.display import say, showing_progress
from stridefuzz.finding import Finding, writing_to
from stridefuzz.names import TargetSpec
from stridefuzz.oracles.case.errors import unknown
from stridefuzz.summary import headline
from stridefuzz.worker.client import Launch, expand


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
    for spec in specs:
        # A typing error should not wait for its turn. Another interpreter may have other backends.
        if not spec.file and spec.name not in registry.BUILT_IN and python == Launch.python:
            registry.load_backend(spec.name)
    launches = [each for spec in specs for each in expand(replace(launch, spec=spec))]
    return list({each.spec: each for each in launches}.values())


def run_campaigns(launches: Sequence[Launch], bounds: Bounds, out: Path) -> list[Tally]:
    # Better now than with the first finding, hours later.
    with writing_to(out):
        out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out).close()
    say(f"fuzzing {', '.join(launch.spec.name for launch in launches)} from --seed {bounds.seed}")
    tallies = []
    with _stopping_on_signals(launches[0].interrupted):
        for position, launch in enumerate(launches):
            if launch.interrupted.is_set():
                break
            share = (bounds.deadline - monotonic()) / (len(launches) - position)
            campaign = Campaign(launch, replace(bounds, deadline=monotonic() + share), out, _announce)
            with showing_progress(campaign.tally):
                tallies.append(campaign.run())
    return tallies


def _announce(finding: Finding) -> None:
    say(f"found {headline(finding)}")


@contextmanager
def _stopping_on_signals(interrupted: threading.Event) -> Iterator[None]:
    numbers = (signal.SIGINT, signal.SIGTERM)
    previous = [signal.signal(number, lambda *_: interrupted.set()) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, previous, strict=True):
            signal.signal(number, handler)
