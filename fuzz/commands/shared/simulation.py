"""Runs one AI Engine design file on arrays from `.npy` files."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from stridefuzz.backends.aie.compile import compile_design
from stridefuzz.backends.aie.design import AieBuffer, Design
from stridefuzz.backends.aie.problems import Problem, RulesBroken
from stridefuzz.backends.aie.reader.read import read_design
from stridefuzz.backends.aie.simulator.host import poison_of, simulate
from stridefuzz.oracles.case import data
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


def simulate_file(path: Path, inputs: Files, outputs: Files, seed: int, era: Era | None) -> Report:
    report = Report(path)
    try:
        design = read_design(read_text(path), str(path), era)
        report.notes = design.notes
        for number, file in (*inputs, *outputs):
            if number >= len(design.arguments):
                has = "no host sequence" if design.sequence is None else f"{len(design.arguments)} arguments, from 0"
                raise BadInput(f"{file} is given for argument {number}, but {path} has {has}")
        arguments = _arguments(design, inputs, seed)
        design = compile_design(design)
    except RulesBroken as error:
        report.problems, report.outcome = error.problems, "breaks the hardware's rules, and was not run"
        return report
    if design.sequence is None:
        report.outcome = "keeps the hardware's rules; it has no host sequence, so it was not run"
        return report
    result = simulate(design, arguments, poison_of(seed), order=seed)
    report.ran, report.problems, count = True, result.problems, len(result.problems)
    report.outcome = f"ran, with {count} problem{'s' * (count > 1)}" if count else "ran to its end; nothing to report"
    for number, file in outputs:
        buffer = design.arguments[number]
        _save(file, buffer, result.memories.places[buffer].content)
    return report


def _arguments(design: Design, inputs: Files, seed: int) -> list[bytes]:
    files = dict(inputs)
    if len(files) < len(inputs):
        raise BadInput("--input is given twice for one argument")
    return [
        _load(files[number], number, buffer)
        if number in files
        else data.elements(buffer.type.dtype, data.plain_seed(seed), number, buffer.type.length).tobytes()
        for number, buffer in enumerate(design.arguments)
    ]


def _load(file: Path, number: int, buffer: AieBuffer) -> bytes:
    """Any shape will do that has the right number of elements."""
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
