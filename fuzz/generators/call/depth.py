"""How many cases a campaign spends on one set of arguments.

A new set costs a draw, a plan and two runs of the reference, and new data for it far less. The cost of that is
reckoned and never timed, so that every worker comes to the same cases.
"""

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from statistics import fmean
from types import FrameType
from typing import Any

from stridefuzz.backends.source_lines import is_users_frame
from stridefuzz.draw.generator import Depth
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.errors import StridefuzzError
from stridefuzz.oracles.case.model import Case

# In microseconds: a case with new data, each of its bytes, and each line that a reference in Python runs.
_CASE, _BYTE, _LINE = 2.0, 0.001, 0.3
# What the data of one shape may cost. With a native reference, all of it costs half of what is reckoned.
_WITH_PYTHON, _NATIVE = 600, 12_000
# With fewer cases than this, they are better spent on placements, which cost no run of the reference.
_FEWEST = 4
# A shape has at most so many times the runner's placements, since workers may each get a part of it.
_DEEPER = 16
_TRACED_SAMPLES, _MOST_LINES, _MOST_TRACED_BYTES = 6, 2000, 1 << 16


class _Enough(BaseException):
    pass


def depth_of(
    samples: Sequence[Case[Call]],
    placements: int,
    reference: Callable[[Case[Call]], object],
    *,
    repeats: bool,
    is_native: bool,
) -> Depth:
    """`repeats` says whether the runner has a loop of its own, and `is_native` whether the reference does."""
    most = (placements := max(placements, 1)) * (_DEEPER if repeats else 1)
    free = [case for case in samples if any(buffer.is_free for buffer in case.buffers)]
    if not free:
        return Depth(placements, has_new_data=False)
    if any(contract.links for case in samples for contract in case.op.contracts):
        # No native loop can place a table of pointers.
        most = min(most, _FEWEST)
    nbytes = fmean(case.nbytes for case in samples)
    lines = _lines(free, reference) if most > 1 and not is_native else 0
    affordable = int((_NATIVE if is_native else _WITH_PYTHON) / (_CASE + _BYTE * nbytes + _LINE * lines))
    if affordable >= _FEWEST:
        return Depth(min(1 << affordable.bit_length() - 1, most), has_new_data=True)
    return Depth(min(placements, _FEWEST) if _BYTE * nbytes > _LINE * lines else placements, has_new_data=False)


def _lines(samples: Sequence[Case[Call]], reference: Callable[[Case[Call]], object]) -> float:
    """Of the user's own code, in one run."""
    count = 0

    def on_line(frame: FrameType, event: str, _: object) -> Any:
        nonlocal count
        if (count := count + 1) > _MOST_LINES * _TRACED_SAMPLES:
            raise _Enough
        return on_line

    tracer = sys.gettrace()
    with suppress(_Enough):
        for case in [case for case in samples if case.nbytes <= _MOST_TRACED_BYTES][:_TRACED_SAMPLES]:
            with suppress(StridefuzzError):
                # The first run may fill caches, which another worker has filled already.
                reference(case)
                sys.settrace(lambda frame, *_: on_line if is_users_frame(frame) else None)
                try:
                    reference(case)
                finally:
                    sys.settrace(tracer)
    return count / _TRACED_SAMPLES
