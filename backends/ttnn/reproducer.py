"""A script that makes a case's calls with ttnn and numpy alone."""

import ast
import re
from math import prod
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
_HAS_DEVICE = f'{{ [ "${SIMULATOR}" ] || [ -d /dev/tenstorrent ]; }}'
# ttnn ends the process in many ways.
_RUN = "python3 repro.py || exit $(($? == 3 ? 3 : 1))"
_PRELUDE = Path(__file__).with_name("prelude.py")
_HEADING = """\
Run: python repro.py{how}
It compares what reads back after each step, and not the memory around it. Exits 1 on the bug."""
_UNSEEN = """\
print("What reads back is right, but this bug lies in the memory round it. It takes stridefuzz replay.")
raise SystemExit(3)
"""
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
    then = "unseen.py" if expectation.sought in (Kind.OVERRUN, Kind.CLOBBER) else ""
    files |= {then: _UNSEEN} if then else {}
    return python_script(case, elements, heading, "\n".join(lines), blocks=blocks, seconds=_SECONDS, then=then) | files


def short_script(case: Case[Reshard], expectation: Expectation, mode: Mode, kind: Kind) -> Files:
    """Of a long result it checks the shape alone."""
    stages = case.op.stages()
    images = _elements_alone(expectation, [stages[-1].name]).images
    src, last, name = images["src"], images[stages[-1].name], stages[-1].name
    if case.buffers[0].length > short.MOST_ELEMENTS or kind not in (*short.WRONG_RESULT, *short.STOCK_ERROR):
        return {}
    lines = ["device = ttnn.open_device(device_id=0)"] * (mode is not Mode.HOST)
    lines.append(f"src = {_array(src)}.reshape({case.op.shape})")
    lines += [f"{stage.name} = {call}" for stage, call in zip(stages, calls(case), strict=True)]
    if kind in short.WRONG_RESULT:
        lines.append(f"assert tuple({name}.shape) == {stages[-1].shape}, {name}.shape")
        got = f"read_back({name})" if src.dtype.name == "bf16" else f"{name}.cpu().to_numpy()"
        if prod(stages[-1].shape) <= short.MOST_ELEMENTS:
            expected = "src.ravel()" if last.expected == src.expected else _array(last)
            lines.append(f"np.testing.assert_array_equal({got}.ravel(), {expected})")
    (settings, files), body = _settings(mode), "\n".join(lines)
    head = "\n".join(["import os", "import sys", "", *settings])
    return short.python_files(f"{head}\n\n{_needed_of_prelude(body)}\n\n\n{body}\n", "ttnn") | files


def _array(image: Image) -> str:
    """numpy has no bfloat16, so that goes as its bits."""
    dtype, as_bits = image.dtype, image.dtype.name == "bf16"
    elements = short.listed(image, dtype.unpack(image.expected), as_bits=as_bits)
    return f"np.array({elements}, np.{dtype.pattern if as_bits else dtype.numpy})"


def _settings(mode: Mode) -> tuple[list[str], dict[str, str]]:
    """The statements that must come before ttnn is imported, and the files that go with them."""
    settings = library.NO_PORTS | (library.FOR_SIMULATOR if mode is Mode.SIMULATED else {})
    lines = [f'os.environ["{name}"] = "{value}"' for name, value in settings.items()]
    if mode is not Mode.HOST:
        return lines, {"repro.sh": short.shell_script(_RUN, "a card or ttsim", _HAS_DEVICE)}
    cluster = library.MOCK_CLUSTER
    lines += [
        f'os.environ["TT_METAL_MOCK_CLUSTER_DESC_PATH"] = os.path.join(sys.path[0], "{cluster.name}")',
        f'os.environ.pop("{SIMULATOR}", None)',
    ]
    return lines, {cluster.name: cluster.read_text()}


def _needed_of_prelude(body: str) -> str:
    """The imports and definitions that `body` leads to."""
    source, kept = _PRELUDE.read_text(), list[str]()
    for node in reversed(ast.parse(source).body[1:]):
        text = ast.get_source_segment(source, node) or ""
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            names, text = [node.name], f"\n\n{text}"
        else:
            names = re.findall(r"\w+", text.partition("=")[0]) if isinstance(node, ast.Assign) else text.split()[-1:]
        if re.search(rf"\b({'|'.join(names)})\b", "\n".join([body, *kept])):
            kept.insert(0, text)
    return "\n".join(kept)


def _elements_alone(expectation: Expectation, tensors: list[str]) -> Expectation:
    """The source, and each tensor as it reads back: in row-major order and without padding."""
    elements = Expectation({"src": expectation.initial["src"]}, {"src": expectation.images["src"]})
    for name in tensors:
        image = expectation.images[name]
        elements.initial[name] = content = image.dtype.unpack(image.expected)[image.output_offsets()].tobytes()
        elements.images[name] = Image(image.dtype, content)
    return elements
