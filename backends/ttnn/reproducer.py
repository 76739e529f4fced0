"""A script that makes a case's calls with ttnn and numpy alone."""

from pathlib import Path

from stridefuzz.backends.base import Files
from stridefuzz.backends.reproducer.python import copy_of, python_script, without_red_zones
from stridefuzz.backends.ttnn import library
from stridefuzz.backends.ttnn.calls import calls
from stridefuzz.backends.ttnn.mode import SIMULATOR, Mode
from stridefuzz.oracles.case.exchange import Expectation, Image
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.reshard import Reshard

# A device compiles for each new shape.
_SECONDS = 1200
_HEADING = """\
Run: python repro.py{how}
It compares what reads back after each step, and not the memory around it. Exits 1 on the bug."""
_STEP = """\
def step(name, shape, make):
    try:
        tensor = make()
    except Exception as error:
        if name != "t1" and is_refusal(error):
            raise Refused(error)
        raise
    if tuple(tensor.shape) != shape:
        sys.exit(f"{name} has the shape {tensor.shape}, expected {shape}")
    buffers[name].fill(read_back(tensor).tobytes())
    return tensor
"""


def script(case: Case[Reshard], expectation: Expectation, mode: Mode) -> Files:
    settings = library.NO_PORTS | (library.FOR_SIMULATOR if mode is Mode.SIMULATED else {})
    lines, files = [f'os.environ["{name}"] = "{value}"' for name, value in settings.items()], {}
    if mode is Mode.HOST:
        cluster = library.MOCK_CLUSTER
        files[cluster.name] = cluster.read_text()
        lines += [
            f'os.environ["TT_METAL_MOCK_CLUSTER_DESC_PATH"] = os.path.join(sys.path[0], "{cluster.name}")',
            f'os.environ.pop("{SIMULATOR}", None)',
        ]
    lines += ["", copy_of(Path(__file__).with_name("prelude.py")), _STEP]
    if mode is not Mode.HOST:
        lines.append("device = ttnn.open_device(device_id=0)")
    dtype, stages = expectation.images["src"].dtype, case.op.stages()
    given = dtype.pattern if dtype.name == "bf16" else dtype.numpy
    lines.append(f'src = buffers["src"].content.view(np.{given.name}).reshape({case.op.shape})')
    for stage, call in zip(stages, calls(case), strict=True):
        lines.append(f'{stage.name} = step("{stage.name}", {stage.shape}, lambda: {call})')
    elements = _elements_alone(expectation, [stage.name for stage in stages])
    heading = _HEADING.format(how=f", with {SIMULATOR} set" if mode is Mode.SIMULATED else "")
    blocks = without_red_zones(elements, elements.images)
    return python_script(case, elements, heading, "\n".join(lines), blocks=blocks, seconds=_SECONDS) | files


def _elements_alone(expectation: Expectation, tensors: list[str]) -> Expectation:
    """The source, and each tensor as it reads back: in row-major order and without padding."""
    elements = Expectation({"src": expectation.initial["src"]}, {"src": expectation.images["src"]})
    for name in tensors:
        image = expectation.images[name]
        elements.initial[name] = content = image.dtype.unpack(image.expected)[image.output_offsets()].tobytes()
        elements.images[name] = Image(image.dtype, content)
    return elements
