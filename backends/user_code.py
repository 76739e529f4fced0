"""Turns an exception in a user's own Python into a message that shows their line."""

import linecache
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from stridefuzz.backends.source_lines import users_frame
from stridefuzz.oracles.case.errors import BadInput, Untested


def users_error(what: str, error: BaseException) -> BadInput:
    """The error that says `what` went wrong, with the innermost line of the user's that `error` came through."""
    cause = str(error) if isinstance(error, BadInput) else "".join(traceback.format_exception_only(error)).strip()
    frame = users_frame(error)
    line = f"\n  {frame[0]}:{frame[1]}: {linecache.getline(*frame).strip()}" if frame else ""
    return BadInput(f"{what}: {cause}{line}")


@contextmanager
def blame_user(what: str) -> Iterator[None]:
    try:
        yield
    except Untested:
        raise
    except (Exception, SystemExit) as error:
        raise users_error(what, error) from None
