"""What the operations of all families have in common."""

from collections.abc import Sequence

from msgspec import Struct

from stridefuzz.oracles.case.buffer import Buffer


class Operation(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, tag_field="family"):
    """Subclasses give the family's name as their `tag`, and are listed in `model.AnyOperation`."""

    def validate(self, buffers: Sequence[Buffer]) -> None:
        """Raises `BadInput` unless the operation is well formed. Run on files, not on drawn cases."""
        raise NotImplementedError

    def measures(self, buffers: Sequence[Buffer]) -> dict[str, int | str]:
        """Its part of `Case.measures`. Corpus entries store the names."""
        return {f"{buffer.name}.length": buffer.length for buffer in buffers}

    def describe(self) -> str:
        """The operation in the user's terms."""
        raise NotImplementedError
