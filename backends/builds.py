"""Keeps what a backend has built, and finds the kernels that make a batch fail."""

import errno
import os
from collections import OrderedDict
from collections.abc import Hashable, Iterator, Sequence

from stridefuzz.backends.base import Backend, Retry
from stridefuzz.oracles.case.errors import Untested
from stridefuzz.oracles.case.exchange import Incident, Refusal
from stridefuzz.oracles.case.model import Case

# Halving would build the good kernels again at each level.
_PARTS = 4
_DISK_ERRORS = [os.strerror(number) for number in (errno.ENOSPC, errno.EDQUOT)]


class Builds:
    MISSING = object()

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        #: By kernel, the most recently used last.
        self._built: OrderedDict[Hashable, object] = OrderedDict()

    def of(self, case: Case) -> object:
        return self._built.get(self._backend.kernel_of(case), self.MISSING)

    def add(self, cases: Sequence[Case]) -> None:
        wanted = {self._backend.kernel_of(case): case for case in reversed(cases)}
        if new := [(kernel, case) for kernel, case in reversed(wanted.items()) if kernel not in self._built]:
            self._build(new)
        for kernel in wanted:
            self._built.move_to_end(kernel)
        while len(self._built) > len(wanted) + self._backend.kept_builds:
            self._built.popitem(last=False)

    def _build(self, batch: list[tuple[Hashable, Case]]) -> None:
        again: dict[Retry, list[tuple[Hashable, Case]]] = {retry: [] for retry in Retry}
        for (kernel, case), built in zip(batch, self._backend.build([case for _, case in batch]), strict=True):
            if isinstance(built, Retry):
                again[built].append((kernel, case))
            else:
                _require_disk(built)
                self._built[kernel] = built
        for part in filter(None, _regrouped(again)):
            if len(part) == len(batch):
                raise RuntimeError("the backend asks for the same batch to be built again")
            self._build(part)


def _regrouped(again: dict[Retry, list]) -> Iterator[list]:
    yield from ([each] for each in again[Retry.ALONE])
    yield again[Retry.TOGETHER]
    unsorted = again[Retry.IN_PARTS]
    parts = len(unsorted) if len(unsorted) <= 2 * _PARTS else _PARTS
    yield from (unsorted[start::parts] for start in range(parts))


def _require_disk(built: object) -> None:
    """A compiler that cannot write its output has no bug."""
    said = built.message if isinstance(built, Refusal) else built.text if isinstance(built, Incident) else ""
    for error in _DISK_ERRORS:
        if error in said:
            raise Untested(f"a build failed for want of disk ({error}); free some, or set STRIDEFUZZ_CACHE")
