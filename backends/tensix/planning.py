"""The reproducer of a planner that raises or never ends: it calls the planner on copies of what that is given."""

import inspect
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from stridefuzz.backends.base import Files
from stridefuzz.backends.reproducer.python import copy_of, python_script
from stridefuzz.backends.tensix.job import Job
from stridefuzz.backends.tensix.tensor import ChipTensor
from stridefuzz.oracles.case.chips import FACE, TILE, Chip
from stridefuzz.oracles.case.exchange import Expectation
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.reshard import Crop, Padding, ReshardStep, Sharding, Storage, dimensions, round_up

_HEADING = "Calls a planner for each step, and exits with status 1 if it raises or never ends. No data is moved."
_STAND_INS = f'''\
"""What a planner is given."""

from __future__ import annotations

from types import SimpleNamespace

TILE, FACE, source_line, Kind = {TILE}, {FACE}, "{{}}:{{}}".format, SimpleNamespace(PROMISE=None)


class Struct(SimpleNamespace):
    def __init_subclass__(cls, **options):
        pass


class Padding(Struct):
    pass


class Crop(Struct):
    pass


class NoMemory(Struct):
    def __getattr__(self, name):
        return lambda *arguments: []
'''
_BODY = """\
{load}from dataclasses import replace
from tensix_model import Chip, ChipTensor, Crop, Job, Noc, NoMemory, Padding, Sharding, Storage, Struct

chip = {chip!r}
try:
{steps}except NotImplementedError as error:
    raise Refused(error)
"""
_STEP = """\
    src = {src}
    dst = {dst}
    src.put_at({job.src.base:#x}), dst.put_at({job.dst.base:#x})
    job = replace(Job.of({step}, src, dst, Struct(numpy="u1")), fill={job.fill!r})
    noc = Noc(NoMemory(chip=chip), {free})
    kernel(job, noc), noc.barrier()
"""
_COPIED: tuple[Callable[..., object], ...] = round_up, dimensions, Chip, Sharding, Storage
_OUR_IMPORT = re.compile(r"^from stridefuzz.*\n", re.M)


def planning_script(
    load: str, chip: Chip, steps: Sequence[tuple[ReshardStep, Job, range]], case: Case, expectation: Expectation
) -> Files:
    """`load` binds the planner to `kernel`. Each step comes with its job, and with the L1 that is free."""
    calls = (
        _STEP.format(src=_tensor(job.src), dst=_tensor(job.dst), step=_step(step), job=job, free=free)
        for step, job, free in steps
    )
    body = _BODY.format(load=load, chip=chip, steps="".join(calls))
    definitions = [inspect.getsource(each) for each in _COPIED]
    modules = (copy_of(Path(__file__).with_name(f"{name}.py")) for name in ("tensor", "job", "noc"))
    model = "\n\n".join([_STAND_INS, *definitions, *(_OUR_IMPORT.sub("", text) for text in modules)])
    seconds = expectation.limits[1] if expectation.limits else 60
    return {**python_script(case, expectation, _HEADING, body, blocks={}, seconds=seconds), "tensix_model.py": model}


def _tensor(tensor: ChipTensor) -> str:
    return f"ChipTensor({tensor.name!r}, {tensor.shape}, {tensor.itemsize}, {tensor.storage!r}, chip)"


def _step(step: ReshardStep) -> str:
    if isinstance(step, Padding):
        return f"Padding(widths={step.widths}, value=0)"
    return f"Crop(ranges={step.ranges})" if isinstance(step, Crop) else "None"
