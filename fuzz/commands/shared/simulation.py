"""Runs one AI Engine design file on arrays from `.npy` files."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stridefuzz.backends.aie.compile import compile_design
from stridefuzz.backends.aie.control_routes import control_arguments
from stridefuzz.backends.aie.design import AieBuffer, Design, MemRef
from stridefuzz.backends.aie.problems import Problem, RulesBroken
from stridefuzz.backends.aie.reader.read import Choice, read_designs
from stridefuzz.backends.aie.simulator.cores import Kernel
from stridefuzz.backends.aie.simulator.host import poison_of, simulate
from stridefuzz.backends.aie.stubs import run_with_stubs
from stridefuzz.oracles.case import data
from stridefuzz.oracles.case.buffer import MAX_BYTES
from stridefuzz.oracles.case.dma import Era
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.file import read_text
from stridefuzz.store.files import write_atomically, writing_to

#: An argument's number, and a file.
Files = Sequence[tuple[int, Path]]


@dataclass
class Report:
    path: Path
    #: What became of the design.
    outcome: str = ""
    ran: bool = False
    problems: Sequence[Problem] = ()
    notes: list[str] = field(default_factory=list)

    def text(self) -> str:
        problems = [f"{self.path}:{problem.line}: {problem.kind}: {problem.text}" for problem in self.problems]
        return "\n".join([*problems, *(f"note: {note}" for note in self.notes), f"{self.path}: {self.outcome}"])

    def as_json(self, seconds: float) -> dict[str, object]:
        findings = [
            {
                "target": str(self.path),
                "kind": problem.kind,
                "seed": None,
                "path": str(self.path),
                "line": problem.line,
                "summary": f"{self.path}:{problem.line}: {problem.text}",
            }
            for problem in self.problems
        ]
        return {
            "cases": int(self.ran),
            "seconds": round(seconds, 3),
            "ran": self.ran,
            "outcome": self.outcome,
            "findings": findings,
            "notes": self.notes,
        }


class Choices(NamedTuple):
    device: str | None = None
    sequence: str | None = None
    #: The sources of external functions, and the flags to build them with.
    kernels: Sequence[Path] = ()
    flags: Sequence[str] = ()
    stub: bool = False


def simulate_file(
    path: Path,
    inputs: Files,
    outputs: Files,
    seed: int,
    era: Era | None,
    choices: Choices = Choices(),  # noqa: B008
) -> Report:
    """An input that is a scalar has its value in the place of a file."""
    report, choice = Report(path), Choice(choices.device, choices.sequence, tuple(inputs))
    if len(dict(inputs)) < len(inputs):
        raise BadInput("--input is given twice for one argument")
    designs: list[Design] = []
    try:
        designs = read_designs(read_text(path), str(path), era, choice)
        report.notes = designs[0].notes
        _require_arguments(designs, [*inputs, *outputs])
        designs = [compile_design(design) for design in designs]
    except RulesBroken as error:
        report.problems, report.outcome = error.problems, "breaks the hardware's rules, and was not run"
        _require_scalars(designs, inputs, error.problems)
        return report
    if not (runnable := [design for design in designs if design.sequence is not None]):
        report.outcome = "keeps the hardware's rules; it has no host sequence, so it was not run"
        return report
    called = dict.fromkeys(name for design in runnable for name in design.called)
    kernels = _kernels(runnable[0], list(called), choices)
    for design in runnable:
        run = partial(simulate, design, _arguments(design, dict(inputs), seed), poison_of(seed), seed)
        result = run_with_stubs(run, design, kernels, compares=bool(outputs)) if choices.stub else run(kernels)
        _require_scalars([design], inputs, result.problems)
        report.problems = list(dict.fromkeys([*report.problems, *result.problems]))
        for number, file in outputs:
            buffer = _buffers(design).get(number)
            if buffer is None:
                raise BadInput(f"argument {number} of {path} is a scalar, so it cannot be saved as {file}")
            _save(file, buffer, result.memories.places[buffer].content)
    found, ran = len(report.problems), f"ran {len(runnable)} sequences" if runnable[1:] else "ran"
    report.ran, ending = True, "to their ends" if runnable[1:] else "to its end"
    report.outcome = (
        f"{ran}, with {found} problem{'s' * (found > 1)}" if found else f"{ran} {ending}; nothing to report"
    )
    return report


def _require_arguments(designs: list[Design], files: Files) -> None:
    design, names = designs[0], [design.name for design in designs if design.sequence is not None]
    if files and names[1:]:
        raise BadInput(f"{design.source} has several sequences; choose with --device or --sequence: {', '.join(names)}")
    for number, file in files:
        if number >= (total := len(design.arguments) + len(design.scalars)):
            has = "no host sequence" if design.sequence is None else f"{total} arguments, from 0"
            raise BadInput(f"{file} is given for argument {number}, but {design.source} has {has}")


def _require_scalars(designs: list[Design], inputs: Files, problems: Sequence[Problem]) -> None:
    """A problem is not held against a design if we chose one of its numbers."""
    for design in designs if problems else ():
        for number in design.scalars.keys() - dict(inputs):
            advice = f"give {design.scalars[number]} with --input {number}=NUMBER"
            raise BadInput(f"{design.source}:{problems[0].line}: {advice}; if it is 1, {problems[0].text}")


def _kernels(design: Design, names: list[str], choices: Choices) -> dict[str, Kernel]:
    if not choices.kernels:
        return {}
    from stridefuzz.backends.aie.kernel_files import find_kernels

    return find_kernels(design, names, choices.kernels, choices.flags)


def _buffers(design: Design) -> dict[int, AieBuffer]:
    """By their numbers among all arguments."""
    return dict(zip((number for number in count() if number not in design.scalars), design.arguments, strict=False))


def _arguments(design: Design, files: dict[int, Path], seed: int) -> list[bytes]:
    packets = {buffer for phase in design.phases for buffer in control_arguments(phase)}
    for number, buffer in _buffers(design).items():
        if buffer in packets and number not in files:
            text = (
                f"{buffer.name} holds control packets, which cannot be drawn; give them with --input {number}=FILE.npy"
            )
            raise BadInput(f"{design.source}:{buffer.line}: {text}")
    return [
        _load(files[number], number, buffer, may_grow=buffer in packets)
        if number in files
        else data.elements(buffer.type.dtype, data.plain_seed(seed), number, buffer.type.length).tobytes()
        for number, buffer in _buffers(design).items()
    ]


def _load(file: Path, number: int, buffer: AieBuffer, *, may_grow: bool) -> bytes:
    """Any shape will do that has the right number of elements. Designs seldom declare all of their control packets."""
    try:
        # Mapped, so that a file of the wrong size is refused without being read.
        array = np.lib.format.open_memmap(file, "r")
    except OSError as error:
        raise BadInput(f"{file}: {error.strerror}") from None
    except Exception as error:
        raise BadInput(f"{file}: not a .npy file of numbers ({error})") from None
    dtype = buffer.type.dtype
    # A .npy file cannot name bfloat16 or the 8-bit floats: numpy saves their bytes. MLIR's integers have no sign.
    kinds = "iu" if not dtype.is_float else "f" if dtype.numpy.isbuiltin == 1 else "Vu"
    wanted = f"argument {number} ({buffer.name}, line {buffer.line})"
    if array.dtype.kind not in kinds or array.dtype.itemsize != dtype.numpy.itemsize or array.dtype.names:
        raise BadInput(f"{file} has the dtype {array.dtype}, but {wanted} holds {dtype.name}")
    if may_grow and buffer.type.length < array.size <= MAX_BYTES // array.itemsize:
        buffer.type = MemRef(dtype, (array.size,))
    if array.size != buffer.type.length:
        raise BadInput(f"{file} has {array.size} elements, but the size of {wanted} is {buffer.type.length}")
    return (array if array.dtype.isnative else array.byteswap()).tobytes()


def _save(file: Path, buffer: AieBuffer, content: bytes) -> None:
    dtype, saved = buffer.type.dtype.numpy, io.BytesIO()
    np.save(
        saved,
        np.frombuffer(content, dtype if dtype.isbuiltin == 1 else f"V{dtype.itemsize}").reshape(buffer.type.shape),
    )
    with writing_to(file):
        write_atomically(file, saved.getvalue())
