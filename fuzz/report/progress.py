"""Progress while a campaign runs, on the standard error: live on a terminal, plain lines in a log."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from stridefuzz.campaign.tally import Tally
from stridefuzz.report.summary import headline, progress_line
from stridefuzz.report.terminal import say as say
from stridefuzz.store.finding import Finding

# Lines in a log grow further apart, from the first of these to the second, in seconds.
_FIRST_LINE, _RAREST_LINE = 1.0, 60.0


def announce(finding: Finding) -> None:
    say(f"found {headline(finding, finding.spec.name)}")


@contextmanager
def showing_progress(tally: Tally) -> Iterator[None]:
    told = len(tally.notices)

    def line() -> str:
        nonlocal told
        fresh, told = tally.notices[told:], len(tally.notices)
        for notice in fresh:
            say(f"note: {tally.spec.name}: {notice}")
        return progress_line(tally, tally.spec.name)

    with _live(line) if sys.stderr.isatty() else _logged(line):
        yield


@contextmanager
def _live(line: Callable[[], str]) -> Iterator[None]:
    from rich.console import Console
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.text import Text

    spinner = Spinner("dots")

    def render() -> Spinner:
        spinner.update(text=Text(line()))
        return spinner

    with Live(console=Console(stderr=True), get_renderable=render, refresh_per_second=8, transient=True):
        yield


@contextmanager
def _logged(line: Callable[[], str]) -> Iterator[None]:
    finished = threading.Event()

    def log() -> None:
        interval = _FIRST_LINE
        while not finished.wait(interval):
            say(line())
            interval = min(interval * 2, _RAREST_LINE)

    logger = threading.Thread(target=log)
    logger.start()
    try:
        yield
    finally:
        finished.set()
        logger.join()
