"""Named settings that can be part of a hashable case."""

from functools import lru_cache
from typing import TypeVar

import msgspec
from msgspec import Struct

from stridefuzz.oracles.case.errors import BadInput

KnobValue = bool | int | float | str | tuple[int, ...]
S = TypeVar("S", bound=Struct)


class Knobs(dict[str, KnobValue]):
    """A hashable mapping, so never changed once made."""

    __slots__ = ()

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    @classmethod
    def of(cls, settings: Struct) -> "Knobs":
        """The knobs for a backend's own typed settings."""
        return cls(msgspec.structs.asdict(settings))

    def typed(self, settings: type[S]) -> S:
        """The knobs as a backend's own typed settings, which is what validates them."""
        return _typed(self, settings)  # type: ignore[return-value]


@lru_cache(maxsize=1024)
def _typed(knobs: Knobs, settings: type[Struct]) -> Struct:
    try:
        return msgspec.convert(dict(knobs), settings)
    except msgspec.ValidationError as error:
        raise BadInput(f"bad knob: {error}") from None


def decode_knobs(kind: type, value: object) -> Knobs:
    """The `dec_hook` for every decoder of cases."""
    return Knobs(msgspec.convert(value, dict[str, KnobValue]))
