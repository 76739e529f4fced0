"""Writes down a run: as a listing of its transfers, and as a script that replays them with Python alone."""

import textwrap
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from stridefuzz.backends.tensix import host
from stridefuzz.backends.tensix.memory import Load, Memory
from stridefuzz.backends.tensix.tensor import FIRST_DRAM_BANK, NODE, Tensor
from stridefuzz.oracles.case.chips import Chip
from stridefuzz.oracles.case.exchange import Expectation, Image

_MOST_TRANSFERS = 2000
_MOST_BYTES = 1 << 16


class Recording(Memory):
    """Keeps each call that a step makes."""

    def __init__(self, chip: Chip, src: Tensor, dst: Tensor, contents: tuple[bytes, bytes], poison: np.ndarray) -> None:
        super().__init__(chip, src, dst, contents, poison)
        self.calls: list[str] = []
        self.listing = [f"\nfrom {src.name} at {src.base:#x} to {dst.name} at {dst.base:#x}"]
        self.is_whole = True

    def add_scratch(self, address: int, size: int) -> None:
        self.calls.append(f"chip.scratch({_place(address)}, {size})")
        super().add_scratch(address, size)

    def fetch(self, transfers: np.ndarray, where: str) -> list[Load]:
        self._record("send", transfers, where)
        return super().fetch(transfers, where)

    def store(self, loads: list[Load]) -> None:
        if self.calls and self.calls[-1].startswith("chip.send"):
            self.calls.append("chip.barrier()")
        super().store(loads)

    def copy(self, transfers: np.ndarray, where: str) -> None:
        self._record("copy", transfers, where)
        super().store(super().fetch(transfers, where))

    def write(self, address: int, content: bytes, where: str) -> None:
        period = (content * 2).find(content, 1)
        self.calls.append(f'chip.store({_place(address)}, "{content[:period].hex()}" * {len(content) // period})')
        super().write(address, content, where)

    def _record(self, verb: str, transfers: np.ndarray, where: str) -> None:
        line, room = " ".join(where.partition(": ")[0].split()), max(_MOST_TRANSFERS + 1 - len(self.listing), 0)
        self.is_whole &= transfers.shape[1] <= room
        for src, dst, size in transfers.T[:room].tolist():
            self.calls.append(f"chip.{verb}({_place(src)}, {_place(dst)}, {size})  # {line}")
            self.listing.append(f"  {line}: {size} bytes from {self.describe(src)} to {self.describe(dst)}")


def listing(heading: str, steps: list[Recording]) -> str:
    lines = [heading]
    for step in steps:
        lines += step.listing if step.is_whole else [*step.listing, f"  (only the first {_MOST_TRANSFERS} are listed)"]
    return "\n".join([*lines, ""])


def can_replay(steps: list[Recording], expectation: Expectation) -> bool:
    """A script has every transfer and every byte, so only a small case gets one."""
    return bool(steps) and all(step.is_whole for step in steps) and len(expectation.initial["src"]) <= _MOST_BYTES


def script(heading: str, steps: list[Recording], read_back: Tensor | None, expectation: Expectation) -> str:
    """`read_back` is the last tensor as the host sees it, if the run came so far."""
    chip, first, images = steps[0].chip, steps[0].src, expectation.images
    lines = [f"chip = Model(packet={chip.packet_bytes}, l1_align={chip.l1_align}, dram_align={chip.dram_align})"]
    lines += ["", f"# The host writes {first.name}.", _allocation(first), *_contents("put", first, images[first.name])]
    for step in steps:
        dst, image = step.dst, images[step.dst.name]
        lines += ["", f"# From {step.src.name} to {dst.name}.", _allocation(dst), *step.calls]
        lines += _contents("expect", dst, image)
        guarded = ~_outputs(image) if image.unjudged is None else ~(_outputs(image) | image.unjudged)
        lines += [f"chip.expect_untouched({place}, {stop - start})" for place, start, stop in _spans(dst, guarded)]
    if read_back:
        lines += ["", f"# The host reads {read_back.name} back."]
        rows = np.frombuffer(images["dst"].expected, np.uint8).reshape(read_back.rows, -1)
        size = read_back.run * read_back.itemsize
        for (row, run), address in np.ndenumerate(host.run_addresses(read_back)):
            lines.append(f'chip.expect({_place(int(address))}, "{rows[row, run * size :][:size].tobytes().hex()}")')
    heading = textwrap.indent(f"Run: python repro.py\nIt replays the transfers that were made.\n\n{heading}", "# ")
    model = Path(__file__).with_name("prelude.py").read_text().partition("\n\n")[2]
    return "\n".join([heading, "", model, "", *lines, 'print("passed")', ""])


def _place(address: int) -> str:
    node, offset = divmod(address, NODE)
    return f"l1({node}, {offset:#x})" if node < FIRST_DRAM_BANK else f"dram({node - FIRST_DRAM_BANK}, {offset:#x})"


def _allocation(tensor: Tensor) -> str:
    return f"chip.next_tensor({tensor.bank_bytes}, {', '.join(map(_place, tensor.starts.tolist()))})"


def _outputs(image: Image) -> np.ndarray:
    mask = np.zeros(len(image.expected) * 8 // image.dtype.bits, bool)
    mask[image.output_offsets()] = True
    return mask


def _contents(verb: str, tensor: Tensor, image: Image) -> Iterator[str]:
    for place, start, stop in _spans(tensor, _outputs(image)):
        yield f'chip.{verb}({place}, "{image.expected[start:stop].hex()}")'


def _spans(tensor: Tensor, mask: np.ndarray) -> Iterator[tuple[str, int, int]]:
    """Each run of chosen elements in a bank: its place, and the bytes of the image at which it starts and stops."""
    for bank, chosen in enumerate(mask.reshape(tensor.starts.size, -1)):
        edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False)) * tensor.itemsize
        for start, stop in edges.reshape(-1, 2).tolist():
            before = bank * tensor.bank_bytes
            yield _place(int(tensor.starts[bank]) + start), before + start, before + stop
