"""Writes down a run: as a listing of its transfers, and as a script that replays them with numpy alone."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from stridefuzz.backends.base import Files
from stridefuzz.backends.reproducer.python import copy_of, python_script, without_red_zones
from stridefuzz.backends.tensix import host
from stridefuzz.backends.tensix.memory import Load, StepMemory
from stridefuzz.backends.tensix.tensor import FIRST_DRAM_BANK, NODE, ChipTensor
from stridefuzz.oracles.case.chips import Chip
from stridefuzz.oracles.case.exchange import Expectation
from stridefuzz.oracles.case.model import Case

_MOST_TRANSFERS = 2000


class Recording(StepMemory):
    """Keeps each call that a step makes."""

    def __init__(
        self, chip: Chip, src: ChipTensor, dst: ChipTensor, contents: tuple[bytes, bytes], poison: np.ndarray
    ) -> None:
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
        for src, dst, size in transfers.T.tolist():
            self.calls.append(f"chip.{verb}({_place(src)}, {_place(dst)}, {size})  # {line}")
        for src, dst, size in transfers.T[:room].tolist():
            self.listing.append(f"  {line}: {size} bytes from {self.describe(src)} to {self.describe(dst)}")


def listing(heading: str, steps: list[Recording]) -> str:
    lines = [heading]
    for step in steps:
        lines += step.listing if step.is_whole else [*step.listing, f"  (only the first {_MOST_TRANSFERS} are listed)"]
    return "\n".join([*lines, ""])


def script(heading: str, steps: list[Recording], ending: str, case: Case, expectation: Expectation) -> Files:
    """`ending` is the code after the last step."""
    chip, first = steps[0].chip, steps[0].src
    lines = [f"chip = Model(packet={chip.packet_bytes}, l1_align={chip.l1_align}, dram_align={chip.dram_align})"]
    lines += ["", f"# The host has written {first.name}.", _allocation(first)]
    for step in steps:
        lines += ["", f"# From {step.src.name} to {step.dst.name}.", _allocation(step.dst), *step.calls]
    names = [first.name, *(step.dst.name for step in steps), "dst"]
    # Until the host reads back, nothing is expected of `dst`.
    initial = expectation.initial | {name: expectation.images[name].expected for name in (first.name, "dst")}
    return python_script(
        case,
        replace(expectation, initial=initial),
        f"Replays the transfers that were made, on a model of the chip. Exits 1 on the bug.{heading}",
        "\n".join([*lines, "", ending]),
        blocks=without_red_zones(expectation, names),
        definitions=copy_of(Path(__file__).with_name("prelude.py")),
    )


def refusal(message: str, finished: Iterable[str]) -> str:
    """The tensors of earlier steps are compared all the same."""
    judged = "".join(f'buffers["{name}"].right_after_refusal = ()\n' for name in sorted(finished))
    return f"{judged}raise Refused({message!r})"


def read_back(tensor: ChipTensor) -> str:
    """`tensor` is the last one, as the host sees it."""
    size, row = tensor.run * tensor.itemsize, tensor.width * tensor.itemsize
    reads = [
        f"    chip.read({_place(int(address))}, {min(size, row - run * size)}),\n"
        for (_, run), address in np.ndenumerate(host.run_addresses(tensor))
    ]
    return f"""# The host reads {tensor.name} back.\nbuffers["dst"].fill(b"".join([\n{"".join(reads)}]))"""


def _place(address: int) -> str:
    node, offset = divmod(address, NODE)
    return f"l1({node}, {offset:#x})" if node < FIRST_DRAM_BANK else f"dram({node - FIRST_DRAM_BANK}, {offset:#x})"


def _allocation(tensor: ChipTensor) -> str:
    return f'chip.next_tensor(buffers["{tensor.name}"].content, {", ".join(map(_place, tensor.starts.tolist()))})'
