"""What is added to a user's kernel as it is compiled, so that what Triton leaves undefined shows."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from typing import Any

import triton.language as tl
from triton.language.semantic import TritonSemantic

from stridefuzz.backends.triton import hints
from stridefuzz.backends.triton.internals import PatchScope

#: Inline assembly for the value of masked lanes. A card has no poison, and gets a number that is large in any type.
POISON, GARBAGE = "sf.undefined $0;", "mov.b64 $0, 0x7b7b7b7b7b7b7b7b;"


@dataclass
class Additions:
    #: What a masked load without `other` gives. If empty, it is left to the compiler.
    undefined: str = ""
    #: Hints, assumptions and assertions are checked. That adds barriers, which would hide races.
    checks_claims: bool = False
    #: Is set while compiling, if the kernel has any of those.
    has_claims: bool = False

    @contextmanager
    def applied(self) -> Iterator[None]:
        changes = {name: self._hint(name) for name in hints.RULES}
        changes |= {"assume": self._assume(), "device_assert": self._assertion()}
        changes |= {"load": self._load()} if self.undefined else {}
        scope = PatchScope()
        try:
            for name, method in changes.items():
                scope.set_attr(TritonSemantic, name, method)
            yield
        finally:
            scope.restore()

    def _load(self) -> Any:
        stock, numbers = TritonSemantic.load, count()

        def load(semantic: Any, pointer: Any, mask: Any, other: Any, *rest: Any) -> Any:
            if mask is not None and other is None and pointer.dtype.is_ptr():
                # The comment keeps the compiler from merging two of them, so each keeps its line.
                assembly, builder = f"{self.undefined} // {next(numbers)}", semantic.builder
                word = builder.create_inline_asm(assembly, "=l", [], [tl.int64.to_ir(builder)], True, 1).get_result(0)
                other = _with_bits_of(semantic, tl.tensor(word, tl.int64), pointer.dtype.element_ty)
            return stock(semantic, pointer, mask, other, *rest)

        return load

    def _hint(self, name: str) -> Any:
        stock = getattr(TritonSemantic, name)

        def hint(semantic: Any, value: Any, given: list[int]) -> Any:
            self.has_claims = True
            if not self.checks_claims:
                return stock(semantic, value, given)
            # A compiler that is told the hint could take its check for true.
            hints.check(semantic, name, value, given)
            return value

        return hint

    def _assume(self) -> Any:
        stock = TritonSemantic.assume

        def assume(semantic: Any, condition: Any) -> Any:
            self.has_claims = True
            if self.checks_claims:
                return semantic.device_assert(condition, hints.FALSE_ASSUMPTION, None)
            return stock(semantic, condition)

        return assume

    def _assertion(self) -> Any:
        stock = TritonSemantic.device_assert

        def device_assert(semantic: Any, *arguments: Any) -> Any:
            self.has_claims |= not semantic.builder.options.debug
            return stock(semantic, *arguments)

        return device_assert


def _with_bits_of(semantic: Any, word: Any, element: Any) -> Any:
    if element.is_ptr():
        return semantic.cast(word, element)
    if element == tl.int1:
        return semantic.and_(word, 1)
    return semantic.bitcast(semantic.cast(word, tl.core.get_int_dtype(element.primitive_bitwidth, True)), element)
