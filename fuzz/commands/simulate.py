import gc
import shlex
import sys
from pathlib import Path
from time import monotonic

import click

from stridefuzz.commands.shared import options
from stridefuzz.report.terminal import echo

_OBJECTS_PER_COLLECTION = 200_000


class _Argument(click.ParamType):
    name = "N=FILE.npy"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> tuple[int, Path]:
        number, _, path = value.partition("=")
        if not (number.isascii() and number.isdigit() and len(number) < 9 and path):
            self.fail(f"{value!r} is not an argument's number and a file, such as 0=in.npy", param, ctx)
        return int(number), Path(path).expanduser()


@click.command("simulate", short_help="Check and run an AI Engine design, without an NPU.")
@click.argument("path", metavar="DESIGN.mlir", type=click.Path(path_type=Path))
@click.option(
    "--input",
    "inputs",
    type=_Argument(),
    multiple=True,
    metavar="N=FILE.npy",
    help="Argument N; N=NUMBER for a scalar.",
)
@click.option("--output", "outputs", type=_Argument(), multiple=True, metavar="N=FILE.npy", help="Save argument N.")
@click.option("--device", metavar="NAME", help="The aie.device to run.  [default: all]")
@click.option("--sequence", metavar="NAME", help="The sequence to run.  [default: each that no other runs]")
@click.option(
    "--kernel",
    "kernels",
    type=click.Path(path_type=Path),
    multiple=True,
    metavar="FILE",
    help="C or C++ that defines external functions of the design.",
)
@click.option("--kernel-flags", "flags", default="", metavar="FLAGS", help="For the compiler, such as '-DSIZE=64'.")
@click.option("--stub", is_flag=True, help="Stand in for the external functions that have no source.")
@click.option(
    "--seed",
    type=options.Number(0, (1 << 63) - 1),
    default=0,
    help="Draws the other arguments, and the order in which agents step.  [default: 0]",
)
@click.option(
    "--era",
    type=click.Choice([2025, 2026]),
    help="Whose lowering applies, where mlir-aie has changed.  [default: that of the design's spelling]",
)
@options.as_json
def command(
    path: Path,
    inputs: tuple[tuple[int, Path], ...],
    outputs: tuple[tuple[int, Path], ...],
    device: str | None,
    sequence: str | None,
    kernels: tuple[Path, ...],
    flags: str,
    stub: bool,
    seed: int,
    era: int | None,
    as_json: bool,
) -> None:
    """Check an AI Engine design against the hardware's rules, and run its host sequence.

    Reports accesses beyond a buffer, reads of bytes that nothing wrote, short transfers, deadlocks and missing waits.
    """
    started = monotonic()
    # xDSL makes a great many objects as it loads and parses, nearly all of which stay.
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    from stridefuzz.commands.shared.simulation import Choices, simulate_file
    from stridefuzz.oracles.case.file import encode

    try:
        choices = Choices(device, sequence, kernels, shlex.split(flags), stub)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--kernel-flags") from None
    report = simulate_file(path, inputs, outputs, seed, era, choices)  # type: ignore[arg-type]
    echo(report.text(), err=as_json)
    if as_json:
        click.echo(encode(report.as_json(monotonic() - started)), nl=False)
    # Spares the exit a last walk over all of them.
    gc.freeze()
    sys.exit(1 if report.problems else 0)
