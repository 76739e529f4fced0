"""What the backend of a function that allocates its own results learns from the meaning."""

from functools import cache

import msgspec
import numpy as np
from msgspec import Struct

#: The key of `Results` among the initial contents. No buffer can have this name.
_KEY = "the results"
#: The defines that say how autotuners behave. None of the user's can have these names.
CONFIGURATION, FIRST_CALL = "autotune configuration", "autotune trial"


class Form(Struct, frozen=True, array_like=True):
    #: As numpy names it.
    dtype: str
    shape: tuple[int, ...]


# numpy works a name out anew each time.
_name_of = cache(lambda dtype: dtype.name)


def form_of(array: np.ndarray) -> Form:
    return Form(_name_of(array.dtype), array.shape)


class Results(Struct, array_like=True):
    #: By names such as "result[0]". With None, that result and all inside it are not compared.
    forms: dict[str, Form | None]
    #: The inputs that the reference changes.
    changed: list[str]
    #: Which of two ways to fill what the function leaves empty.
    prefill: int = 0

    def put_in(self, initial: dict[str, bytes]) -> None:
        initial[_KEY] = msgspec.msgpack.encode(self)

    @staticmethod
    def among(initial: dict[str, bytes]) -> "Results":
        return _decode(initial[_KEY]) if _KEY in initial else Results({"result": None}, [])


_decode = msgspec.msgpack.Decoder(Results).decode
