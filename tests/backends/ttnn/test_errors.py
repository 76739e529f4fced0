"""What the backend makes of errors and of unexpected layouts, with a stand-in for ttnn."""

import runpy
import sys
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest
from checkout import ROOT

from stridefuzz.backends.ttnn import backend
from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.chips import CHIPS
from stridefuzz.oracles.case.exchange import Grounds, Setup
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.reshard import Move, Reshard, Storage

BUFFERS = (Buffer("src", "u8", 16, "input"), Buffer("dst", "u8", 16, "output"))
SETUP = Setup({"src": bytes(range(16))} | dict.fromkeys(("t1", "t2", "dst"), bytes(16)))
CHECK = RuntimeError("TT_FATAL @ /project/pad.cpp:7: rank <= 4\ninfo:\nToo many axes\nbacktrace:\n --- jit_build")


@pytest.fixture
def prelude(monkeypatch):
    monkeypatch.setitem(sys.modules, "ttnn", MagicMock())
    names = runpy.run_path(ROOT / "backends/ttnn/prelude.py")
    tensor = names["ttnn"].Tensor.return_value
    tensor.shape = tensor.padded_shape = (16,)
    tensor.buffer_address.return_value, tensor.buffer_page_size.return_value = 0, 16
    content = np.arange(16, dtype=np.uint8)
    return names | {"host_bytes": lambda tensor: content, "read_back": lambda tensor: content}


def raising(error, module):
    return eval("lambda *arguments, **keywords: (_ for _ in ()).throw(error)", {"__name__": module, "error": error})


def on_host(prelude, *steps):
    return backend._HostRun(
        Case(Reshard((16,), Storage("host"), steps), BUFFERS, may_refuse=True), SETUP, prelude
    ).run()


@pytest.mark.parametrize(
    ("error", "grounds"),
    [
        (CHECK, Grounds.DECLINED),
        (ValueError("no such layout"), Grounds.DECLINED),
        (RuntimeError("TT_THROW @ /project/tt_metal/jit_build/build.cpp:5: brisc build failed"), Grounds.ERROR),
        (RuntimeError("bad optional access"), Grounds.ERROR),
        (IndexError("vector::_M_range_check"), Grounds.ERROR),
    ],
)
def test_only_a_check_of_ttnns_is_a_clean_refusal_and_memory_comes_back(prelude, error, grounds):
    prelude["ttnn"].to_layout = raising(error, "ttnn.decorators")
    outcome = on_host(prelude, Move(Storage("host")))
    assert (outcome.refusal.grounds, [region.name for region in outcome.regions]) == (grounds, ["t1", "src"])


def test_a_tensor_that_cannot_be_made_is_no_clean_refusal(prelude):
    prelude["ttnn"].Tensor = raising(CHECK, "ttnn.decorators")
    assert on_host(prelude, Move(Storage("host"))).refusal.grounds is Grounds.ERROR


def test_a_tensor_that_cannot_be_read_back_is_no_clean_refusal(prelude):
    assert on_host(prelude | {"read_back": raising(CHECK, "ttnn")}).refusal.grounds is Grounds.ERROR


@pytest.mark.parametrize("error", [IndexError, ValueError, NameError])
def test_an_error_of_ours_is_no_refusal_at_all(prelude, error):
    with pytest.raises(error):
        on_host(prelude | {"read_back": raising(error(), "stridefuzz.backends.ttnn.prelude")})


@pytest.fixture
def on_device(prelude, monkeypatch):
    """Runs one move on a device whose guards have all been written to."""
    device = MagicMock(chip=CHIPS["wormhole"], read=lambda *place: bytes(range(16)))
    monkeypatch.setattr(backend, "device", lambda: device)
    monkeypatch.setattr(backend, "Guards", lambda *_: MagicMock(changed=lambda: [SimpleNamespace(name="guard")]))
    config = prelude["ttnn"].L1_MEMORY_CONFIG
    config.shard_spec = None
    prelude["ttnn"].Tensor.return_value.memory_config.return_value = config
    case = Case(Reshard((16,), Storage("l1"), (Move(Storage("l1")),)), BUFFERS, may_refuse=True)
    return lambda: backend._DeviceRun(case, SETUP, prelude).run()


def test_the_guards_are_read_after_a_refusal(prelude, on_device):
    prelude["ttnn"].to_memory_config = raising(CHECK, "ttnn")
    outcome = on_device()
    assert outcome.refusal.grounds is Grounds.DECLINED
    assert [region.name for region in outcome.regions] == ["guard", "t1", "guard", "src"]


def test_a_result_in_a_layout_of_ttnns_own_is_judged_by_its_elements(prelude, on_device):
    prelude["ttnn"].to_memory_config.return_value.shape = (16,)
    prelude["ttnn"].to_memory_config.return_value.buffer_address.return_value = 0
    prelude["read_back"] = lambda tensor: np.full(16, 7, np.uint8)
    outcome = on_device()
    assert outcome.refusal is None
    assert [region.after for region in outcome.regions if region.name == "t2"] == [bytes([7] * 16)]
