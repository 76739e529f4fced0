from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

import click

from stridefuzz.commands.shared import options
from stridefuzz.report.terminal import echo

if TYPE_CHECKING:
    from stridefuzz.oracles.case.file import CaseFile

_Status = Literal["open", "fixed"]
_PATHS = click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="PATH...")
_CORPUS = click.option(
    "--corpus", type=click.Path(file_okay=False, path_type=Path), default="corpus", show_default=True
)
_NOTE = click.option("--note", metavar="TEXT", help="What is known of the bug.")
_LINK = click.option("--link", "--issue", metavar="URL", help="Its issue or pull request.")


class _Marks(NamedTuple):
    #: None leaves it to the case.
    status: _Status | None
    note: str | None
    link: str | None
    python: str
    target_file: Path | None


@click.group("corpus", short_help="Keep findings as known bugs and regression tests.")
def command() -> None:
    """Keep findings as files that CI replays and campaigns count as known."""


@command.command("add")
@_PATHS
@_CORPUS
@_NOTE
@_LINK
@click.option(
    "--fixed/--open",
    "is_fixed",
    default=None,
    help="Whether it must pass from now on.  [default: whether it passes now]",
)
@options.python
@options.target
def add(
    paths: tuple[Path, ...],
    corpus: Path,
    note: str | None,
    link: str | None,
    is_fixed: bool | None,
    python: str,
    target_file: Path | None,
) -> None:
    """Add findings, case files, or all findings in a campaign's folder.

    The cases near each bug are run, and its entry says where it shows: a failure elsewhere is then a new bug.
    A case that is in the corpus already keeps all that neither the options nor the finding say.
    """
    from stridefuzz.oracles.blame.extent import in_words
    from stridefuzz.store.corpus import identity, place_for, read_entries, updated, write_entry

    present = {identity(file): (entry, file) for entry, file in (read_entries(corpus, []) if corpus.exists() else ())}
    for source, new in _read_all(paths):
        path, file = present.get(identity(new), (None, new))
        status = file.status if is_fixed is None else "fixed" if is_fixed else "open"
        others = [
            other
            for _, other in present.values()
            if other.status == "open" and other.target == file.target and other is not file
        ]
        file = _marked(source, updated(file, new), _Marks(status, note, link, python, target_file), others)
        write_entry(place := path or place_for(file, corpus), file)
        present[identity(file)] = place, file
        echo(f"{place}: {'was there already, and is' if path else 'added as'} {file.status}")
        for bug in file.bugs if file.status == "open" else ():
            if bug.only_if:
                echo(f"  its {bug.kind} is known only if: {in_words(bug.only_if)}")


@command.command("mark")
@_PATHS
@click.option("--fixed/--open", "is_fixed", default=None, help="It must pass, or it must fail as recorded.")
@_NOTE
@_LINK
@options.python
@options.target
def mark(
    paths: tuple[Path, ...],
    is_fixed: bool | None,
    note: str | None,
    link: str | None,
    python: str,
    target_file: Path | None,
) -> None:
    """Mark entries as fixed or as open."""
    from stridefuzz.store.corpus import entry_file, write_entry

    if is_fixed is None:
        raise click.UsageError("give --fixed or --open")
    for path, file in _read_all(paths):
        marked = _marked(path, file, _Marks("fixed" if is_fixed else "open", note, link, python, target_file))
        write_entry(entry_file(path), marked)
        echo(f"{path}: {marked.status}")


def _read_all(paths: tuple[Path, ...]) -> list[tuple[Path, "CaseFile"]]:
    """All are read before anything is written."""
    from stridefuzz.oracles.case import file as case_file
    from stridefuzz.oracles.case.errors import BadInput
    from stridefuzz.store.corpus import entry_file, find_entries

    files = [(entry, case_file.read(entry_file(entry))) for path in paths for entry in find_entries(path)]
    if not files:
        raise BadInput(f"there are no findings or case files in {', '.join(map(str, paths))}")
    return files


@command.command("move")
@click.argument("old", type=click.Path(path_type=Path), metavar="OLD.py")
@click.argument("new", type=click.Path(exists=True, dir_okay=False, path_type=Path), metavar="NEW.py")
@_CORPUS
def move(old: Path, new: Path, corpus: Path) -> None:
    """Point the entries of a target file that has moved at its new place."""
    from msgspec.structs import replace

    from stridefuzz.oracles.case.errors import BadInput
    from stridefuzz.store.corpus import entry_file, write_entry
    from stridefuzz.targets.names import TargetSpec

    # The old place is as the user sees it from here, or as the entries have it.
    was, now = {TargetSpec("", str(old.resolve())).stored, f"{old}::"}, TargetSpec.parse(str(new)).stored
    moved = [(path, file) for path, file in _read_all((corpus,)) if file.target.startswith(tuple(was))]
    if not moved:
        raise BadInput(f"no entry in {corpus} is for {old}")
    for path, file in moved:
        write_entry(entry_file(path), replace(file, target=now + file.target.rpartition("::")[2]))
        echo(f"{path}: now for {new}")


def _marked(path: Path, file: "CaseFile", marks: _Marks, others: Sequence["CaseFile"] = ()) -> "CaseFile":
    from msgspec.structs import replace

    from stridefuzz.oracles.case.errors import StridefuzzError

    status = marks.status or "open"
    if status == "open":
        try:
            file, status = _tried(path, replace(file, status=None), marks, others)
        except StridefuzzError as error:
            if not file.bugs:
                raise
            echo(f"note: {path}: its bug could not be run here, and is stored as it was found: {error}", err=True)
    note, link = file.note if marks.note is None else marks.note, file.link if marks.link is None else marks.link
    return replace(file, status=status, note=note, link=link)


def _tried(path: Path, file: "CaseFile", marks: _Marks, others: Sequence["CaseFile"]) -> tuple["CaseFile", _Status]:
    """Adds the conditions that it lacks. A case that passes is fixed: as an open one it would let its bug come back."""
    from stridefuzz.oracles.case.errors import StridefuzzError
    from stridefuzz.targets.names import TargetSpec
    from stridefuzz.triage.open_entries import completed
    from stridefuzz.triage.replay import Entry, Replayer
    from stridefuzz.worker.client import Worker
    from stridefuzz.worker.slot import Slot

    def entry() -> Entry:
        return Entry(file, TargetSpec.find(file.target, file.fault, path, marks.target_file), path)

    def is_fixed() -> bool:
        if marks.status:
            return False
        with Worker((stored := entry()).launch(marks.python)) as worker:
            return not Replayer(Slot(worker), [stored]).replay(stored).is_failure

    if file.bugs and all(bug.only_if is not None for bug in file.bugs):
        return file, "fixed" if is_fixed() else "open"
    try:
        return completed(entry(), others, marks.python), "open"
    except StridefuzzError:
        if is_fixed():
            return file, "fixed"
        raise
