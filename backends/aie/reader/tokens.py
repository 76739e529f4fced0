"""xDSL's parser, made to keep lines, to take what MLIR takes and it does not, and to read tokens briefly."""

import re
from bisect import bisect
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

from xdsl.context import Context
from xdsl.ir import Operation, SSAValue
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.utils.exceptions import ParseError

from stridefuzz.backends.aie.problems import RulesBroken, Unreadable

T = TypeVar("T")
_PLAIN_MEMREF = re.compile(r"memref<\w+>")
# MLIR takes spaces in a shape, and one result type of a loop without parentheses. xDSL takes neither.
_SPACED_SHAPE = re.compile(r"(?<=memref<)(?: *[\d?]+ *x)+ +")
_BARE_RESULT = re.compile(r"(iter_args *\([^()]*\) *-> *)(\w+(?:<.*>)?)(?= *[{:])")


class LineParser(Parser):
    def __init__(self, context: Context, text: str, source: str) -> None:
        text = _BARE_RESULT.sub(r"\1(\2)", _SPACED_SHAPE.sub(lambda found: found[0].replace(" ", ""), text))
        super().__init__(context, text, source)
        self.text, self.source = text, source
        self._newlines = [found.start() for found in re.finditer("\n", text)]
        #: The line and the name of the operation that is being read, and those of all that have been.
        self.line, self.op_name, self.result_name = 1, "", ""
        self.lines: dict[Operation, int] = {}
        self.names: dict[Operation, str] = {}
        self._types: dict[str, Any] = {}

    def parse_operation(self) -> Operation:
        outer, first = (self.line, self.op_name, self.result_name), self._current_token
        self.line, self.result_name = self.line_at(self.pos), first.text[1:] if first.text[0] == "%" else ""
        try:
            op = super().parse_operation()
        except (ParseError, Unreadable, RulesBroken, RecursionError):
            raise
        except Exception as error:
            # xDSL's operations check their operands as they are built, with exceptions of any kind.
            self.fail(f"{self.op_name}: {error}")
        self.lines[op], self.names[op] = self.line, self.op_name
        self.line, self.op_name, self.result_name = outer
        return op

    def _get_op_by_name(self, name: str) -> type[Operation]:
        self.op_name = name
        return self.ctx.get_optional_op(name, dialect_stack=self._parser_state.dialect_stack) or self.not_modelled(name)

    def _parse_dialect_type_or_attribute_body(self, attr_name: str, is_type: bool, *more: Any, **named: Any) -> Any:
        if "." in attr_name and not (self.ctx.get_optional_type if is_type else self.ctx.get_optional_attr)(attr_name):
            self.not_modelled(f"the type !{attr_name}" if is_type else f"the attribute #{attr_name}")
        return super()._parse_dialect_type_or_attribute_body(attr_name, is_type, *more, **named)

    def resolve_operand(self, operand: UnresolvedOperand, type: Any) -> Any:
        if operand.operand_name not in self.ssa_values:
            self.fail(f"{operand.span.text} is not defined")
        return super().resolve_operand(operand, type)

    def parse_optional_type(self) -> Any:
        # A lowered design names a few types thousands of times, and xDSL is slow to build and verify each.
        plain = _PLAIN_MEMREF.match(self.text, self.pos)
        if plain is None:
            return super().parse_optional_type()
        if plain[0] in self._types:
            self._resume_from(plain.end())
        else:
            self._types[plain[0]] = super().parse_optional_type()
        return self._types[plain[0]]

    def parse_comma_separated_list(self, delimiter: Any, parse: Callable[[], T], *more: Any, **named: Any) -> list[T]:
        # A loop that carries no values is written with no list of them, which xDSL insists on.
        if self.op_name == "scf.while" and self.sees(":"):
            return []
        return super().parse_comma_separated_list(delimiter, parse, *more, **named)

    def parse_identifier(self, *, context_msg: str = "") -> str:
        # MLIR also takes a keyword in quotes, as in `arith.cmpi "eq"`.
        return self.parse_optional_str_literal() or super().parse_identifier(context_msg=context_msg)

    def line_at(self, position: int) -> int:
        return bisect(self._newlines, position - 1) + 1

    def fail(self, text: str) -> NoReturn:
        raise Unreadable(text, self.line)

    def not_modelled(self, what: str) -> NoReturn:
        self.fail(f"{what} is not modelled")

    @property
    def upcoming(self) -> str:
        """The text of the next token."""
        return self._current_token.text

    def sees(self, start: str) -> bool:
        return self.upcoming.startswith(start)

    def skips(self, *texts: str) -> bool:
        """Takes the tokens `texts` if the first of them is next."""
        if self._current_token.text != texts[0]:
            return False
        self.expects(*texts)
        return True

    def skip_operation(self) -> None:
        """Takes the rest of the line, and of any braces that open on it."""
        depth = 0
        while self.upcoming and (depth or (self.line_at(self.pos) == self.line and self.upcoming != "}")):
            depth += {"{": 1, "}": -1}.get(self._consume_token().text, 0)

    def expects(self, *texts: str) -> None:
        for text in texts:
            self.parse_characters(text)

    def listed(self, brackets: str, item: Callable[[], T]) -> list[T]:
        delimiter = next(known for known in self.Delimiter if known.value == tuple(brackets))
        return self.parse_comma_separated_list(delimiter, item)

    def integer(self) -> int:
        return self.parse_integer(allow_boolean=False)

    def word(self, *options: str) -> str:
        word = self.parse_identifier_or_str_literal()
        return word if word in options or not options else self.fail(f"expected {' or '.join(options)}, not {word}")

    def symbol(self) -> str:
        return self.parse_symbol_name().data

    def value(self) -> SSAValue:
        operand = self.parse_unresolved_operand()
        values = self.ssa_values.get(operand.operand_name, ())
        return (
            values[operand.index] if operand.index < len(values) else self.fail(f"{operand.span.text} is not defined")
        )
