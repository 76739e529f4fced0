"""The commands of a `repro.sh`, with no path of this machine in them."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from stridefuzz.backends.reproducer.sources import Carried

#: In a command, these two stand for the script's own folder and for its temporary one.
HERE, OUT = Path("/<here>"), Path("/<out>")
START = """\
here=$(cd "$(dirname "$0")" && pwd) && out=$(mktemp -d) || exit 2
trap 'rm -rf "$out"' EXIT
export REPRO_FOLDER="$here"
cd {home} || exit 2"""
_VARIABLES = {str(HERE): '"$here"', str(OUT): '"$out"'}
_FOLDER = f"({'|'.join(map(re.escape, _VARIABLES))})"
# As in commands.naming_flags.
_NAMING = "-soname=/."


def shell_line(carried: Carried, home: Path, *words: str | Path) -> str:
    """Only the two folders become variables. `home` is where the command runs."""
    first, *others = map(str, words)
    # A compiler is whichever the PATH has of that name.
    if first.startswith("/") and os.path.isfile(first) and os.access(first, os.X_OK):  # noqa: PTH113
        first = Path(first).name
    return " ".join(
        "".join(_VARIABLES.get(part) or shlex.quote(part) for part in re.split(_FOLDER, _moved(carried, word)) if part)
        or "''"
        for word in (first, *_responses_read(others, home))
    )


def _moved(carried: Carried, word: str) -> str:
    kept = _NAMING if word.startswith(_NAMING) else ""
    return kept + carried.moved(word.removeprefix(kept), str(HERE))


def _responses_read(words: Sequence[str], home: Path, within: tuple[str, ...] = ()) -> Iterator[str]:
    """A response file may hold paths too."""
    for word in words:
        if word.startswith("@") and word not in within and (home / word[1:]).is_file():
            text = os.fsdecode((home / word[1:]).read_bytes())
            yield from _responses_read(shlex.split(text), home, (*within, word))
        else:
            yield word
