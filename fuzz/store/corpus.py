"""The corpus: one reviewable file for each case, which is either open or fixed."""

import contextlib
import hashlib
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec.structs import replace

from stridefuzz.oracles.case import file as case_file
from stridefuzz.oracles.case.errors import BadInput, StridefuzzError
from stridefuzz.oracles.case.file import FORMAT, CaseFile
from stridefuzz.store.files import file_name, is_former_name, write_atomically, writing_to
from stridefuzz.store.finding import OpenEntry
from stridefuzz.store.folder import CASE, CHOICES, DETAILS, ORIGINAL, VERSIONS
from stridefuzz.targets.names import TargetSpec

_NAME_WORDS = 6


def find_entries(path: Path) -> Iterator[Path]:
    """The case files and finding folders at or under `path`."""
    try:
        children = None if not path.is_dir() or _is_finding(path) else sorted(path.iterdir())
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    if children is None:
        yield path
    for child in children or ():
        if child.name.startswith(".") or is_former_name(child):
            continue
        if child.is_dir() or child.suffix.lower() == ".json":
            yield from find_entries(child)


def _is_finding(folder: Path) -> bool:
    """An entry of a corpus may be called case.json too, and must not hide those beside it."""
    return (folder / CASE).exists() and any((folder / name).exists() for name in (DETAILS, ORIGINAL, CHOICES, VERSIONS))


def entry_file(path: Path) -> Path:
    if not path.is_dir():
        return path
    if not (path / CASE).exists():
        example = next((f", such as {inner}" for inner in find_entries(path)), "")
        raise BadInput(f"{path} is not one finding's folder or one case file; name one{example}")
    return path / CASE


def read_entries(corpus: Path, errors: list[StridefuzzError]) -> Iterator[tuple[Path, CaseFile]]:
    """One that is damaged goes into `errors`."""
    for path in find_entries(corpus):
        try:
            yield (file := entry_file(path)), case_file.read(file)
        except BadInput as error:
            errors.append(error)


def open_entries(corpus: Path, errors: list[StridefuzzError]) -> list[OpenEntry]:
    return [OpenEntry(str(path), file) for path, file in read_entries(corpus, errors) if file.status == "open"]


def updated(entry: CaseFile, finding: CaseFile) -> CaseFile:
    """An entry with the bugs that a finding of its case has. Those that it had already keep their conditions."""
    old = {(bug.key, bug.summary): bug for bug in entry.bugs}
    bugs = [old.get((bug.key, bug.summary), bug) for bug in finding.bugs]
    return replace(entry, device=finding.device or entry.device, bug=bugs[0], also=tuple(bugs[1:])) if bugs else entry


def is_for(entry: OpenEntry, spec: TargetSpec) -> bool:
    """By the target's stored name, or else by where that leads from the entry."""
    file = entry.file
    if file.fault != spec.fault or file.target.rpartition("::")[2].lower() != spec.name.lower():
        return False
    with contextlib.suppress(BadInput):
        return TargetSpec.find(file.target, file.fault, Path(entry.path)) == spec
    return file.target == spec.stored


def identity(file: CaseFile) -> str:
    """The same for two files that run one case in one way, however they are laid out or annotated."""
    return hashlib.sha256(msgspec.json.encode((file.target, file.fault, file.case), order="sorted")).hexdigest()


def place_for(file: CaseFile, corpus: Path) -> Path:
    """Named after the bug and the case, so that two branches never add different files under one name."""
    about = f"{file.fault or ''} {file.bug.key if file.bug else 'case'}"
    words = list(dict.fromkeys(re.findall(r"[a-z0-9]+", about.lower())))[:_NAME_WORDS]
    return corpus / file_name(file.target.rpartition("::")[2]) / f"{'-'.join(words)[:60]}-{identity(file)[:8]}.json"


def write_entry(path: Path, file: CaseFile) -> None:
    with writing_to(path.parent):
        write_atomically(path, case_file.encode(replace(file, format=FORMAT)))
