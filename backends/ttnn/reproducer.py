"""A script that makes a case's calls with ttnn and numpy alone."""

import textwrap
from pathlib import Path

import numpy as np

from stridefuzz.backends.ttnn import library
from stridefuzz.backends.ttnn.calls import calls
from stridefuzz.backends.ttnn.mode import SIMULATOR, Mode
from stridefuzz.oracles.case.dtypes import DTYPES, DType
from stridefuzz.oracles.case.exchange import Expectation
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.reshard import Pad, Reshard, Slice, Step

_CHECK = """
def check(name, tensor, expected):
    actual = read_back(tensor)
    if not np.array_equal(actual, expected):
        raise SystemExit(f"FAILED: the bits of {name} read back as\\n{actual}\\nbut should be\\n{expected}")
"""


def script(case: Case[Reshard], expectation: Expectation, mode: Mode) -> dict[str, str]:
    reshard, dtype = case.op, DTYPES[case.buffers[0].dtype]
    settings = library.NO_PORTS | (library.FOR_SIMULATOR if mode is Mode.SIMULATED else {})
    files, heading = {}, "Run: python repro.py"
    if mode is Mode.HOST:
        settings = settings | {"TT_METAL_MOCK_CLUSTER_DESC_PATH": library.MOCK_CLUSTER.name}
        files[library.MOCK_CLUSTER.name] = library.MOCK_CLUSTER.read_text()
        heading += ", in this folder"
    elif mode is Mode.SIMULATED:
        heading += f", with {SIMULATOR} set"
    heading += f"\nIt compares what reads back after each step, and not the memory around it.\n\n{case.describe()}"
    view = "" if dtype.name == "bf16" else f".view(np.{dtype.numpy.name})"
    lines = [] if mode is Mode.HOST else ["device = ttnn.open_device(device_id=0)"]
    bits = textwrap.fill(", ".join(map(hex, dtype.unpack(expectation.initial["src"]).tolist())), 100)
    bits = f"\n{textwrap.indent(bits, '    ')}\n" if "\n" in bits else bits
    lines.append(f"expected = np.array([{bits}], np.{dtype.pattern.name}).reshape({reshard.shape})")
    lines.append(f"src = expected.copy(){view}")
    for stage, call in zip(reshard.stages(), calls(case), strict=True):
        lines += ["", f"{stage.name} = {call}", *_in_numpy(stage.step, dtype)]
        lines.append(f'check("{stage.name}", {stage.name}, expected)')
    environment = [f'os.environ["{name}"] = "{value}"' for name, value in settings.items()]
    if mode is Mode.HOST:
        environment.append(f'os.environ.pop("{SIMULATOR}", None)')
    parts = [
        textwrap.indent(heading, "# ", lambda _: True).replace("# \n", "#\n"),
        "import os\n\n" + "\n".join(environment),
        Path(__file__).with_name("prelude.py").read_text().partition("\n\n")[2] + "\n" + _CHECK,
        "\n".join([*lines, 'print("passed")\n']),
    ]
    return {"repro.py": "\n\n".join(parts)} | files


def _in_numpy(step: Step, dtype: DType) -> list[str]:
    if isinstance(step, Pad):
        value = int(np.array(step.value, dtype.numpy).view(dtype.pattern))
        return [f"expected = np.pad(expected, {step.widths}, constant_values={value:#x})"]
    if isinstance(step, Slice):
        return [f"expected = expected{str(step).removeprefix('slice ')}"]
    return []
