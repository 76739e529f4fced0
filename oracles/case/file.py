"""The stored forms of a case: a JSON file, and a seed that fits on one line."""

import base64
import re
import zlib
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.case.knobs import decode_knobs
from stridefuzz.oracles.case.model import Case

#: Covers the fields below and every bit that `data` derives from a seed. Format 2 only adds fields to format 1.
FORMAT = 2
MAX_FILE_BYTES = 64 << 20
_VOCABULARY = ("status", "device", "family", "dtype", "role", "placements", "data")
# Lists of bit patterns may fill a file. All the rest is small, and takes some hundred times its size as objects.
_LONG_VALUES = re.compile(rb'"values"\s*:\s*\[[\d\s,]{65536,}+\]')
_MOST_PARTS = 250_000
_SEED = re.compile(r"sf(\d{1,9})_([\w-]*)", re.ASCII)

DeviceName = Literal["", "cpu", "interpreter", "gpu"]


class Condition(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """On one measure of a case or of its symptoms."""

    of: str
    at_least: int | None = None
    at_most: int | None = None
    #: Its remainder must be among `remainders`.
    modulo: Annotated[int, Meta(ge=1)] = 1
    remainders: tuple[int, ...] = (0,)
    none_of: tuple[str, ...] = ()

    def holds(self, value: int | str | frozenset[str]) -> bool:
        if not isinstance(value, int):
            return value not in self.none_of if isinstance(value, str) else value.isdisjoint(self.none_of)
        is_low = self.at_least is not None and value < self.at_least
        is_high = self.at_most is not None and value > self.at_most
        return not (is_low or is_high) and value % self.modulo in self.remainders

    def __str__(self) -> str:
        if self.at_least is not None and self.at_least == self.at_most:
            return f"{self.of} = {self.at_least}"
        parts = [
            f"{self.of} {sign} {bound}"
            for sign, bound in ((">=", self.at_least), ("<=", self.at_most))
            if bound is not None
        ]
        if self.modulo > 1:
            is_tail = len(self.remainders) == self.modulo - 1 > 1 and 0 not in self.remainders
            parts.append(
                f"{self.of} % {self.modulo} " + ("!= 0" if is_tail else f"= {' or '.join(map(str, self.remainders))}")
            )
        if self.none_of:
            parts.append(f"{self.of} not {' or '.join(self.none_of)}")
        return ", ".join(parts)


class Recorded(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A bug that a case showed when it was stored."""

    kind: Kind
    summary: str
    key: str
    signature: tuple[str, ...] = ()
    #: What held wherever it showed among the cases nearby. None if those have not been tried.
    only_if: tuple[Condition, ...] | None = None


class CaseFile(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    format: int
    #: A backend's name, or `file.py::name` relative to the project's root.
    target: str
    #: The planted fault to run it under.
    fault: str | None = None
    #: What showed it, of the devices that STRIDEFUZZ_DEVICE chooses among. Empty for a target that has no choice.
    device: DeviceName = ""
    #: In a corpus, an open entry must still fail as `bug` says. Any other case must pass.
    status: Literal["open", "fixed"] | None = None
    note: str = ""
    link: str = ""
    bug: Recorded | None = None
    #: Further bugs that the case showed.
    also: tuple[Recorded, ...] = ()
    #: The seeds of some cases near an open entry: those that showed its bug and no other, and those that passed.
    nearby: tuple[str, ...] = ()
    passed: tuple[str, ...] = ()
    case: Case

    @property
    def bugs(self) -> tuple[Recorded, ...]:
        return (self.bug, *self.also) if self.bug else ()

    @property
    def shown_on(self) -> str:
        """Release 0.2.0 stored no device, and had only Triton's interpreter for machines without a GPU."""
        return self.device or ("interpreter" if self.format == 1 else "")


class Versioned(Struct):
    format: int


def encode(value: object) -> bytes:
    """JSON that reads and merges well: one field to a line, but lists of numbers on one."""
    text = msgspec.json.format(msgspec.json.encode(value), indent=2).decode()
    numbers = re.compile(r"\[\n[-\d\s,]+\]")
    return (numbers.sub(lambda found: f"[{' '.join(found[0][1:-1].split())}]", text) + "\n").encode()


def decode(text: str | bytes) -> CaseFile:
    """What is wrong with a large file is found before its long lists are read."""
    text = text.encode() if isinstance(text, str) else text
    outline = _LONG_VALUES.sub(b'"values":[0]', text)
    if sum(map(outline.count, (b",", b"[", b"{"))) > _MOST_PARTS:
        raise BadInput(f"not a valid case: it has more than {_MOST_PARTS:,} parts, besides the values of its buffers")
    file = _decode(outline)
    if len(outline) == len(text):
        return file
    cases = [file.case, *(earlier.case for earlier in file.case.earlier if earlier.case)]
    if text.count(b",") > _MOST_PARTS + sum(buffer.length for case in cases for buffer in case.buffers):
        raise BadInput("not a valid case: it has more values than its buffers have elements")
    return _decode(text)


def _decode(text: bytes) -> CaseFile:
    try:
        check_format(msgspec.json.decode(text, type=Versioned).format)
        folded = msgspec.json.encode(_fold_case(msgspec.json.decode(text)))
        file = msgspec.json.decode(folded, type=CaseFile, dec_hook=decode_knobs)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise BadInput(f"not a valid case: {error}") from None
    if file.status == "open" and file.bug is None:
        raise BadInput('an open entry must say how it fails, under "bug"')
    file.case.validate()
    return file


def _fold_case(value: object, field: str = "") -> object:
    """Puts the words of our own vocabulary in lower case. Names and knobs are the user's, and stay."""
    if isinstance(value, dict) and field not in ("knobs", "defines"):
        return {name: _fold_case(each, name) for name, each in value.items()}
    if isinstance(value, list) and field != "values":
        return [_fold_case(each, field) for each in value]
    return value.lower() if isinstance(value, str) and field in _VOCABULARY else value


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise BadInput(f"{path}: the file is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    except UnicodeError:
        raise BadInput(f"{path}: the file is not UTF-8 text") from None


def read(path: Path) -> CaseFile:
    text = read_text(path)
    try:
        return decode(text)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None


def to_seed(file: CaseFile) -> str:
    bare = CaseFile(format=FORMAT, target=file.target, fault=file.fault, device=file.device, case=file.case)
    packed = zlib.compress(msgspec.json.encode(bare), 9)
    return f"sf{FORMAT}_{base64.urlsafe_b64encode(packed).decode().rstrip('=')}"


def from_seed(seed: str) -> CaseFile:
    # A log viewer may have wrapped the line.
    parts = _SEED.fullmatch("".join(seed.split()))
    if parts is None:
        raise BadInput(f"not a finding's seed, which is one word that starts with 'sf{FORMAT}_'")
    check_format(int(parts[1]))
    unpacker = zlib.decompressobj()
    try:
        text = unpacker.decompress(base64.urlsafe_b64decode(parts[2] + "=="), MAX_FILE_BYTES)
    except (ValueError, zlib.error):
        text = b""
    if not unpacker.eof or unpacker.unused_data:
        raise BadInput("the seed is cut off or damaged; copy the whole of it")
    return decode(text)


def check_format(number: int, newest: int = FORMAT) -> None:
    if number > newest:
        raise BadInput(f"format {number} is newer than this stridefuzz, which reads {newest}; upgrade stridefuzz")
    if number < 1:
        raise BadInput(f"there is no format {number}")
