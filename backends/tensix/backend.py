"""Runs a reshard on the model: the host writes, the planner moves, and the host reads back."""

from collections.abc import Callable
from importlib.metadata import version
from itertools import pairwise
from typing import Any, Literal

from msgspec import Struct

from stridefuzz.backends.base import Direct, Files
from stridefuzz.backends.reproducer.loading import Loading
from stridefuzz.backends.tensix import host, reproducer
from stridefuzz.backends.tensix.faults import fault
from stridefuzz.backends.tensix.job import Job
from stridefuzz.backends.tensix.memory import StepMemory
from stridefuzz.backends.tensix.planner import Planner, plan
from stridefuzz.backends.tensix.planning import planning_script
from stridefuzz.backends.tensix.stack import Stack
from stridefuzz.backends.tensix.tensor import ChipTensor
from stridefuzz.oracles.case import data
from stridefuzz.oracles.case.chips import CHIPS, Chip
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.exchange import Expectation, Kind, Outcome, Refusal, Region, Setup
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.reshard import Reshard

# Firmware and kernels lie below this.
_L1_START = 128 << 10
_L1_GAP = 16 << 10
_DRAM_BASES = (1 << 30, 1 << 20)
# A prime, so that a long stretch of poison does not repeat itself at any stride in use.
_POISON_PERIOD = 65_521


class TensixKnobs(Struct, frozen=True, forbid_unknown_fields=True):
    chip: Literal["wormhole", "blackhole", "blackhole-10x11"] = "wormhole"


class PlannerDeclined(Exception):
    """A planner does not handle a job."""


class PlannerFailed(Exception):
    """A planner raised an exception. The arguments are its message and the line that it came from."""


def chip_of(case: Case[Reshard]) -> Chip:
    return CHIPS[case.knobs.typed(TensixKnobs).chip]


class TensixBackend(Direct[Reshard]):
    def __init__(
        self, planted: str | None, planner: Planner = plan, loading: Callable[[], Loading | None] = lambda: None
    ) -> None:
        """`loading` says how a reproducer gets hold of a user's planner."""
        self._planted, self._stack, self._loading = planted, fault.plant(planted, Stack(planner)), loading

    def run(self, built: None, case: Case[Reshard], setup: Setup) -> Outcome:
        return self._run(case, setup, StepMemory)

    def reproducer(self, case: Case[Reshard], expectation: Expectation) -> Files:
        if expectation.limits:
            return self._planning_script(case, expectation)
        steps: list[reproducer.Recording] = []

        def recording(*arguments: Any) -> StepMemory:
            steps.append(reproducer.Recording(*arguments))
            return steps[-1]

        outcome = self._run(case, Setup(expectation.initial), recording)
        planted = f"\nwith the planted fault '{self._planted}'" if self._planted else ""
        files: dict[str, str | bytes] = {"transfers.txt": reproducer.listing(case.describe() + planted, steps)}
        if outcome.stopped:
            files |= self._planning_script(case, expectation)
        elif steps:
            if outcome.refusal:
                ending = reproducer.refusal(outcome.refusal.message, outcome.finished)
            else:
                ending = "" if steps[-1].incidents else reproducer.read_back(self._stack.as_read_back(steps[-1].dst))
            files |= reproducer.script(planted, steps, ending, case, expectation)
        return files

    def _planning_script(self, case: Case[Reshard], expectation: Expectation) -> Files:
        if (loading := self._loading()) is None:
            return {}
        chip, dtype = chip_of(case), DTYPES[case.buffers[0].dtype]
        steps = [
            (step, Job.of(step, src, dst, dtype), _free_l1(chip, src, dst))
            for step, (src, dst) in zip(case.op.steps, pairwise(_tensors(case, chip)), strict=True)
        ]
        return {**planning_script(loading.statements, chip, steps, case, expectation), **loading.files}

    def versions(self) -> dict[str, str]:
        return {"tensix model": version("stridefuzz")}

    def _run(self, case: Case[Reshard], setup: Setup, make_memory: Callable[..., StepMemory]) -> Outcome:
        reshard, chip, dtype = case.op, chip_of(case), DTYPES[case.buffers[0].dtype]
        if reshard.start.space == "host":
            raise BadInput("tensix models a device, so its tensors must lie in dram or l1")
        poison, (src, *later) = data.poison(case.seed, 0, _POISON_PERIOD, setup.poison), _tensors(case, chip)
        _free_l1(chip, src)
        image = host.write(src, setup.initial["src"], setup.initial[src.name])
        regions = [Region(src.name, setup.initial[src.name], image)]
        for step, dst in zip(reshard.steps, later, strict=True):
            memory = make_memory(chip, src, dst, (image, setup.initial[dst.name]), poison)
            noc = self._stack.noc(memory, _free_l1(chip, src, dst))
            refusal = None
            try:
                self._stack.planner(Job.of(step, src, dst, dtype), noc)
                noc.barrier()
            except PlannerDeclined as error:
                # What it has sent already still arrives.
                noc.barrier()
                refusal = Refusal(str(error))
            except PlannerFailed as error:
                memory.report(Kind.CRASH, *error.args)
            src, image = dst, memory.result
            regions.append(Region(dst.name, setup.initial[dst.name], image))
            if refusal or memory.incidents:
                finished = frozenset(region.name for region in regions if refusal and region.name != dst.name)
                return Outcome(regions, list(memory.incidents.values()), refusal=refusal, finished=finished)
        elements, incidents = host.read(self._stack.as_read_back(src), image, poison)
        return Outcome([*regions, Region("dst", setup.initial["dst"], elements)], list(incidents))


def _tensors(case: Case[Reshard], chip: Chip) -> list[ChipTensor]:
    """The first, and the result of each step."""
    reshard, itemsize = case.op, DTYPES[case.buffers[0].dtype].bits // 8
    storages = reshard.start, *(step.to for step in reshard.steps)
    return [
        _place(ChipTensor(stage.name, stage.shape, itemsize, storage, chip), chip, stage.number)
        for stage, storage in zip(reshard.stages(), storages, strict=True)
    ]


def _place(tensor: ChipTensor, chip: Chip, number: int) -> ChipTensor:
    """Puts each tensor at the other end of memory from the one before."""
    if tensor.storage.space != "l1":
        tensor.put_at(_DRAM_BASES[number % 2])
    else:
        tensor.put_at((chip.l1_bytes - tensor.bank_bytes) & -chip.dram_align if number % 2 else _L1_START)
    return tensor


def _free_l1(chip: Chip, *tensors: ChipTensor) -> range:
    """What is left between the tensors."""
    low = high = 0
    for tensor in tensors:
        if tensor.storage.space == "l1":
            low, high = (tensor.bank_bytes, high) if tensor.base == _L1_START else (low, tensor.bank_bytes)
    free = range(_L1_START + low + _L1_GAP, chip.l1_bytes - high - _L1_GAP)
    if len(free) < _L1_START:
        names = " and ".join(tensor.name for tensor in tensors)
        raise BadInput(f"too little of a core's L1 is left beside the {low + high:,} bytes of {names}")
    return free
