"""Chooses between the interpreter and a GPU. The choice is no part of a case, so a finding replays on either."""

import os

import triton

from stridefuzz.backends.triton import gpu
from stridefuzz.backends.triton.device import Device
from stridefuzz.backends.triton.interpreter import Interpreter
from stridefuzz.oracles.case.errors import BadInput, Untested

VARIABLE = "STRIDEFUZZ_DEVICE"
_CHOICES = ("auto", "interpreter", "gpu")


def choose_device(wanted: str, interpreter: type[Interpreter]) -> Device:
    """The environment variable overrides `wanted`."""
    given = os.environ.get(VARIABLE, "").strip()
    choice = (given or wanted).lower()
    if choice not in _CHOICES:
        raise BadInput(
            f"{VARIABLE if given else 'device'} is {given or wanted!r}, but must be one of: {', '.join(_CHOICES)}"
        )
    if triton.knobs.runtime.interpret and choice == "gpu":
        raise BadInput("a GPU was asked for, but TRITON_INTERPRET is set")
    if choice == "interpreter" or triton.knobs.runtime.interpret:
        return interpreter()
    if gpu.is_present():
        return gpu.Gpu(gpu.Cuda())
    if choice == "gpu":
        raise Untested(f"a GPU was asked for, but no NVIDIA GPU is visible; {VARIABLE}=interpreter runs without one")
    return interpreter()
