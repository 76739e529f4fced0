"""Turns an exception in a user's own Python into a message that shows their line."""

import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import stridefuzz.backends
import stridefuzz.oracles
from stridefuzz.oracles.case.errors import BadInput, Untested

_NOT_THEIRS = (
    "<",
    *(f"{Path(package).parent}/" for package in (__file__, stridefuzz.oracles.__file__, stridefuzz.backends.__file__)),
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
)


def users_error(what: str, error: BaseException) -> BadInput:
    """The error that says `what` went wrong, with the innermost line of the user's that `error` came through."""
    cause = str(error) if isinstance(error, BadInput) else "".join(traceback.format_exception_only(error)).strip()
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(_NOT_THEIRS)
    ]
    line = f"\n  {frames[-1].filename}:{frames[-1].lineno}: {frames[-1].line}" if frames else ""
    return BadInput(f"{what}: {cause}{line}")


@contextmanager
def blame_user(what: str) -> Iterator[None]:
    try:
        yield
    except Untested:
        raise
    except (Exception, SystemExit) as error:
        raise users_error(what, error) from None
