"""Runs a user's own Python: an exception becomes a message that shows their line."""

import ctypes
import linecache
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from stridefuzz.backends.source_lines import users_frame
from stridefuzz.oracles.case.errors import BadInput, Untested

# FE_DFL_ENV of <fenv.h>.
_DEFAULT_FLOAT_MODE = ctypes.c_void_p(-1)
_libm = ctypes.CDLL("libm.so.6")


def reset_float_mode() -> None:
    """A library that was linked with -ffast-math flushes subnormals once it is loaded, in the reference too."""
    _libm.fesetenv(_DEFAULT_FLOAT_MODE)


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
    finally:
        reset_float_mode()
