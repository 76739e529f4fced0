"""The variants of one C kernel, each built and loaded once for its defines."""

import re
from collections.abc import Callable, Iterable
from itertools import islice
from weakref import WeakValueDictionary

from stridefuzz.backends.base import Backend
from stridefuzz.backends.call.c.build import MissingSymbol
from stridefuzz.backends.call.c.sites import is_users
from stridefuzz.backends.call.c.sources import Sources
from stridefuzz.backends.call.c.variant import Variant
from stridefuzz.backends.source_lines import line_texts
from stridefuzz.backends.toolchain.compiler import BuildError
from stridefuzz.oracles.case.errors import BadInput, Untested
from stridefuzz.oracles.case.exchange import Grounds, Refusal
from stridefuzz.oracles.case.knobs import Knobs

# How many other variants are tried before a kernel is said never to build.
_OTHER_VARIANTS = 8
_FIRST_ERROR = re.compile(r"^(?:(.*?):(\d+):(?:\d+:)? )?.*?error: (.*)", re.M)
_ERROR_DIRECTIVE = re.compile(r"#\s*(?:pragma GCC )?error\b")
# As gcc and clang word it.
_STATIC_ASSERTION = re.compile(r"static.assert(?:ion)? failed")


class Variants:
    def __init__(self, sources: Sources, samples: Callable[[], Iterable[Knobs]], backend: Backend) -> None:
        """`samples` gives some of the defines that get drawn. `backend` is told of warnings and of the files read."""
        self.sources, self._samples, self._backend = sources, samples, backend
        self._loaded: WeakValueDictionary[Knobs, Variant] = WeakValueDictionary()
        self._errors: dict[Knobs, BuildError] = {}
        self._has_built = False

    def of(self, defines: Knobs) -> Variant | Refusal:
        """One variant that does not build is a finding. A kernel that never builds is not tested."""
        variant = self.attempt(defines)
        if isinstance(variant, Variant):
            return variant
        explained = self.sources.explain(str(variant))
        others = () if self._has_built else islice(dict.fromkeys(self._samples()), _OTHER_VARIANTS)
        if self._has_built or any(isinstance(self.attempt(other), Variant) for other in others):
            return Refusal(BuildError(explained).headline(), self._grounds(variant))
        if isinstance(variant, MissingSymbol):
            raise BadInput(str(variant))
        raise Untested(f"{self.sources.symbol} does not compile:\n{explained}")

    def attempt(self, defines: Knobs) -> Variant | BuildError:
        if known := self._loaded.get(defines) or self._errors.get(defines):
            return known
        try:
            variant = self._loaded[defines] = Variant(self.sources, defines, self._backend.files)
        except BuildError as error:
            return self._errors.setdefault(defines, error.with_traceback(None))
        self._has_built = True
        self._backend.notice(*variant.build.warnings)
        return variant

    def _grounds(self, error: BuildError) -> Grounds:
        """A variant declines with the user's own #error or static assertion. Later errors may follow from it."""
        first = _FIRST_ERROR.search(str(error))
        if first and first[1] and is_users(file := str(self.sources.home / first[1])):
            line = "".join(line_texts(file)[int(first[2]) - 1 : int(first[2])])
            if _ERROR_DIRECTIVE.match(line) or _STATIC_ASSERTION.match(first[3]):
                return Grounds.DECLINED
        return Grounds.ERROR
