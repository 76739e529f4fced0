"""What a worker and its parent say to each other. Each request gets one reply, or `Failed`."""

from collections.abc import Mapping
from multiprocessing.connection import Connection
from typing import Any

import msgspec
from msgspec import Struct

from stridefuzz.oracles.blame.extent import Extent, Features
from stridefuzz.oracles.blame.verdict import Verdict
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.case.file import DeviceName
from stridefuzz.oracles.case.knobs import decode_knobs
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.probe import Point
from stridefuzz.oracles.judge.memory_map import RegionMap
from stridefuzz.targets.names import TargetSpec
from stridefuzz.worker.coverage import Cell, Drawable

#: The layout and the class of trip count, by which cases that hang or kill their worker are told from the rest.
StallClass = tuple[str, int]


class Thinning(Struct, frozen=True):
    """The cases of which only a sample is run."""

    classes: frozenset[StallClass] = frozenset()
    #: A case that has all of one of these is not even built.
    signatures: frozenset[frozenset[str]] = frozenset()
    extents: frozenset[Extent] = frozenset()


class Guidance(Struct, frozen=True):
    is_on: bool = True
    #: Cases from an earlier run, for a search to start from. With None, none are kept from this one either.
    kept: list[Case] | None = None


class Message(Struct, tag=True):
    pass


class Open(Message):
    """Loads the target, but not yet its backend."""

    spec: TargetSpec
    #: That of the stored cases which are to be run.
    device: str = ""


class Opened(Message):
    version: str
    #: Of the targets that the spec stands for. The other fields are those of the first.
    names: list[str]
    description: str
    timeout: float
    build_timeout: float
    exclusive: bool
    cases_per_kernel: int
    cases_per_batch: int


class Fuzz(Message):
    """Runs cases from `start`, until `stop` or a new kind of failure, or for about `seconds`
    after the first batch is built."""

    seed: int
    start: int
    stop: int
    seconds: float
    #: On the `monotonic` clock, which the processes of one machine share.
    deadline: float
    thinning: Thinning = Thinning()
    #: Of the known bugs.
    extents: list[Extent] = []
    guidance: Guidance = Guidance()


class Kept(Message):
    """The cases that took a search to something new, with the number of edges that it reached in all."""

    edges: int
    cases: list[Case]


class Drawn(Message):
    case: Case
    choices: list[int]
    signature: frozenset[str]


class Failure(Struct):
    index: int
    drawn: Drawn
    #: Its first bug is the one that this is a sample of.
    verdict: Verdict
    features: Features = frozenset()
    #: The cases, as (start, stop), that the same process had run before.
    history: list[tuple[int, int]] = []
    #: If it timed out, that was under the longer limit.
    was_patient: bool = False


class Stall(Struct):
    """A failure that took long: a hang, or the death of a worker."""

    key: str
    features: Features
    stall_class: StallClass
    seconds: float


class Progress(Message):
    #: The first case that has not run.
    stop: int
    cells: list[tuple[Cell, int]] = []
    #: A sample of the hashes of their inputs.
    inputs: bytes = b""
    #: Clean refusals, by one message of those that differ only in their numbers.
    refusals: dict[str, int] = {}
    #: Cases in which no result was compared, by the reason.
    uncompared: dict[str, int] = {}
    failed: int = 0
    #: The bugs that those showed, by key and features.
    failures: list[tuple[str, Features, int]] = []
    #: The first and the smallest of them.
    samples: list[Failure] = []
    stalls: list[Stall] = []
    #: Cases that were thinned out.
    skipped: int = 0
    #: Those of the backend that this worker has not sent yet.
    notices: list[str] = []
    #: The digests of the user's files that it has read since.
    sources: dict[str, str] = {}
    #: Lines and branches of the kernel, with whether they have run.
    reach: list[tuple[Point, bool]] = []
    kept: list[Kept] = []
    #: The most memory that the worker has held, in bytes.
    resident: int = 0


class Redraw(Message):
    """Asks for the `Progress` that a case would have given, had it not taken its worker with it."""

    seed: int
    index: int
    verdict: Verdict
    seconds: float
    extents: list[Extent]
    guidance: Guidance = Guidance()


class Prepare(Message):
    """Builds at once what the next `Check`s need."""

    cases: list[Case]


class Done(Message):
    pass


class Check(Message):
    case: Case
    wants_diff: bool = True


class Candidate(Message):
    """While shrinking: asks whether a case shows the same bug."""

    case: Case
    #: The smallest failing case so far, whenever that has changed.
    smallest: Drawn | None = None


class Checked(Message):
    verdict: Verdict | None
    #: The wrong bytes; or, after a crash, what was printed.
    diff: str = ""
    #: The message of a clean refusal.
    refusal: str = ""
    #: How many of its earlier calls had been made when it failed.
    calls: int = 0
    device: DeviceName = ""


class Admit(Message):
    """Vets a stored case without running it, and asks for it as it is `Drawn` today."""

    case: Case


class Recall(Message):
    """Asks for the last `Draws` in these ranges of a campaign: one of each shape and data, with how many share it."""

    seed: int
    ranges: list[tuple[int, int]]
    most: int


class Vary(Message):
    """Asks for `Draws` that each differ in one choice, and in their data, from one of these lists of choices."""

    seed: int
    parents: list[list[int]]
    count: int


class Draws(Message):
    #: Each with its number of calls, or with the position of its parent; -1 for one that is not next to any.
    cases: list[tuple[Drawn, int]]


class Sample(Message):
    """Asks what the generator can draw, as far as it shows in this many seconds of CPU time. No case is run."""

    seconds: float


class Sampled(Message):
    drawable: Drawable


class Document(Message):
    case: Case
    #: Asks for the short reproducer of a bug of this kind.
    short_for: Kind | None = None
    #: Both as in an `Expectation`.
    limits: tuple[int, int] | None = None
    sought: Kind | None = None


class Record(Message):
    """Asks for the files that make a case's launches again without a GPU. They come as a `Documented`."""

    case: Case
    limits: tuple[int, int] | None = None


class Documented(Message):
    files: dict[str, str] = {}
    versions: dict[str, str] = {}
    remarks: list[str] = []
    #: The rest of the reproducer: copies of the user's files, and long data.
    carried: dict[str, bytes] = {}
    #: Of the backend that wrote it.
    device: DeviceName = ""

    @property
    def reproducer(self) -> dict[str, str | bytes]:
        return {**self.files, **self.carried}

    def with_reproducer(self, files: Mapping[str, str | bytes]) -> "Documented":
        texts = {name: content for name, content in files.items() if isinstance(content, str)}
        carried = {name: content for name, content in files.items() if isinstance(content, bytes)}
        return msgspec.structs.replace(self, files=texts, carried=carried)

    def contents(self) -> dict[str, bytes]:
        return {name: text.encode() for name, text in self.files.items()} | self.carried


class Map(Message):
    case: Case


class Mapped(Message):
    regions: list[RegionMap] = []


class Shrink(Message):
    """The worker answers with `Candidate`s, which the parent answers in turn, and at last with a `Drawn`.

    A `Checked` has a verdict only for the same bug, and `Done` in its place says that time is up.
    """

    case: Case
    choices: list[int]


class Failed(Message):
    text: str
    #: None for a fault of stridefuzz.
    exit_status: int | None


_decoder = msgspec.msgpack.Decoder(
    Open | Opened | Fuzz | Drawn | Progress | Redraw | Prepare | Done | Check | Checked | Document | Documented
    | Admit | Candidate | Recall | Vary | Draws | Map | Mapped | Shrink | Kept | Sample | Sampled | Record | Failed,
    dec_hook=decode_knobs,
)  # fmt: skip


def send(connection: Connection, message: Message) -> None:
    connection.send_bytes(msgspec.msgpack.encode(message))


def receive(connection: Connection) -> Any:
    return _decoder.decode(connection.recv_bytes())
