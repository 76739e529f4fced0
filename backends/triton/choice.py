"""Makes the device that runs Triton's launches."""

from collections.abc import Callable

import triton

from stridefuzz.backends.gpu.choice import choose_device
from stridefuzz.backends.triton.compiled import OnCard, OnEngine
from stridefuzz.backends.triton.device import Device
from stridefuzz.backends.triton.fallback import EngineOrInterpreter
from stridefuzz.oracles.case.errors import BadInput


def make_device(wanted: str, notice: Callable[[str], None], *, for_users_kernel: bool) -> Device:
    """A user's kernel gets checks and repairs. One that tests Triton gets neither."""
    # With TRITON_INTERPRET set at import, Triton cannot compile.
    choice = choose_device(wanted, "interpreter" if triton.knobs.runtime.interpret else "")
    if choice == "interpreter":
        from stridefuzz.backends.triton.interpreter import Interpreter, RepairedInterpreter

        return RepairedInterpreter() if for_users_kernel else Interpreter()
    if triton.knobs.runtime.interpret:
        raise BadInput(f"the device {choice} runs compiled code, but TRITON_INTERPRET is set")
    if choice == "gpu":
        return OnCard(adds_checks=for_users_kernel)
    return EngineOrInterpreter(notice) if for_users_kernel else OnEngine(adds_checks=False)
