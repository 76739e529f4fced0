"""What a meaning hands to a backend, and what a backend hands to the judge."""

from collections.abc import Callable
from enum import Enum, StrEnum, auto
from functools import cached_property

import numpy as np
from msgspec import Struct

from stridefuzz.oracles.case.dtypes import DType
from stridefuzz.oracles.case.holes import Holes, spread
from stridefuzz.oracles.case.probe import Probe
from stridefuzz.oracles.case.rows import Repeated, Rows
from stridefuzz.oracles.case.structs import StructType


class Kind(StrEnum):
    """The kinds of finding. Where a case has several symptoms, the first in this order names it."""

    OVERRUN = "overrun"
    CLOBBER = "clobber"
    PROMISE = "promise"
    OVERREAD = "overread"
    RACE = "race"
    UNINITIALISED = "uninitialised"
    MISMATCH = "mismatch"
    UNWRITTEN = "unwritten"
    CRASH = "crash"
    HANG = "hang"
    REFUSED = "refused"
    ACCEPTED = "accepted"


class Tolerance(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Compares by value: any NaN equals any NaN, and an element within any one of the bounds is right."""

    ulps: int = 0
    atol: float = 0.0
    rtol: float = 0.0


class Image(Struct, dict=True):
    """What one named piece of memory must hold afterwards. Masks have one entry for each element."""

    dtype: DType
    expected: bytes
    #: The elements that must be written: their offsets, shaped as the user sees them, or a slice.
    outputs: np.ndarray | slice | None = None
    #: A mask of the elements that may hold anything.
    unjudged: np.ndarray | None = None
    #: None compares bit for bit.
    tolerance: Tolerance | None = None
    #: It holds data: changing it is a clobber, and a wrong element may be traced to it.
    is_input: bool = False
    #: Gives the mask of the outputs at which any NaN will do for a NaN. That may take a run of the reference.
    find_any_nan: Callable[[], np.ndarray] | None = None
    #: Of a sparse buffer. All else here, and its regions, count what is stored.
    holes: Holes = ()
    #: Where only some of a buffer's elements are outputs: all of them, in the same form.
    elements: np.ndarray | slice | None = None
    #: What its bytes are the bytes of.
    struct: StructType | None = None
    #: Of a result that is a view of an argument: the name of that buffer.
    part_of: str = ""

    def seen_byte(self, stored: int, region: "Region") -> int:
        """A stored byte's offset from the start, as the kernel sees it."""
        return spread(self.holes, stored, region.start)

    def seen_element(self, stored: int, start: int = 0) -> int:
        """`start` is that of the region, and matters only in a gap."""
        byte = stored * self.dtype.bits // 8
        return stored + (spread(self.holes, byte, start) - byte) * 8 // self.dtype.bits

    @cached_property
    def any_nan(self) -> np.ndarray | None:
        return self.find_any_nan() if self.find_any_nan else None

    def output_mask(self, count: int) -> np.ndarray:
        mask = np.zeros(count, bool)
        if self.outputs is not None:
            mask[self.outputs] = True
        return mask

    def output_offsets(self) -> np.ndarray:
        if isinstance(self.outputs, np.ndarray):
            return self.outputs
        outputs = self.output_range()
        return np.arange(outputs.start, outputs.stop, outputs.step)

    def output_range(self) -> range:
        assert not isinstance(self.outputs, np.ndarray)
        return range(len(self.expected) * 8 // self.dtype.bits)[self.outputs or slice(0)]


class Returned(Struct):
    """What a call must return."""

    value: int | float
    #: With these it is compared as an element would be. Without, it must be equal.
    dtype: DType | None = None
    tolerance: Tolerance = Tolerance()


class Expectation(Struct):
    """What a case means. It does not depend on the placements."""

    #: What each piece of memory starts with.
    initial: dict[str, bytes]
    #: Memory that is not named here must not change.
    images: dict[str, Image]
    #: The hardware rule that the case breaks, if any. Such a case must be refused.
    illegal: str = ""
    returned: Returned | None = None
    #: A reference that is a kernel itself goes wrong on this case. It is then what is run, and judged by its bounds.
    is_of_reference: bool = False
    #: Only for a reproducer: those of `Case.earlier`, in order, with None for the case itself.
    earlier: tuple["Expectation | None", ...] = ()
    #: Only for the reproducer of a hang, which may be mere slowness: the seconds that a build and a run may take.
    limits: tuple[int, int] | None = None
    #: Only for a reproducer: the kind of the bug that it is to show.
    sought: Kind | None = None
    #: Comes before wrong outputs are blamed on the kernel. It raises `BadInput` if the reference is not to be trusted.
    confirm: Callable[[], None] | None = None

    def setup(self, poison: int = 0, *, wide: bool = False) -> "Setup":
        return Setup(self.initial, poison, wide, self.is_of_reference)


class Setup(Struct):
    """All that a backend learns from the meaning before it runs a case."""

    initial: dict[str, bytes]
    #: The variant of `data.poison` for red zones and for the backend's own memory.
    poison: int = 0
    #: Asks for red zones wide enough to measure an access that would otherwise hit a guard page.
    wide: bool = False
    is_for_reference: bool = False


class Region(Struct):
    """Memory before and after a run. The image of that name, if any, starts at byte `start`."""

    name: str
    before: bytes
    after: bytes
    start: int = 0


class Access(Struct, frozen=True):
    """A load or store that was not allowed, at `offset` bytes from the start of the nearest buffer, holes and all."""

    #: Empty if no buffer is near.
    buffer: str
    offset: int
    is_write: bool
    #: 0 for a guard-page fault, whose extent is unknown.
    size: int = 0
    #: The source line, as "file:line" or "file:line: its text".
    where: str = ""
    #: Names the loop or the run of statements that holds the line, and is the same for all of them. Without it,
    #: each line is a bug of its own.
    site: str = ""
    #: Names the outermost loop around the site, where that is known.
    nest: str = ""


class Reason(StrEnum):
    """Why an incident happened, as far as any code needs to know. People read its text."""

    OTHER = auto()
    #: An assertion failed, or an exception was thrown. Its message names one cause.
    ASSERTION = auto()
    #: The code ended itself with `abort` or a trap.
    ABORT = auto()
    #: The process was killed from outside, as happens on a machine that is short of memory.
    KILLED = auto()
    #: A compiler's back end has no instructions for what it was given.
    CODE_GENERATION = auto()
    #: A case was refused with a message that names one cause.
    DIAGNOSTIC = auto()
    #: The worker died, or lost its files, after the kernel had returned.
    DAMAGE = auto()
    WRONG_SHAPE = auto()


class Incident(Struct, frozen=True):
    """Something that memory does not show: a broken promise, a crash, a hang, a read of unwritten bytes."""

    kind: Kind
    text: str
    buffer: str = ""
    #: As in an `Access`. A compiler's crash has for its site the function in which it happened, if that is known.
    where: str = ""
    site: str = ""
    reason: Reason = Reason.OTHER


class Grounds(Enum):
    """On which a case was turned down."""

    #: On purpose, as by an assertion or a diagnostic. It is no finding if the case may be refused.
    DECLINED = auto()
    #: Real use never comes to this case, so it is never a finding.
    UNUSED = auto()
    #: By an error that nobody meant, such as a syntax error or a failure at run time. It is always a finding.
    ERROR = auto()


class Refusal(Struct, frozen=True):
    """A case was turned down. The message's first line, without its numbers, tells causes apart."""

    message: str
    grounds: Grounds = Grounds.DECLINED
    #: Tells causes apart in place of the first line, where that differs between two occurrences of one error.
    cause: str = ""
    #: It gives no reason, so different bugs may say the same.
    is_vague: bool = False


#: Makes other runs of the call of an outcome that passed. It takes the address of a 64-bit counter too, which it steps
#: before each run so that a death is charged to the right one.
Repeat = Callable[[Rows, int], "Repeated[Outcome]"]


class Outcome(Struct):
    """What a run left. A name may occur in several regions, one for each build that ran."""

    regions: list[Region]
    events: list[Access | Incident]
    #: What each build returned, None if it returns nothing. A float is a numpy scalar of its own precision.
    returned: tuple[int | float | np.generic | None, ...] = ()
    #: With this, outputs may be unfinished. All other memory, and the events, are still judged.
    refusal: Refusal | None = None
    #: The outputs that were finished before the refusal, and so are judged all the same.
    finished: frozenset[str] = frozenset()
    #: A faster way to run other placements and data, which holds until the backend next runs.
    repeat: Repeat | None = None
    #: The same call, traced. That holds for as long.
    probe: Callable[[], Probe] | None = None
    #: Of a backend that checks every read. Gives the line and site of one, of bytes that nothing wrote, on which the
    #: memory depends; or empty strings. It may run the case again, and holds until the backend next runs.
    find_unwritten_read: Callable[[], tuple[str, str]] | None = None

    @classmethod
    def of(cls, ending: Refusal | Incident) -> "Outcome":
        """Of a case that ended before it touched memory."""
        return cls([], [], refusal=ending) if isinstance(ending, Refusal) else cls([], [ending])

    @property
    def hit_guard(self) -> bool:
        return any(isinstance(event, Access) and event.size == 0 for event in self.events)

    @property
    def is_unfinished(self) -> bool:
        """The run ended early, so its outputs say nothing."""
        return self.refusal is not None or self.stopped or self.hit_guard

    @property
    def stopped(self) -> bool:
        """It crashed or hung, so it is not run again."""
        return any(isinstance(event, Incident) and event.kind in (Kind.CRASH, Kind.HANG) for event in self.events)
