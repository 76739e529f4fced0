"""Names a line of a user's source in a report."""

import sysconfig
import traceback
from functools import lru_cache
from pathlib import Path

_LONGEST = 100
_LIBRARIES = ("<", *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")))


def users_frame(error: BaseException) -> tuple[str, int] | None:
    """The innermost file and line that `error` came through which is neither ours nor a library's."""
    frames = []
    for frame, line in traceback.walk_tb(error.__traceback__):
        file = frame.f_code.co_filename
        # Code that cloudpickle has sent to a worker has lost its file's name, but its module has not.
        if file == "<dynamic-code>":
            file = frame.f_globals.get("__file__", file)
        if frame.f_globals.get("__name__", "").partition(".")[0] != "stridefuzz" and not file.startswith(_LIBRARIES):
            frames.append((file, line))
    return frames[-1] if frames else None


@lru_cache(maxsize=1024)
def source_line(file: str, line: int) -> str:
    """As "name:line: text". The folder is left out, since a bug's key must be the same in every checkout."""
    try:
        text = " ".join(Path(file).read_text("utf-8-sig", "replace").split("\n")[line - 1].split())
    except (OSError, IndexError):
        text = ""
    return f"{Path(file).name}:{line}" + (f": {text[:_LONGEST]}" if text else "")
