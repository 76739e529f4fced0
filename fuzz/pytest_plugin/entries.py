"""The tests that the pytest plugin makes. Those of one target share a worker, and are built in batches."""

import contextlib
import warnings
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from stridefuzz.oracles.case.errors import BadInput, StridefuzzError, Untested
from stridefuzz.targets.names import TargetSpec
from stridefuzz.triage.replay import Entry, Replayer, State
from stridefuzz.worker.client import Launch, Worker
from stridefuzz.worker.slot import Slot

_REPLAYERS = pytest.StashKey[dict[tuple[TargetSpec, str], Replayer | StridefuzzError]]()


class NowPasses(UserWarning):
    """An open entry does not fail any more."""


class EntryFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        yield EntryTest.from_parent(self, name="replay")


class EntryTest(pytest.Item):
    @cached_property
    def entry(self) -> Entry:
        here = self.config.invocation_params.dir
        return Entry.read(self.path.relative_to(here) if self.path.is_relative_to(here) else self.path)

    @property
    def way(self) -> tuple[TargetSpec, str]:
        """Tests with the same one share a worker."""
        return self.entry.spec, self.entry.file.shown_on

    def runtest(self) -> None:
        replayer = self._replayer()
        if isinstance(replayer, StridefuzzError):
            raise self._skip_if_absent(replayer)
        try:
            result = replayer.replay(self.entry)
        except StridefuzzError as error:
            # A backend that cannot work lacks a compiler or a device. A user's kernel is stale or does not build.
            raise (error if self.entry.spec.file else self._skip_if_absent(error)) from None
        if result.is_failure:
            pytest.fail(result.describe(), pytrace=False)
        if result.state == State.STILL_OPEN and (bug := self.entry.file.bug):
            pytest.xfail(f"open: {bug.kind}: {bug.summary} {self.entry.file.link}".strip())
        if result.state == State.NOW_PASSES:
            warnings.warn_explicit(result.describe(), NowPasses, str(self.path), 1)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, StridefuzzError):
            return str(excinfo.value)
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.nodeid

    def _skip_if_absent(self, error: StridefuzzError) -> BaseException:
        if isinstance(error, Untested) and not self.config.getoption("stridefuzz_strict"):
            return pytest.skip.Exception(str(error), _use_item_location=True)
        return error

    def _replayer(self) -> Replayer | StridefuzzError:
        replayers, way = self.config.stash.setdefault(_REPLAYERS, {}), self.way
        if way not in replayers:
            entries = []
            for item in self.session.items:
                with contextlib.suppress(BadInput):
                    entries += [item.entry] if isinstance(item, EntryTest) and item.way == way else []
            launch = self.entry.launch(self.config.getoption("stridefuzz_python") or Launch.python)
            replayer = Replayer(Slot(Worker(launch)), entries)
            self.config.add_cleanup(replayer.close)
            try:
                replayer.worker.opened  # noqa: B018
                replayers[way] = replayer
            except StridefuzzError as error:
                replayers[way] = error
        return replayers[way]
