"""Takes up a run where its record ends."""

from collections.abc import Sequence
from math import inf
from pathlib import Path

from stridefuzz.campaign.cases import Cases
from stridefuzz.campaign.tally import Tally
from stridefuzz.oracles.case.errors import BadInput, StridefuzzError
from stridefuzz.store.corpus import open_entries
from stridefuzz.store.record import Record, Settings
from stridefuzz.store.runs import Run, read_findings, read_runs
from stridefuzz.targets.names import TargetSpec
from stridefuzz.worker.client import OwnFault
from stridefuzz.worker.sources import digest

# What a run spends outside its campaigns.
_STARTING_SECONDS = 2.0


def run_to_resume(out: Path, targets: Sequence[str], seed: int | None, shard: tuple[int, int] | None) -> Run | None:
    """The latest in `out` that has the targets, seed and shard, where they are given. None if there is no run yet."""
    errors: list[StridefuzzError] = []
    runs = [run for run in read_runs(out, errors) if not (run.record.is_merged or _never_began(run.record))]
    if errors:
        raise errors[0]
    if not runs:
        return None
    names = {TargetSpec.parse(target).stored for target in targets}
    for run in reversed(runs):
        record = run.record
        # A file with no kernel's name stands for all of its kernels.
        is_on_them = all({each.target, each.target.rpartition("::")[0] + "::"} & names for each in record.targets)
        if (
            (is_on_them or not names)
            and seed in (None, record.settings.seed)
            and shard in (None, record.settings.shard)
        ):
            return run
    raise BadInput(f"no run in {out} has these targets, --seed and --shard; leave out --resume to start one")


def _never_began(record: Record) -> bool:
    """As after a typing error."""
    return all(target.errors and not target.cells for target in record.targets)


def resumed_targets(run: Run) -> tuple[str, ...]:
    return tuple(TargetSpec.find(target.target, None, run.folder).typed for target in run.record.targets)


def resumed_settings(run: Run, asked: Settings) -> Settings:
    """What is not given again stays as it was. With no new bound, the run gets the rest of its time."""
    old = run.record.settings
    for option, was, now in (("--fault", old.fault, asked.fault or old.fault), ("--python", old.python, asked.python)):
        if was != now:
            raise BadInput(f"the run in {run.folder} had {f'{option} {was}' if was else f'no {option}'}; keep to that")
    if old.shard != (1, 1) and asked.cases not in (None, old.cases):
        raise BadInput("--cases decides where shards begin, so it cannot change on --resume")
    spent = sum(target.seconds for target in run.record.targets)
    return Settings(
        seed=old.seed,
        seconds=spent + asked.seconds if asked.seconds else old.seconds if asked.cases in (None, old.cases) else None,
        cases=asked.cases or old.cases,
        shard=old.shard,
        fault=old.fault,
        timeout=asked.timeout or old.timeout,
        corpus=asked.corpus or old.corpus,
        keep=asked.keep or old.keep,
        python=old.python,
    )


def why_not_resumable(run: Run, settings: Settings) -> str:
    """Empty if what the run has done still counts, and there is more to do or to report."""
    targets = run.record.targets
    for path, was in (pair for target in targets for pair in target.sources.items()):
        if digest(path) != was:
            return f"{path} has changed since"
    entries = open_entries(Path(settings.corpus), []) if settings.corpus else []
    for entry in (known.entry for target in targets for known in target.known):
        if all(each.file.case != entry.file.case for each in entries):
            return f"{entry.path}, which explained some of its failures, is no longer an open entry"
    seconds = (settings.seconds or inf) - sum(target.seconds for target in targets)
    has_time = seconds > _STARTING_SECONDS or settings.seconds != run.record.settings.seconds
    starts = [start for target in targets for start, _ in (target.left if target.left is not None else [(0, 1)])]
    has_cases = any(start < (settings.cases or inf) for start in starts)
    has_failed = any(group.counts for target in targets for group in target.groups)
    return "" if (has_time and has_cases) or has_failed else "it has ended"


def restore(run: Run, tallies: Sequence[Tally], errors: list[StridefuzzError]) -> None:
    """Fills empty tallies. The findings come from their folders, which may be the newer."""
    records = {target.target: target for target in run.record.targets}
    if set(records) != {tally.spec.stored for tally in tallies}:
        raise BadInput(f"the run in {run.folder} was on {', '.join(records)}; leave out --resume to start another")
    findings = [finding for finding in read_findings(run.out, errors) if finding.run == run.record.id]
    for tally in tallies:
        record = records[tally.spec.stored]
        own = [finding for finding in findings if finding.target == record.target]
        for finding in own:
            assert finding.path
            finding.spec, finding.smallest = tally.spec, record.shrinking.get(finding.path.name)
        tally.add_findings(own)
        tally.add_record(record)
        # The other errors come again if their cause is still there.
        tally.errors = [error for error in tally.errors if isinstance(error, OwnFault)]
        if record.left is not None:
            tally.todo = Cases(range(*part) for part in record.left)
