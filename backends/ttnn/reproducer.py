"""A script that makes a case's calls with ttnn and numpy alone."""

import ast
import re
from pathlib import Path

from stridefuzz.backends.base import Files
from stridefuzz.backends.reproducer import short
from stridefuzz.backends.reproducer.python import copy_of, python_script, without_red_zones
from stridefuzz.backends.ttnn import library
from stridefuzz.backends.ttnn.calls import calls
from stridefuzz.backends.ttnn.mode import SIMULATOR, Mode
from stridefuzz.oracles.case.exchange import Expectation, Image, Kind
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.reshard import Reshard

# A device compiles for each new shape.
_SECONDS = 1200
_PRELUDE = Path(__file__).with_name("prelude.py")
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
    lines, files = _settings(mode)
    lines += ["", copy_of(_PRELUDE), _STEP]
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


def short_script(case: Case[Reshard], expectation: Expectation, mode: Mode, kind: Kind) -> Files:
    stages = case.op.stages()
    elements = _elements_alone(expectation, [stage.name for stage in stages])
    if not short.is_enough(case, elements, kind):
        return {}
    (settings, files), src = _settings(mode), elements.images["src"]
    bits, given = src.dtype.pattern, src.dtype.pattern if src.dtype.name == "bf16" else src.dtype.numpy

    def listed(image: Image) -> str:
        return short.listed(image, image.dtype.unpack(image.expected), as_bits=image.dtype.is_float)

    lines = ["device = ttnn.open_device(device_id=0)"] * (mode is not Mode.HOST)
    array = f"np.array({listed(src)}, np.{bits if src.dtype.is_float else given})" + f".view(np.{given})" * (
        src.dtype.name == "f32"
    )
    lines.append(f"src = {array}.reshape({case.op.shape})")
    lines += [f"{stage.name} = {call}" for stage, call in zip(stages, calls(case), strict=True)]
    if kind in short.WRONG_RESULT:
        last, image = stages[-1], elements.images[stages[-1].name]
        expected = (
            "src.ravel()"
            if image.expected == src.expected
            else f"np.array({listed(image)}, np.{bits if src.dtype.is_float else given})"
        )
        lines.append(f"assert tuple({last.name}.shape) == {last.shape}, {last.name}.shape")
        lines.append(f"np.testing.assert_array_equal(read_back({last.name}).ravel(), {expected}.view(np.{bits}))")
    body = "\n".join(lines)
    head = "\n".join(["import os", "import sys", "", *settings])
    return short.python_files(f"{head}\n\n{_needed_of_prelude(body)}\n\n\n{body}\n", "ttnn") | files


def _settings(mode: Mode) -> tuple[list[str], dict[str, str]]:
    """The statements that must come before ttnn is imported, and the files that they name."""
    settings = library.NO_PORTS | (library.FOR_SIMULATOR if mode is Mode.SIMULATED else {})
    lines = [f'os.environ["{name}"] = "{value}"' for name, value in settings.items()]
    if mode is not Mode.HOST:
        return lines, {}
    cluster = library.MOCK_CLUSTER
    lines += [
        f'os.environ["TT_METAL_MOCK_CLUSTER_DESC_PATH"] = os.path.join(sys.path[0], "{cluster.name}")',
        f'os.environ.pop("{SIMULATOR}", None)',
    ]
    return lines, {cluster.name: cluster.read_text()}


def _needed_of_prelude(body: str) -> str:
    """Its imports, and the definitions that `body` leads to."""
    source, kept = _PRELUDE.read_text(), list[str]()
    for node in reversed(ast.parse(source).body[1:]):
        text = ast.get_source_segment(source, node) or ""
        names = (
            [node.name]
            if isinstance(node, ast.FunctionDef | ast.ClassDef)
            else re.findall(r"\w+", text.partition("=")[0])
        )
        if isinstance(node, ast.Import | ast.ImportFrom) or any(
            re.search(rf"\b{name}\b", "\n".join([body, *kept])) for name in names
        ):
            kept.insert(0, f"\n\n{text}" if isinstance(node, ast.FunctionDef | ast.ClassDef) else text)
    return "\n".join(kept)


def _elements_alone(expectation: Expectation, tensors: list[str]) -> Expectation:
    """The source, and each tensor as it reads back: in row-major order and without padding."""
    elements = Expectation({"src": expectation.initial["src"]}, {"src": expectation.images["src"]})
    for name in tensors:
        image = expectation.images[name]
        elements.initial[name] = content = image.dtype.unpack(image.expected)[image.output_offsets()].tobytes()
        elements.images[name] = Image(image.dtype, content)
    return elements
