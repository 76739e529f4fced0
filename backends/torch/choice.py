"""Makes the one device of a worker. Libraries ask what it is while they are imported, so it comes before them."""

import os
from functools import cache
from typing import TYPE_CHECKING

from stridefuzz.backends.gpu.choice import VARIABLE, choose_device
from stridefuzz.oracles.case.errors import Untested

if TYPE_CHECKING:
    from stridefuzz.backends.torch.device import TorchDevice


@cache
def torch_device() -> "TorchDevice":
    # With this set as Triton is imported, it could not compile.
    os.environ.pop("TRITON_INTERPRET", None)
    # Its threads would fight the other workers for the cores.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    import torch

    if choose_device("auto") == "gpu":
        if torch.cuda.is_available():
            from stridefuzz.backends.torch.card import OnCard

            return OnCard()
        if os.environ.get(VARIABLE, "").strip().lower() == "gpu":
            raise Untested(f"a GPU was asked for, but torch {torch.__version__} cannot use it")
    from stridefuzz.backends.torch.mock import MockGpu

    return MockGpu()
