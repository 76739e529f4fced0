"""Shrinks a failure by changing the choices that drew it, so that it stays inside its generator's domain."""

from stridefuzz.draw.shrink.rewriter import Rewriter as Rewriter
from stridefuzz.draw.shrink.shrinker import OutOfTime as OutOfTime
from stridefuzz.draw.shrink.shrinker import Shrinker as Shrinker
