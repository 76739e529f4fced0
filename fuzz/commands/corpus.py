import contextlib
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from stridefuzz.commands.shared import options

if TYPE_CHECKING:
    from stridefuzz.oracles.case.file import CaseFile

_PATHS = click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="PATH...")
_NOTE = click.option("--note", metavar="TEXT", help="What is known of the bug.")
_LINK = click.option("--link", "--issue", metavar="URL", help="Its issue or pull request.")


@click.group("corpus", short_help="Keep findings as known bugs and regression tests.")
def command() -> None:
    """Keep findings as files that CI replays and campaigns count as known."""


@command.command("add")
@_PATHS
@click.option("--corpus", type=click.Path(file_okay=False, path_type=Path), default="corpus", show_default=True)
@_NOTE
@_LINK
@click.option("--fixed/--open", "is_fixed", default=None, help="Whether it must pass from now on.  [default: open]")
@options.python
def add(
    paths: tuple[Path, ...], corpus: Path, note: str | None, link: str | None, is_fixed: bool | None, python: str
) -> None:
    """Add findings, case files, or all findings in a campaign's folder.

    A case that is in the corpus already is only given what the options say.
    """
    from stridefuzz.oracles.case import file as case_file
    from stridefuzz.oracles.case.errors import BadInput
    from stridefuzz.store.corpus import entry_file, find_entries, identity, place_for, write_entry
    from stridefuzz.targets.names import TargetSpec

    present = {}
    for entry in map(entry_file, find_entries(corpus) if corpus.exists() else ()):
        with contextlib.suppress(BadInput):
            file = case_file.read(entry)
            present[identity(file)] = entry, file
    for source, new in _read_all(paths):
        path, file = present.get(identity(new), (None, new))
        status = file.status or "open" if is_fixed is None else "fixed" if is_fixed else "open"
        file = _marked(source, file, status, note, link, python)
        write_entry(place := path or place_for(file, corpus), file)
        present[identity(file)] = place, file
        click.echo(f"{place}: {'was there already, and is' if path else 'added as'} {status}")
        try:
            TargetSpec.parse(file.target, near=place)
        except BadInput:
            click.echo(
                f"note: replay finds {file.target} only from inside its project; keep the corpus there", err=True
            )


@command.command("mark")
@_PATHS
@click.option("--fixed/--open", "is_fixed", default=None, help="It must pass, or it must fail as recorded.")
@_NOTE
@_LINK
@options.python
def mark(paths: tuple[Path, ...], is_fixed: bool | None, note: str | None, link: str | None, python: str) -> None:
    """Mark entries as fixed or as open."""
    from stridefuzz.store.corpus import entry_file, write_entry

    if is_fixed is None:
        raise click.UsageError("give --fixed or --open")
    for path, file in _read_all(paths):
        marked = _marked(path, file, "fixed" if is_fixed else "open", note, link, python)
        write_entry(entry_file(path), marked)
        click.echo(f"{path}: {marked.status}")


def _read_all(paths: tuple[Path, ...]) -> list[tuple[Path, "CaseFile"]]:
    """All are read before anything is written."""
    from stridefuzz.oracles.case import file as case_file
    from stridefuzz.oracles.case.errors import BadInput
    from stridefuzz.store.corpus import entry_file, find_entries

    files = [(entry, case_file.read(entry_file(entry))) for path in paths for entry in find_entries(path)]
    if not files:
        raise BadInput(f"there are no findings or case files in {', '.join(map(str, paths))}")
    return files


def _marked(
    path: Path, file: "CaseFile", status: Literal["open", "fixed"], note: str | None, link: str | None, python: str
) -> "CaseFile":
    from msgspec.structs import replace

    from stridefuzz.triage.replay import Entry, observe_bug

    bug = file.bug or (observe_bug(Entry.read(path), python) if status == "open" else None)
    note, link = file.note if note is None else note, file.link if link is None else link
    return replace(file, status=status, bug=bug, note=note, link=link)
