"""Joins the folders of several runs, such as the shards of one campaign."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from stridefuzz.campaign.results import Results, read_results
from stridefuzz.store.runs import Run, read_runs


def merge(folders: Sequence[Path], out: Path) -> Results:
    """Copies each run, and one finding for each bug, into `out`. Its own runs stay, and so do the sources."""
    present = {run.record.id: run for run in read_runs(out, [])}
    results, runs = read_results([out, *folders] if present else folders)
    for finding in results.findings:
        assert finding.path
        if finding.path.parent.resolve() != out.resolve():
            finding.path = None
            finding.save(out)
    for run in runs:
        there = present.get(run.record.id)
        if there is None or there.record.is_merged:
            record = replace(run.record, is_merged=True)
            (Run(there.folder, record) if there else Run.create(out, record)).save()
    return results
