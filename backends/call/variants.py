"""The variants of one kernel, each built and loaded once for its defines."""

import re
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path
from typing import Generic, Protocol, TypeVar
from weakref import WeakValueDictionary

from stridefuzz.backends.source_lines import is_users, line_texts
from stridefuzz.backends.toolchain.compiler import BuildError
from stridefuzz.oracles.case.errors import BadInput, Untested
from stridefuzz.oracles.case.exchange import Grounds, Refusal
from stridefuzz.oracles.case.knobs import Knobs

V = TypeVar("V")

# How many other variants are tried before a kernel is said never to build.
_OTHER_VARIANTS = 8
# As gcc, clang and nvcc word them.
_FIRST_ERROR = re.compile(r"^(?:(.*?)[:(](\d+)\)?:(?:\d+:)? )?.*?error: (.*)", re.M)
_STATIC_ASSERTION = re.compile(r"static.assert(?:ion)? failed")
_ERROR_DIRECTIVE = re.compile(r"#\s*(?:pragma GCC )?error\b")


class MissingSymbol(BuildError):
    pass


class KernelSources(Protocol):
    @property
    def home(self) -> Path: ...

    @property
    def symbol(self) -> str: ...

    def explain(self, output: str) -> str:
        """A failed build's output, with what else the user needs to know."""


class Builder(Generic[V]):
    def __init__(
        self, sources: KernelSources, samples: Callable[[], Iterable[Knobs]], make: Callable[[Knobs], V]
    ) -> None:
        """`samples` gives some of the defines that get drawn. `make` raises `BuildError`."""
        self._sources, self._samples, self._make = sources, samples, make
        self._loaded: WeakValueDictionary[Knobs, V] = WeakValueDictionary()
        self._errors: dict[Knobs, BuildError] = {}
        self._has_built = False

    @property
    def loaded(self) -> list[V]:
        return list(self._loaded.values())

    def of(self, defines: Knobs) -> V | Refusal:
        """One variant that does not build is a finding. A kernel that never builds is not tested."""
        variant = self.attempt(defines)
        if not isinstance(variant, BuildError):
            return variant
        explained = self._sources.explain(str(variant))
        others = () if self._has_built else islice(dict.fromkeys(self._samples()), _OTHER_VARIANTS)
        if self._has_built or not all(isinstance(self.attempt(other), BuildError) for other in others):
            return Refusal(BuildError(explained).headline(), self._grounds(variant))
        if isinstance(variant, MissingSymbol):
            raise BadInput(str(variant))
        raise Untested(f"{self._sources.symbol} does not compile:\n{explained}")

    def attempt(self, defines: Knobs) -> V | BuildError:
        if known := self._loaded.get(defines) or self._errors.get(defines):
            return known
        try:
            variant = self._loaded[defines] = self._make(defines)
        except BuildError as error:
            return self._errors.setdefault(defines, error.with_traceback(None))
        self._has_built = True
        return variant

    def _grounds(self, error: BuildError) -> Grounds:
        """A variant declines with the user's own #error or static assertion. Later errors may follow from it."""
        first = _FIRST_ERROR.search(str(error))
        if first and first[1] and is_users(file := str(self._sources.home / first[1])):
            line = "".join(line_texts(file)[int(first[2]) - 1 : int(first[2])])
            if _ERROR_DIRECTIVE.match(line) or _STATIC_ASSERTION.match(first[3]):
                return Grounds.DECLINED
        return Grounds.ERROR
