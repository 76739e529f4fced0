"""Makes a case's calls to ttnn, and returns the raw bytes of each tensor."""

import importlib
import traceback
from importlib.metadata import version
from typing import Any

import numpy as np

from stridefuzz.backends.base import Direct, Files
from stridefuzz.backends.tensix import host
from stridefuzz.backends.tensix.tensor import ChipTensor, windows
from stridefuzz.backends.ttnn import library
from stridefuzz.backends.ttnn.calls import calls, memory_config
from stridefuzz.backends.ttnn.device import device
from stridefuzz.backends.ttnn.guards import Guards
from stridefuzz.backends.ttnn.mode import Mode
from stridefuzz.backends.ttnn.reproducer import script, short_script
from stridefuzz.oracles.case.chips import TILE
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.exchange import Expectation, Grounds, Incident, Kind, Outcome, Refusal, Region, Setup
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.reshard import Reshard, Stage, dimensions, matrix_shape


class _TurnedDown(Exception):
    """ttnn raised an error, or made a tensor in another way than the case asks for. It holds a `Refusal`."""


class TtnnBackend(Direct[Reshard]):
    def __init__(self, planted: str | None = None) -> None:
        self._mode = Mode.current()
        library.load(self._mode)
        self._prelude = vars(importlib.import_module("stridefuzz.backends.ttnn.prelude"))
        if self._mode is not Mode.HOST:
            device()

    def run(self, built: None, case: Case[Reshard], setup: Setup) -> Outcome:
        return (_HostRun if _is_on_host(case) else _DeviceRun)(case, setup, self._prelude).run()

    def reproducer(self, case: Case[Reshard], expectation: Expectation) -> Files:
        return script(case, expectation, self._mode_for(case))

    def short_reproducer(self, case: Case[Reshard], expectation: Expectation, kind: Kind) -> Files:
        return short_script(case, expectation, self._mode_for(case), kind)

    def _mode_for(self, case: Case[Reshard]) -> Mode:
        """A reproducer may be written where there is no device."""
        with_device = Mode.CARD if self._mode is Mode.HOST else self._mode
        return Mode.HOST if _is_on_host(case) else with_device

    def versions(self) -> dict[str, str]:
        if self._mode is Mode.HOST:
            return {"ttnn": version("ttnn"), "device": "none"}
        chip, simulated = device().chip, "simulated " * (self._mode is Mode.SIMULATED)
        found = f"{simulated}{chip.name}, {dimensions(chip.grid)} cores, {chip.dram_banks} DRAM banks"
        return {"ttnn": version("ttnn"), "device": found}

    def remarks(self, case: Case[Reshard]) -> list[str]:
        if self._mode is not Mode.SIMULATED or _is_on_host(case):
            return []
        return ["this ran on a simulator; an Unimplemented, Untested or Unsupported error may be a limit of its own"]


def _is_on_host(case: Case[Reshard]) -> bool:
    return case.op.start.space == "host"


class _HostRun:
    def __init__(self, case: Case[Reshard], setup: Setup, prelude: dict[str, Any]) -> None:
        self.outcome = Outcome([], [])
        self._case, self._initial, self._stages = case, setup.initial, case.op.stages()
        dtype = DTYPES[case.buffers[0].dtype]
        self._itemsize = dtype.bits // 8
        src = np.frombuffer(setup.initial["src"], dtype.pattern if dtype.name == "bf16" else dtype.numpy)
        self._names: dict[str, Any] = prelude | {"src": src.reshape(case.op.shape).copy()}

    def run(self) -> Outcome:
        try:
            self._run_steps()
        except _TurnedDown as ending:
            (self.outcome.refusal,) = ending.args
            self.outcome.finished = frozenset(region.name for region in self.outcome.regions)
        self._record("src", self._names["src"].tobytes())
        return self.outcome

    def _run_steps(self) -> None:
        for stage, call in zip(self._stages, calls(self._case), strict=True):
            self._step(stage, call)
            if self.outcome.events:
                return
        if (result := self._evaluate(f"read_back({stage.name})")).shape != stage.shape:
            self._wrong_shape("dst", result.shape, stage)
        else:
            self._record("dst", result.tobytes())

    def _step(self, stage: Stage, call: str) -> None:
        tensor = self._make(stage, call)
        if self.outcome.events:
            return
        content = self._names["host_bytes"](tensor)
        if stage.number > 1 and stage.step.to.layout == "row-major":
            # A result may keep the padding that the shards of its source had.
            padded = content.view(f"u{self._itemsize}").reshape(tuple(tensor.padded_shape))
            content = padded[(0,) * (padded.ndim - len(stage.shape)) + tuple(map(slice, stage.shape))]
        elif stage.number > 1 and _has_more_padding(stage, tensor, TILE):
            raise _TurnedDown(Refusal("ttnn gave the result more padding than its placement needs"))
        self._record(stage.name, content.tobytes())

    def _make(self, stage: Stage, call: str) -> Any:
        grounds = Grounds.DECLINED if stage.number > 1 else Grounds.ERROR
        tensor = self._names[stage.name] = self._evaluate(call, grounds)
        if tuple(tensor.shape) != stage.shape:
            self._wrong_shape(stage.name, tuple(tensor.shape), stage)
        return tensor

    def _evaluate(self, call: str, grounds: Grounds = Grounds.ERROR) -> Any:
        """`grounds` are those of a check of ttnn's that fails. Only a step may be declined."""
        # The text is ours. Only validated numbers and names from our own tables go into it.
        try:
            return eval(call, self._names)
        except (RuntimeError, ValueError, IndexError) as error:
            if not _is_from_ttnn(error):
                raise
            is_check = self._names["is_refusal"](error)
            raise _TurnedDown(Refusal(library.gist(error), grounds if is_check else Grounds.ERROR)) from None

    def _record(self, name: str, content: bytes) -> None:
        before = self._initial[name]
        if len(content) == len(before):
            self.outcome.regions.append(Region(name, before, content))
        else:
            self._report(Kind.MISMATCH, name, f"{name} takes {len(content):,} bytes, expected {len(before):,}")

    def _wrong_shape(self, name: str, shape: tuple[int, ...], stage: Stage) -> None:
        text = f"{name} has the shape {dimensions(shape)}, not {dimensions(stage.shape)}"
        self.outcome.events.append(Incident(Kind.MISMATCH, text, name, "Tensor.shape"))

    def _report(self, kind: Kind, name: str, text: str) -> None:
        self.outcome.events.append(Incident(kind, text, name))


class _DeviceRun(_HostRun):
    def __init__(self, case: Case[Reshard], setup: Setup, prelude: dict[str, Any]) -> None:
        super().__init__(case, setup, prelude)
        self._device = device()
        self._device.forget_old_kernels()
        self._names["device"] = self._device.handle
        self._guards = Guards(self._device, case.seed, setup.poison)
        self._before: tuple[ChipTensor, bytes] | None = None

    def _step(self, stage: Stage, call: str) -> None:
        model = ChipTensor(stage.name, stage.shape, self._itemsize, stage.step.to, self._device.chip)
        self._guards.make_room(model, self._initial[stage.name])
        try:
            tensor = self._make(stage, call)
        finally:
            # A call that raises may have started kernels, which would write into the next case's memory.
            self._evaluate("ttnn.synchronize_device(device)")
            self.outcome.regions += self._guards.changed()
            if self._before:
                self._check_source(*self._before, stage)
        if tuple(tensor.shape) != stage.shape:
            return
        model.put_at(tensor.buffer_address())
        if not (surprise := self._surprise(stage, tensor, model)):
            self._before = model, self._read(model)
            self._record(stage.name, self._before[1])
        elif stage.number == 1:
            raise _TurnedDown(Refusal(f"ttnn gave the result {surprise}", Grounds.ERROR))
        else:
            # An operation may lay its result out in a way of its own. Its elements must be right all the same.
            self._before, elements = None, self._evaluate(f"read_back({stage.name})").tobytes()
            self._record(stage.name, host.write(model, elements, self._initial[stage.name]))

    def _surprise(self, stage: Stage, tensor: Any, model: ChipTensor) -> str:
        """How a tensor differs from its model, so that its raw bytes cannot be found."""
        if _placement(tensor.memory_config()) != _placement(self._evaluate(memory_config(stage.step.to))):
            return "another placement than it was asked for"
        if stage.number > 1 and _has_more_padding(stage, tensor, model.page_width):
            return "more padding than its placement needs"
        return "wider pages than its placement needs" if tensor.buffer_page_size() != model.page_bytes else ""

    def _read(self, model: ChipTensor) -> bytes:
        return self._device.read(self._device.nodes(model), model.base, model.bank_bytes)

    def _check_source(self, source: ChipTensor, before: bytes, stage: Stage) -> None:
        """An operation may fill the padding of its source, but must leave the elements."""
        if (now := self._read(source)) == before:
            return
        places, _ = source.locate(source.addresses(np.arange(source.rows), np.arange(source.width)))
        was, is_now = (windows(content, source.itemsize)[places] for content in (before, now))
        if (changed := np.argwhere(was != is_now)).size:
            text = f"the source {source.name} changed, first in row {changed[0, 0]}, column {changed[0, 1]}"
            self._report(Kind.CLOBBER, stage.name, text)


def _has_more_padding(stage: Stage, tensor: Any, page_width: int) -> bool:
    shapes = (matrix_shape(shape, stage.step.to.layout) for shape in (stage.shape, tuple(tensor.padded_shape)))
    return len({(height, -(-width // page_width)) for height, width in shapes}) > 1


def _is_from_ttnn(error: Exception) -> bool:
    """Its C++ code raises `RuntimeError`, which ours never does. Its operations are called through its Python code."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__))
    return type(error) is RuntimeError or any(module.partition(".")[0] == "ttnn" for module in modules)


def _placement(config: Any) -> tuple:
    spec = config.shard_spec
    return config.buffer_type, config.memory_layout, spec and (spec.grid, list(spec.shape), spec.orientation)
