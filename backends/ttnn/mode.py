"""What ttnn runs on, as the user's environment decides it."""

import os
from enum import Enum
from pathlib import Path

SIMULATOR = "TT_METAL_SIMULATOR"
#: Set to anything but 0, it keeps stridefuzz off a card that others are using.
HOST_ONLY = "STRIDEFUZZ_TTNN_HOST_ONLY"
_CARDS = Path("/dev/tenstorrent")


class Mode(Enum):
    HOST = f"ttnn's tilize, pad and shard code on the host alone; a card or {SIMULATOR} adds its device operations"
    SIMULATED = f"ttnn's host code and device operations, on the vendor's simulator that {SIMULATOR} names"
    CARD = "ttnn's host code and device operations, on the first card"

    @classmethod
    def current(cls) -> "Mode":
        if os.environ.get(HOST_ONLY, "") not in ("", "0"):
            return cls.HOST
        if os.environ.get(SIMULATOR):
            return cls.SIMULATED
        return cls.CARD if any(_CARDS.glob("[0-9]*")) else cls.HOST
