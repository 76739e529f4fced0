"""The variants of one C kernel."""

from collections.abc import Callable, Iterable

from stridefuzz.backends.base import Backend
from stridefuzz.backends.call.c.sources import VECTOR_BITS, Sources, as_macros
from stridefuzz.backends.call.c.variant import Variant
from stridefuzz.backends.call.variants import Builder
from stridefuzz.backends.toolchain.arch import VECTOR_LENGTHS
from stridefuzz.backends.toolchain.compiler import BuildError
from stridefuzz.oracles.case.knobs import Knobs


class Variants(Builder[Variant]):
    def __init__(self, sources: Sources, samples: Callable[[], Iterable[Knobs]], backend: Backend) -> None:
        """`backend` is told of warnings and of the files read."""

        def make(defines: Knobs) -> Variant:
            # One build serves every length of vector.
            others = self.loaded if VECTOR_BITS in defines else ()
            built = next((each.build for each in others if as_macros(each.defines) == as_macros(defines)), None)
            variant = Variant(sources, defines, backend.files, built)
            backend.notice(*variant.build.warnings)
            return variant

        super().__init__(sources, samples, make)
        self.sources = sources

    def attempt(self, defines: Knobs) -> Variant | BuildError:
        """The length of a vector is drawn for a pair of kernels, of which this one may have none."""
        return super().attempt(defines if self.sources.arch.name in VECTOR_LENGTHS else as_macros(defines))
