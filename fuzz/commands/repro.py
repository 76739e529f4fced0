import sys

import click

from stridefuzz.commands.shared import options


@click.command("repro")
@click.argument("target")
@click.argument("seed")
@options.as_json
@options.python
@options.timeout
def command(target: str, seed: str, as_json: bool, python: str, timeout: float | None) -> None:
    """Run the case in a finding's SEED on TARGET."""
    from stridefuzz.commands.shared.replaying import Replaying
    from stridefuzz.oracles.case.file import from_seed
    from stridefuzz.targets.names import TargetSpec
    from stridefuzz.triage.replay import Entry

    file = from_seed(seed)
    spec = TargetSpec.parse(target, file.fault)
    if not spec.name:
        spec = TargetSpec(file.target.rpartition("::")[2], spec.file, spec.fault)
    sys.exit(Replaying(python, timeout, as_json).run([Entry(file, spec)]))
