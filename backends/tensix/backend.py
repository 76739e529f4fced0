"""Runs a reshard on the model: the host writes, the planner moves, and the host reads back."""

from collections.abc import Callable
from importlib.metadata import version
from typing import Literal

import numpy as np
from msgspec import Struct

from stridefuzz.backends.base import Backend
from stridefuzz.backends.tensix.faults import fault
from stridefuzz.backends.tensix.job import Job
from stridefuzz.backends.tensix.memory import Memory
from stridefuzz.backends.tensix.planner import Planner, plan
from stridefuzz.backends.tensix.stack import Stack
from stridefuzz.backends.tensix.tensor import NODE, Tensor
from stridefuzz.oracles.case.chips import CHIPS, Chip
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.exchange import Expectation, Kind, Outcome, Refusal, Region, Setup
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.reshard import Move, Reshard, Storage

_ON_HOST = Storage("host")
# Firmware and kernels lie below this.
_L1_START = 128 << 10
_L1_GAP = 16 << 10
_DRAM_BASES = (1 << 20, 1 << 30)
_MOST_LISTED = 2000


class TensixKnobs(Struct, frozen=True, forbid_unknown_fields=True):
    chip: Literal["wormhole", "blackhole"] = "wormhole"


class PlannerDeclined(Exception):
    """A planner does not handle a job."""


class PlannerFailed(Exception):
    """A planner raised an exception. The arguments are its message and the line that it came from."""


def chip_of(case: Case) -> Chip:
    return CHIPS[case.knobs.typed(TensixKnobs).chip]


class _ListedMemory(Memory):
    """Writes down each transfer, for a reproducer."""

    lines: list[str]

    def fetch(self, transfers: np.ndarray, where: str) -> list[tuple[np.ndarray, np.ndarray]]:
        sender = where.partition(": ")[0] or "host"
        for src, dst, size in transfers.T[: max(_MOST_LISTED - len(self.lines), 0)].tolist():
            self.lines.append(f"  {sender}: {size} bytes from {self.describe(src)} to {self.describe(dst)}")
        return super().fetch(transfers, where)


class TensixBackend(Backend):
    def __init__(self, planted: str | None, planner: Planner = plan) -> None:
        self._planted, self._stack = planted, fault.plant(planted, Stack(planner))

    def run(self, case: Case, setup: Setup) -> Outcome | Refusal:
        return self._run(case, setup, Memory)

    def reproducer(self, case: Case, expectation: Expectation) -> dict[str, str]:
        lines = [case.describe(), *([f"with the planted fault '{self._planted}'"] if self._planted else [])]

        def listed(chip: Chip, src: Tensor, dst: Tensor, contents: tuple[bytes, bytes], poison: np.ndarray) -> Memory:
            memory = _ListedMemory(chip, src, dst, contents, poison)
            memory.lines = lines
            lines.append(f"\nfrom {src.name} at {src.base:#x} to {dst.name} at {dst.base:#x}")
            return memory

        self._run(case, Setup(expectation.initial), listed)
        cut = [f"(only the first {_MOST_LISTED} lines are listed)"] if len(lines) >= _MOST_LISTED else []
        return {"transfers.txt": "\n".join([*lines, *cut, ""])}

    def versions(self) -> dict[str, str]:
        return {"tensix model": version("stridefuzz")}

    def _run(self, case: Case, setup: Setup, make_memory: Callable[..., Memory]) -> Outcome | Refusal:
        reshard, chip, dtype = case.op, chip_of(case), DTYPES[case.buffers[0].dtype]
        assert isinstance(reshard, Reshard)
        if reshard.start.space == "host":
            raise BadInput("tensix models a device, so its tensors must lie in dram or l1")
        stages, itemsize = reshard.stages(), dtype.bits // 8
        steps = [(stage.name, stage.shape, stage.step) for stage in stages]
        src, content = Tensor("src", reshard.shape, itemsize, _ON_HOST, chip), setup.initial["src"]
        poison, regions = Memory.poison(case.seed, setup.poison), []
        for number, (name, shape, step) in enumerate([*steps, ("dst", stages[-1].shape, Move(_ON_HOST))]):
            dst = Tensor(name, shape, itemsize, step.to, chip)
            free_l1 = _allocate(chip, src, dst, number % 2)
            memory = make_memory(chip, src, dst, (content, setup.initial[name]), poison)
            if name == "dst":
                _copy_as_host(Job.of(step, self._stack.as_read_back(src), dst, dtype), memory)
            elif number == 0:
                _copy_as_host(Job.of(step, src, dst, dtype), memory)
            else:
                try:
                    noc = self._stack.noc(memory, free_l1)
                    self._stack.planner(Job.of(step, src, dst, dtype), noc)
                    noc.barrier()
                except PlannerDeclined as error:
                    return Refusal(str(error))
                except PlannerFailed as error:
                    memory.report(Kind.CRASH, *error.args)
            src, content = dst, memory.result
            regions.append(Region(name, setup.initial[name], content))
            if memory.incidents:
                return Outcome(regions, list(memory.incidents.values()))
        return Outcome(regions, [])


def _allocate(chip: Chip, src: Tensor, dst: Tensor, side: int) -> range:
    """Puts `dst` at the other end of memory from `src`, and returns the L1 that is left between them."""
    if dst.storage.space != "l1":
        dst.base = _DRAM_BASES[side]
    else:
        dst.base = _L1_START if side else (chip.l1_bytes - dst.bank_bytes) & -chip.dram_align
    low, high = (
        tensor.bank_bytes if tensor.storage.space == "l1" else 0 for tensor in ((dst, src) if side else (src, dst))
    )
    free = range(_L1_START + low + _L1_GAP, chip.l1_bytes - high - _L1_GAP)
    if len(free) < _L1_START:
        raise BadInput(f"{src.name} and {dst.name} take {low + high:,} bytes of a core's L1, which leaves too little")
    return free


def _copy_as_host(job: Job, memory: Memory) -> None:
    """The host reaches any address, at any alignment and with any size."""
    for pieces in job.copies(NODE):
        memory.store(memory.fetch(np.array(pieces), ""))
