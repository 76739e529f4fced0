"""These need a card or the vendor's simulator, which CI has not."""

import pytest
from checkout import ROOT

from stridefuzz.backends.ttnn.mode import Mode

pytestmark = pytest.mark.skipif(Mode.current() is Mode.HOST, reason="there is no card and no TT_METAL_SIMULATOR")

# ttnn as it is, but for a deliberate mishap after each tensor that it makes on a device.
SABOTAGED = """
import dataclasses, os
from stridefuzz.backends.ttnn import backend
from stridefuzz.backends.ttnn.device import device
from stridefuzz.targets.builtin import ttnn

make = backend._DeviceRun._make

def make_and_more(run, stage, call):
    tensor = make(run, stage, call)
    nodes, address = device().banks[stage.step.to.space], tensor.buffer_address()
    {mishap}
    return tensor

backend._DeviceRun._make = make_and_more
target = dataclasses.replace(ttnn.TARGET)
"""
CASE = """{{"format": 1, "target": "sabotaged.py::target", "case": {{
  "op": {{"family": "reshard", "shape": [2, 16], "start": {{"space": "{space}"}}}},
  "buffers": [{{"name": "src", "dtype": "u32", "length": 32, "role": "input"}},
              {{"name": "dst", "dtype": "u32", "length": 32, "role": "output"}}]}}}}"""


@pytest.mark.parametrize(
    ("space", "mishap", "words"),
    [
        ("l1", "device().write(nodes[1:2], address + 64, bytes(4))", "4 bytes written in the guard after t1 in core"),
        ("dram", "device().write(nodes[5:6], address - 4, bytes(4))", "the guard before t1 in DRAM bank 5"),
        ("l1", "os._exit(1)", "crash: "),
    ],
)
def test_a_deliberate_mishap_is_caught(cli, ttnn_python, tmp_path, space, mishap, words):
    (tmp_path / "sabotaged.py").write_text(SABOTAGED.format(mishap=mishap))
    (tmp_path / "case.json").write_text(CASE.format(space=space))
    done = cli("replay", "case.json", "--python", ttnn_python)
    assert done.returncode == 1
    assert words in done.output


def test_the_device_corpus_replays(cli, ttnn_python):
    done = cli("replay", ROOT / "corpus/ttnn/device", "--python", ttnn_python)
    assert done.returncode == 0, done.output
