"""What a reshard means: the bytes of every bank after each step, and not only what comes back."""

from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.chips import Chip
from stridefuzz.oracles.case.dtypes import DTYPES, DType
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.exchange import Expectation
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.reshard import Crop, Padding, Reshard, ReshardStep, Stage
from stridefuzz.oracles.meaning.base import Meaning
from stridefuzz.oracles.meaning.images import Images
from stridefuzz.oracles.meaning.padding import padded
from stridefuzz.oracles.meaning.reshard.pages import Pages


def after(step: ReshardStep, tensor: np.ndarray, dtype: DType) -> np.ndarray:
    """The bit patterns of the tensor that `step` makes."""
    if isinstance(step, Padding):
        return padded(tensor, step.widths, np.array(step.value, dtype.numpy).view(dtype.pattern))
    if isinstance(step, Crop):
        return tensor[tuple(slice(*axis) for axis in step.ranges)]
    return tensor


class ReshardMeaning(Meaning):
    """Each tensor has an image of its name. The padding of its pages may hold anything; other slots are guarded."""

    def __init__(self, chip: Callable[[Case[Reshard]], Chip]) -> None:
        """`chip` says what a case runs on. It is not asked about a case that stays on the host."""
        self._chip = chip

    def expect(self, case: Case[Reshard], prefill: int = 0) -> Expectation:
        dtype, placed = DTYPES[case.buffers[0].dtype], self.placed(case)
        tensors = [Buffer(stage.name, dtype.name, pages.size, "output") for stage, pages in placed]
        memory = Images(replace(case, buffers=(*case.buffers, *tensors)), prefill)
        tensor = memory.read("src").reshape(placed[0][0].shape)
        for stage, pages in placed:
            tensor, offsets = after(stage.step, tensor, dtype), pages.offsets()
            memory.write(stage.name, offsets, tensor)
            if tensor.size < pages.size:
                padding = memory.expectation.images[stage.name].unjudged = self._writable(pages)
                padding[offsets] = False
        memory.write("dst", slice(None), tensor.ravel())
        memory.expectation.images["dst"].outputs = np.arange(tensor.size).reshape(tensor.shape)
        return memory.expectation

    def _writable(self, pages: Pages) -> np.ndarray:
        return pages.in_pages()

    def placed(self, case: Case[Reshard]) -> list[tuple[Stage, Pages]]:
        reshard, itemsize = case.op, DTYPES[case.buffers[0].dtype].bits // 8
        chip, stages = None if reshard.start.space == "host" else self._chip(case), reshard.stages()
        for stage in stages:
            if chip and not stage.step.to.fits(chip):
                raise BadInput(f"this {chip.name} has too few cores or banks for {stage.name} in {stage.step.to}")
        return [(stage, Pages(stage.shape, itemsize, stage.step.to, chip)) for stage in stages]


class WholeShardMeaning(ReshardMeaning):
    """For a runtime that gives a tensor all its slots, so that kernels may write short and empty shards in full."""

    def _writable(self, pages: Pages) -> np.ndarray:
        return np.ones(pages.size, bool) if pages.storage.sharding else pages.in_pages()
