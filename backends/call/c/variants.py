"""The variants of one C kernel."""

from collections.abc import Callable, Iterable

from stridefuzz.backends.base import Backend
from stridefuzz.backends.call.c.sources import Sources
from stridefuzz.backends.call.c.variant import Variant
from stridefuzz.backends.call.variants import Builder
from stridefuzz.oracles.case.knobs import Knobs


class Variants(Builder[Variant]):
    def __init__(self, sources: Sources, samples: Callable[[], Iterable[Knobs]], backend: Backend) -> None:
        """`backend` is told of warnings and of the files read."""

        def make(defines: Knobs) -> Variant:
            variant = Variant(sources, defines, backend.files)
            backend.notice(*variant.build.warnings)
            return variant

        super().__init__(sources, samples, make)
        self.sources = sources
