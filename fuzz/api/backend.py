"""All that the author of a backend imports. docs/architecture.md shows how the parts fit."""

from stridefuzz.backends.base import Backend, Direct, Retry
from stridefuzz.backends.faults import Faults
from stridefuzz.backends.memory.host import GuardedMemory
from stridefuzz.draw.generator import Generator, Traits
from stridefuzz.generators.layouts import draw_strides, draw_view, layout_class
from stridefuzz.oracles.blame.base import Blame
from stridefuzz.oracles.blame.copy import CopyBlame
from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.copy import Copy
from stridefuzz.oracles.case.data import poison
from stridefuzz.oracles.case.draw import Draw
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.errors import BadInput, Untested
from stridefuzz.oracles.case.exchange import (
    Access,
    Expectation,
    Grounds,
    Incident,
    Kind,
    Outcome,
    Reason,
    Refusal,
    Region,
    Setup,
)
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.layout import Layout, View
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.meaning.base import Meaning
from stridefuzz.oracles.meaning.copy import CopyMeaning
from stridefuzz.oracles.meaning.images import Images
from stridefuzz.targets.target import Target

__all__ = [
    "DTYPES",
    "Access",
    "Backend",
    "BadInput",
    "Blame",
    "Buffer",
    "Case",
    "Copy",
    "CopyBlame",
    "CopyMeaning",
    "Direct",
    "Draw",
    "Expectation",
    "Faults",
    "Generator",
    "Grounds",
    "GuardedMemory",
    "Images",
    "Incident",
    "Kind",
    "Knobs",
    "Layout",
    "Meaning",
    "Outcome",
    "Reason",
    "Refusal",
    "Region",
    "Retry",
    "Setup",
    "Target",
    "Traits",
    "Untested",
    "View",
    "draw_strides",
    "draw_view",
    "layout_class",
    "poison",
]
