import sys
from pathlib import Path

import click

from stridefuzz.commands.shared import options


@click.command("replay")
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path), metavar="[PATH]...")
@options.as_json
@options.python
@options.timeout
@options.fault
@options.target
@options.jobs
@click.option(
    "--git-bisect",
    is_flag=True,
    help="For `git bisect run`: exit 1 if the bug shows, 0 if not, and 125 if the target does not build.",
)
def command(
    paths: tuple[Path, ...],
    as_json: bool,
    python: str,
    timeout: float | None,
    fault: str | None,
    target_file: Path | None,
    jobs: int | None,
    git_bisect: bool,
) -> None:
    """Run findings, case files or a corpus again.

    The default PATH is corpus/. An open entry of a corpus must still fail in the same way; all else must pass.
    """
    from stridefuzz.campaign.site import default_jobs
    from stridefuzz.commands.shared.replaying import Replaying
    from stridefuzz.oracles.case.errors import BadInput, Untested
    from stridefuzz.store.corpus import find_entries
    from stridefuzz.triage.replay import Entry

    replaying, entries = Replaying(python, timeout, as_json), []
    for path in paths or [Path("corpus")]:
        found = list(find_entries(path))
        if not found:
            replaying.error(
                Untested(f"{path} holds no cases, so nothing was tested; `stridefuzz corpus add` puts findings there")
            )
        for entry in found:
            try:
                entries.append(Entry.read(entry, fault, target_file))
            except BadInput as error:
                replaying.error(error)
    status = replaying.run(entries, jobs or default_jobs())
    sys.exit(replaying.status_for_git_bisect() if git_bisect else status)
