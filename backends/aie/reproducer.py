"""The script that goes with a design in a finding: it holds the data, and checks a run's results."""

from collections.abc import Sequence

from stridefuzz.backends.aie.design import Design
from stridefuzz.backends.base import Files
from stridefuzz.backends.reproducer.python import python_script, without_red_zones
from stridefuzz.oracles.case.exchange import Expectation
from stridefuzz.oracles.case.model import Case

_HEADING = """\
The data for design.mlir. Needs numpy alone.

    python data.py         writes the arguments, as in0.npy and so on
    python data.py check   compares them after a run, as out0.npy and so on; those that are only read may be left out

Between the two, run the design on an NPU, or:

    stridefuzz simulate design.mlir {options}"""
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
    options = [f"--input {number}=in{number}.npy" for number in range(len(names))]
    options += [f"--output {number}=out{number}.npy" for number, *_ in checked]
    return python_script(
        case,
        expectation,
        _HEADING.format(options=" ".join(options)),
        _BODY.format(checked=checked),
        blocks=without_red_zones(expectation, filter(None, names)),
        definitions=_WRITE.format(arguments=arguments),
        name="data.py",
    )
