"""Chooses what runs GPU code. The choice is no part of a case, so a finding replays on any device."""

import ctypes
import os
from importlib import import_module
from typing import Literal, cast, get_args

from stridefuzz.backends.installing import install_command
from stridefuzz.oracles.case.errors import BadInput, Untested

VARIABLE = "STRIDEFUZZ_DEVICE"
Chosen = Literal["cpu", "interpreter", "gpu"]
Wanted = Literal["auto", "cpu", "interpreter", "gpu"]

ON_CPU = "Ran compiled, on the PTX engine on this CPU, and not on a GPU."

_recorded = ""


def on_card(name: str) -> str:
    return (
        f"Ran on a GPU ({name}). Races and stray loads show there only if they change a result; "
        f"{VARIABLE}=cpu checks each access and names its line."
    )


def prefer(device: str) -> None:
    """In a worker that replays a stored case: the device that showed it."""
    global _recorded
    _recorded = device


def choose_device(wanted: str, for_auto: str = "") -> Chosen:
    """The environment variable comes first, then a stored case's device if it is here, and then `wanted`.

    `for_auto` is the only device that can be had, where nobody has asked for another.
    """
    given = os.environ.get(VARIABLE, "").strip()
    choice = (given or wanted).lower()
    if choice not in get_args(Wanted):
        names = ", ".join(get_args(Wanted))
        raise BadInput(f"{VARIABLE if given else 'device'} is {given or wanted!r}, but must be one of: {names}")
    if _recorded and (not given or choice == "auto"):
        choice = "auto" if _recorded == "gpu" or for_auto else _recorded
    choice = for_auto or choice if choice == "auto" else choice
    if choice in ("auto", "gpu") and not (lack := _why_no_card()):
        return "gpu"
    if choice == "gpu":
        raise Untested(f"a GPU was asked for, but {lack}; {VARIABLE}=cpu runs without one")
    return "cpu" if choice == "auto" else cast(Chosen, choice)


def _why_no_card() -> str:
    try:
        # The bindings take long to import, and most machines have no driver.
        ctypes.CDLL("libcuda.so.1")
        driver = import_module("cuda.bindings.driver")
    except OSError:
        return "no NVIDIA GPU is visible"
    except ImportError:
        return f"cuda-bindings is not installed; run: {install_command('cuda-bindings')}"
    return "no NVIDIA GPU is visible" if driver.cuInit(0)[0] or not driver.cuDeviceGetCount()[1] else ""
