"""`sf.Python`: which exceptions are refusals, and what a kernel cannot leave behind."""

import ctypes
import json
from functools import partial

import msgspec
import numpy as np
import pytest
from inprocess import checker, drawn_cases

import stridefuzz as sf
from stridefuzz.oracles.case.exchange import Setup

BINDINGS = {"encoder": partial(msgspec.json.Encoder, decimal_format="none")}


def raises(x):
    raise IndexError("on purpose")


def asserts(x):
    assert x.size > 99


def passes_a_slip_on(x):
    try:
        x[99]
    except IndexError:
        raise


def outcome(function):
    def arguments(draw):
        draw.may_refuse()
        return (draw.output("u8", 4),)

    target = sf.kernel(sf.Python(function), arguments)(lambda x: x.fill(0))
    (case,) = drawn_cases(target, 1)
    return checker(target).run(case, Setup(target.meaning.expect(case).initial))


@pytest.mark.parametrize(
    "function",
    [
        raises,
        asserts,
        # These stand for bindings: native code that raises a ValueError, or a class of its own.
        lambda x: msgspec.json.Encoder(decimal_format="none"),
        lambda x: BINDINGS["encoder"](),
        lambda x: msgspec.json.decode(b"{"),
    ],
)
def test_a_deliberate_exception_is_a_refusal_with_its_memory(function):
    refused = outcome(function)
    assert (bool(refused.refusal), refused.events, len(refused.regions)) == (True, [], 1)


@pytest.mark.parametrize(
    "function",
    [
        passes_a_slip_on,
        lambda x: misspelt,  # noqa: F821
        lambda x: x + np.zeros(3),
        lambda x: np.copyto(x, np.zeros(3, "u1")),
        lambda x: np.add(x, x[1:]),
        lambda x: x[1:].reshape(2, 2),
        lambda x: x.copy().reshape(3),
        lambda x: np.stack([x, x[1:]]),
        lambda x: int("four"),
        lambda x: json.loads("{"),
        lambda x: msgspec.json.Encoder(misspelt=1),
    ],
)
def test_a_slip_is_a_crash_with_its_line(function):
    crashed = outcome(function)
    (event,) = crashed.events
    assert (crashed.refusal, event.kind) == (None, "crash")
    assert event.where.startswith("test_python_backend.py:")


def test_each_call_starts_and_ends_in_the_default_rounding_mode():
    libm, modes = ctypes.CDLL("libm.so.6"), []
    towards_zero = 0xC00 if libm.fesetround(0xC00) == 0 else 0xC00000

    def rounds(x):
        modes.append(libm.fegetround())
        libm.fesetround(towards_zero)
        raise ValueError

    outcome(rounds)
    assert [*modes, libm.fegetround()] == [0, 0]


NEEDS_A_GPU = """
import torch, triton, stridefuzz as sf

@triton.jit
def nothing(x):
    pass

def target(function):
    return sf.kernel(sf.Python(function), lambda draw: draw.inout("f32", 1), reference=lambda x: x.fill(0))

launches = target(lambda x: nothing[(1,)](torch.from_numpy(x)))
moves = target(lambda x: torch.from_numpy(x).cuda())
"""


@pytest.mark.slow
@pytest.mark.needs("torch", "triton")
def test_a_function_that_finds_no_gpu_is_not_tested_and_is_no_finding(cli, tmp_path):
    (tmp_path / "t.py").write_text(NEEDS_A_GPU)
    done = cli("run", "t.py", "--cases", 1, "-j", 1, env={"CUDA_VISIBLE_DEVICES": "", "TRITON_INTERPRET": "0"})
    assert (done.returncode, done.output.count("Give it to sf.Torch")) == (3, 2), done.output
