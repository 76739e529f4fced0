"""Runs the dma family: splits, builds a design of FIFOs, lowers it and simulates that."""

import gc
import traceback
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from pathlib import Path

from stridefuzz.backends.aie.build import build, l2_buffers, record_buffer, sample_design
from stridefuzz.backends.aie.command import MlirCommand
from stridefuzz.backends.aie.compile import compile_design
from stridefuzz.backends.aie.design import Design
from stridefuzz.backends.aie.emit import emit
from stridefuzz.backends.aie.faults import fault
from stridefuzz.backends.aie.hardware import DEVICES
from stridefuzz.backends.aie.lowering import lower
from stridefuzz.backends.aie.plan import DmaKnobs, DmaPlan
from stridefuzz.backends.aie.problems import RulesBroken
from stridefuzz.backends.aie.reproducer import command_script, data_script, running_script, splitting_script
from stridefuzz.backends.aie.simulator.host import poison_of, simulate
from stridefuzz.backends.aie.spelling import Spelling, find_spelling
from stridefuzz.backends.aie.split import Piece, Splitter, flaw
from stridefuzz.backends.base import Backend, Files, shape_of
from stridefuzz.backends.reproducer.loading import Loading
from stridefuzz.backends.toolchain.process import files_named
from stridefuzz.oracles.case.dma import Dma, record_name
from stridefuzz.oracles.case.errors import BadInput, Untested
from stridefuzz.oracles.case.exchange import Expectation, Grounds, Incident, Kind, Outcome, Refusal, Region, Setup
from stridefuzz.oracles.case.model import Case

# A case makes thousands of objects and frees them all. Collections in between would take a third of its time.
_OBJECTS_PER_COLLECTION = 100_000


class AieBackend(Backend[Dma, Design]):
    # Designs are large, and quick to make.
    kept_builds = 0

    def __init__(
        self,
        planted: str | None,
        split: Splitter | None = None,
        command: Sequence[str] = (),
        loading: Callable[[], Loading | None] = lambda: None,
    ) -> None:
        """`loading` says how a reproducer gets hold of a user's splitter."""
        gc.set_threshold(_OBJECTS_PER_COLLECTION)
        self._planted, self._loading = planted, loading
        self._plan = fault.plant(planted, replace(DmaPlan(), split=split) if split else DmaPlan())
        self._command = MlirCommand(command) if command else None
        self._spelling: Spelling | None = None
        if command:
            self.files.update(files_named(command, Path.cwd()))

    def kernel_of(self, case: Case[Dma]) -> Hashable:
        return shape_of(case)

    def build(self, cases: Sequence[Case[Dma]]) -> list[Design | Refusal | Incident]:
        return list(map(self._compile, cases))

    def run(self, design: Design, case: Case[Dma], setup: Setup) -> Outcome:
        initial = [setup.initial[buffer.name] for buffer in case.buffers]
        result = simulate(design, initial, poison_of(case.seed, setup.poison), case.knobs.typed(DmaKnobs).order)
        places = result.memories.places
        regions = [
            Region(buffer.name, before, places[argument].content)
            for buffer, before, argument in zip(case.buffers, initial, design.arguments, strict=True)
        ]
        by_name = {buffer.name: buffer for buffer in design.buffers}
        for name, names in _records(case).items():
            records = [places[by_name[record]] for record in names]
            before = b"".join([record.before for record in records])
            regions.insert(-1, Region(name, before, b"".join([record.view for record in records])))
        return Outcome(regions, [problem.incident(design.source) for problem in result.problems])

    def _compile(self, case: Case[Dma]) -> Design | Refusal | Incident:
        splits = self._split(case)
        try:
            result = splits if isinstance(splits, Incident) else _flaw(case, splits) or self._lowered(case, splits)
            if isinstance(result, Incident) or (isinstance(result, Refusal) and result.grounds is Grounds.ERROR):
                # A case that must be refused is not held against code that failed on it.
                compile_design(build(case, [DmaPlan().split(buffer) for buffer in l2_buffers(case)], DmaPlan()))
        except RulesBroken as error:
            return Refusal(error.problems[0].text)
        return result

    def _lowered(self, case: Case[Dma], splits: Sequence[Sequence[Piece]]) -> Design | Refusal | Incident:
        design = self._lower(build(case, splits, self._plan))
        if not isinstance(design, str):
            return compile_design(design) if isinstance(design, Design) else design
        try:
            return compile_design(self._read(case, design))
        except RulesBroken as error:
            # The command has accepted the design, and made one that the hardware cannot run.
            return Refusal(error.problems[0].text, Grounds.ERROR)

    def _split(self, case: Case[Dma]) -> list[Sequence[Piece]] | Incident:
        try:
            return [self._plan.split(buffer) for buffer in l2_buffers(case)]
        except BadInput:
            raise
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            text = f"the splitter raised {traceback.format_exception_only(error)[-1].strip()}"
            return Incident(Kind.CRASH, text, where=f"{frame.filename.rpartition('/')[2]}:{frame.lineno}")

    def _lower(self, design: Design) -> Design | str | Refusal | Incident:
        if self._command:
            return self._command.transform(self._emit(design))
        design = lower(design)
        if pad := self._plan.pad:
            for task in design.tasks:
                task.descriptors = [
                    pad(descriptor) if descriptor.padding else descriptor for descriptor in task.descriptors
                ]
        return design

    def _emit(self, design: Design, heading: str = "") -> str:
        if (command := self._command) and not self._spelling:
            sample = sample_design(design.era)
            self._spelling = find_spelling(
                design.era, lambda spelling: not isinstance(command.transform(emit(sample, "", spelling)), Refusal)
            )
        return emit(design, heading, self._spelling)

    def _read(self, case: Case[Dma], text: str) -> Design:
        from stridefuzz.backends.aie.reader.read import read_design

        try:
            design = read_design(text, "design.mlir", case.knobs.typed(DmaKnobs).era)
        except BadInput as error:
            raise Untested(f"the output of `{self._command}` cannot be simulated: {error}") from None
        wanted = {name for names in _records(case).values() for name in names}
        sizes = [buffer.type.nbytes for buffer in design.arguments]
        if sizes != [buffer.nbytes for buffer in case.buffers] or wanted - {buffer.name for buffer in design.buffers}:
            raise Untested(f"the output of `{self._command}` must keep the sequence's arguments and the buffers' names")
        return design

    def reproducer(self, case: Case[Dma], expectation: Expectation) -> Files:
        splits = self._split(case)
        if isinstance(splits, Incident):
            loading = self._loading()
            return splitting_script(loading, l2_buffers(case), case, expectation) if loading else {}
        heading = case.op.describe() + (f"\nIt has the planted fault '{self._planted}'." if self._planted else "")
        design = build(case, splits, self._plan)
        script = data_script(design, [buffer.name for buffer in case.buffers], case, expectation)
        files = {"design.mlir": self._emit(design, heading), **script}
        try:
            lowered = None if _flaw(case, splits) else self._lower(design)
        except RulesBroken:
            lowered = None
        if self._command and isinstance(lowered, Refusal | Incident):
            return {"design.mlir": files["design.mlir"], **command_script(self._command.words, self.files)}
        if isinstance(lowered, Design | str):
            files["fifos.mlir"] = files["design.mlir"]
            files["design.mlir"] = lowered if isinstance(lowered, str) else emit(lowered, heading)
        knobs = case.knobs.typed(DmaKnobs)
        options = [f"--seed={knobs.order}", f"--era={knobs.era}"]
        return {**files, **running_script(str(files["design.mlir"]), design, options)}

    def versions(self) -> dict[str, str]:
        return {"device": "simulated"} | (
            {"command": f"{self._command} ({self._command.path})"} if self._command else {}
        )


def _flaw(case: Case[Dma], splits: Sequence[Sequence[Piece]]) -> Incident | None:
    for buffer, pieces in zip(l2_buffers(case), splits, strict=True):
        if text := flaw(buffer, pieces):
            return Incident(Kind.MISMATCH, text)
        for piece in pieces:
            if not 0 <= piece.column < DEVICES[case.op.device].columns:
                return Incident(
                    Kind.MISMATCH, f"a piece is off the array: {case.op.device} has no column {piece.column}"
                )
    return None


def _records(case: Case[Dma]) -> dict[str, list[str]]:
    """The buffers in the cores' memories that make up each region of records."""
    dma = case.op
    cores = [(row, column) for column in range(dma.columns) for row in range(dma.rows)]
    names = [operand.host.buffer for operand in dma.inputs]
    return {record_name(name): [record_buffer(name, *core) for core in cores] for name in names}
