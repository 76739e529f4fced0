"""The scripts that go with a design in a finding: they hold the data, have the design run, and check the results."""

import os
import shlex
from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256
from pathlib import Path

from stridefuzz.backends.aie.design import Design
from stridefuzz.backends.aie.split import L2Buffer
from stridefuzz.backends.base import Files
from stridefuzz.backends.call.c.shell import START, shell_line
from stridefuzz.backends.call.c.sources import Sources, macros
from stridefuzz.backends.reproducer.loading import Loading
from stridefuzz.backends.reproducer.modules import needed_by
from stridefuzz.backends.reproducer.python import python_script, without_red_zones
from stridefuzz.backends.reproducer.sources import Carried, is_installed
from stridefuzz.oracles.case.exchange import Expectation
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.model import Case

_HEADING = """\
The data for design.mlir. Needs numpy alone.

    python data.py         writes the arguments, as in0.npy and so on
    python data.py check   compares them after a run, as out0.npy and so on; those that are only read may be left out"""
_SCRIPT = """\
#!/bin/sh
# Runs design.mlir and checks the results. Exits 1 on the bug, 0 if a changed design passes, and 3 if it cannot tell.
#
#     sh repro.sh COMMAND...  which runs the design on an NPU, from in0.npy and so on to out0.npy and so on
#     sh repro.sh             on a simulator, where there is one
cd "$(dirname "$0")" || exit 2
rm -f out[0-9]*.npy
[ ! -f data.py ] || python3 data.py || exit 3
if [ $# -gt 0 ]; then
    "$@" || exit
{simulating}else
    echo 'This needs {needs}.'
    exit 3
fi
[ ! -f data.py ] || python3 data.py check || exit
sum=$(sha256sum <design.mlir) && [ "$sum" != '{checksum}  -' ] && exit 0
echo 'The bug does not show in this run. It takes stridefuzz replay.'
exit 3
"""
_SIMULATING = """\
elif command -v stridefuzz >/dev/null; then
    stridefuzz simulate design.mlir {} || exit
"""
_COMMAND = """\
#!/bin/sh
# Gives design.mlir to the compiler. Exits 1 while that fails, and 3 if it is not there.
{start}
chmod +x {program} 2>/dev/null
command -v {program} >/dev/null || {{ echo 'this needs' {program}; exit 3; }}
{command} <"$here/design.mlir" >/dev/null || exit 1
"""
_BODY = """\
for number, name, is_written in {checked}:
    if is_written or os.path.exists(f"out{{number}}.npy"):
        buffers[name].fill(np.load(f"out{{number}}.npy").tobytes())
"""
_WRITE = """\
if __name__ == "__main__" and sys.argv[1:] != ["check"]:
    buffers = make_buffers()
    for number, (name, dtype, size) in enumerate({arguments}):
        np.save(f"in{{number}}.npy", (buffers[name].content if name else np.zeros(size, np.uint8)).view(dtype))
    sys.exit()
"""


def data_script(design: Design, names: Sequence[str | None], case: Case, expectation: Expectation) -> Files:
    """`names` has the case's buffer for each argument of the design, or None for one that is not used."""
    arguments = []
    for argument, name in zip(design.arguments, names, strict=True):
        dtype = argument.type.dtype
        arguments.append(
            (name, str(dtype.numpy if dtype.numpy.isbuiltin == 1 else dtype.pattern), argument.type.nbytes)
        )
    checked = [
        (number, name, expectation.images[name].outputs is not None) for number, name in enumerate(names) if name
    ]
    return python_script(
        case,
        expectation,
        _HEADING,
        _BODY.format(checked=checked),
        blocks=without_red_zones(expectation, filter(None, names)),
        definitions=_WRITE.format(arguments=arguments),
        name="data.py",
    )


def running_script(text: str, design: Design | None, options: Sequence[str] | None) -> Files:
    """There is no `design` if the text breaks a rule, and no `options` for `simulate` if that cannot run it."""
    total = len(design.arguments) + len(design.scalars) if design else 0
    numbers = [number for number in range(total) if design and number not in design.scalars]
    files = [f"--{way}put={number}={way}{at}.npy" for way in ("in", "out") for at, number in enumerate(numbers)]
    script = _SCRIPT.format(
        simulating="" if options is None else _SIMULATING.format(shlex.join([*options, *files])),
        needs="a command that runs the design on an NPU" + ", or stridefuzz for its simulator" * (options is not None),
        checksum=sha256(text.encode()).hexdigest(),
    )
    return {"design.mlir": text, "repro.sh": script}


def kernel_options(kernels: Mapping[str, Sources], defines: Knobs, carried: Carried) -> list[str] | None:
    """For `simulate`, which takes one file for each function, by the function's own name, and one set of flags."""
    flags = {each.flags for each in kernels.values()}
    if len(flags) > 1 or any(each.symbol != name or len(each.given) > 1 for name, each in kernels.items()):
        return None
    words = [carried.moved(word, ".") for each in flags for word in (*each, *macros(defines))]
    files = dict.fromkeys(f"--kernel={carried.place(each.files[0])}" for each in kernels.values())
    return [*files, f"--kernel-flags={shlex.join(words)}"] if words else [*files]


def splitting_script(loading: Loading, buffers: Sequence[L2Buffer], case: Case, expectation: Expectation) -> Files:
    """For a splitter that raises."""
    calls = "".join(f"list(kernel({buffer!r}))\n" for buffer in buffers)
    definition = f'from collections import namedtuple\n\nL2Buffer = namedtuple("L2Buffer", {L2Buffer._fields})\n'
    heading = "Calls a splitter for each buffer, and exits with status 1 if it raises."
    return {
        **python_script(case, expectation, heading, loading.statements + definition + calls, blocks={}),
        **loading.files,
    }


def command_script(command: Sequence[str], named: Iterable[Path]) -> Files:
    """For a command that fails on a valid design. A compiler is whichever the PATH has, but a script comes along."""
    home, (program, *words) = Path.cwd(), command
    scripts = [file for file in named if not is_installed(file) and not _is_binary(file)]
    carried = Carried(needed_by(scripts)[0], home)
    is_carried = os.sep in program and home / program in scripts
    program = os.path.join(".", os.path.relpath(program)) if is_carried else Path(program).name  # noqa: PTH118
    script = _COMMAND.format(
        start=START.format(home=shell_line(carried, home, home)),
        program=shlex.quote(program),
        command=shell_line(carried, home, program, *words),
    )
    return {"repro.sh": script, **carried.files()}


def _is_binary(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(4) == b"\x7fELF"
