"""What every step of a program has."""

from collections.abc import Iterator

from msgspec import Struct

from stridefuzz.oracles.case.program.types import Type, require


class Step(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, tag_field="op", tag=str.lower):
    #: The numbers of earlier values. A program's inputs come first, then one value for each step.
    operands: tuple[int, ...]

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    def result(self, *operands: Type) -> Type:
        """Raises `BadInput` unless the step is valid for these operands at every size."""
        raise NotImplementedError

    def features(self) -> Iterator[str]:
        """What it is made of, for telling bugs apart. Steps that compilers lower alike have a name in common."""
        yield self.kind

    def starts_within_a_byte(self, operand: Type) -> bool:
        """Whether, with 4-bit elements, it may start a row of its first operand in the middle of a byte."""
        return False


class Unary(Step, frozen=True):
    def result(self, *operands: Type) -> Type:
        require(len(operands) == 1, "it takes one operand")
        return self.rule(operands[0])

    def rule(self, operand: Type) -> Type:
        raise NotImplementedError
