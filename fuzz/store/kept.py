"""The cases that took a kernel to something new, kept for the searches of a later run."""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path

from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.file import FORMAT, CaseFile, from_seed, read_text, to_seed
from stridefuzz.oracles.case.model import Case
from stridefuzz.store.files import write_atomically, writing_to


def path_of(folder: Path, target: str) -> Path:
    """One file for each target, with a seed on each line. So files can be joined, and any line replayed."""
    name = re.sub(r"\W+", "-", target.rpartition("/")[2], flags=re.ASCII)[-100:]
    return folder / f"{name}-{hashlib.sha256(target.encode(errors='replace')).hexdigest()[:8]}.txt"


def read_kept(folder: Path, target: str) -> list[Case]:
    path, cases = path_of(folder, target), []
    for number, line in enumerate(read_text(path).splitlines() if path.exists() else (), 1):
        try:
            cases += [from_seed(line).case] if line.strip() else []
        except BadInput as error:
            raise BadInput(f"{path}:{number}: {error}") from None
    return cases


def write_kept(folder: Path, target: str, cases: Iterable[Case]) -> None:
    text = "".join(f"{to_seed(CaseFile(format=FORMAT, target=target, case=case))}\n" for case in cases)
    with writing_to(path := path_of(folder, target)):
        write_atomically(path, text.encode())
