"""A user's command from MLIR to MLIR, such as `aie-opt` with its lowering of FIFOs."""

import re
import shlex
import shutil
from collections.abc import Sequence

from stridefuzz.backends.toolchain.process import Wording, excerpt, run
from stridefuzz.oracles.case.errors import Untested
from stridefuzz.oracles.case.exchange import Grounds, Incident, Refusal

_FIRST_CAUSE = re.compile(r"\A(?:.*\n)*?(.*(?:Assertion|ERROR).*)")
# What a shell exits with when it cannot start a program.
_NOT_STARTED = (126, 127)
# The command is broken, where Python ends on anything but the exceptions that say no.
_UNMEANT = re.compile(
    r"^Traceback \(most recent call last\):\n(?:  .*\n)*(?! |[\w.]*(?:Assertion|NotImplemented|Value|MLIR)Error\b)",
    re.MULTILINE,
)


class MlirCommand:
    """Reads a design on its standard input, and writes one to its standard output."""

    def __init__(self, words: Sequence[str]) -> None:
        self.words, self.path = list(words), shutil.which(words[0])
        if self.path is None:
            raise Untested(f"the command {words[0]} is not installed, or not executable")

    def __str__(self) -> str:
        return shlex.join(self.words)

    def transform(self, text: str) -> str | Refusal | Incident:
        try:
            ending = run(self.words, text.encode())
        except OSError as error:
            raise Untested(f"the command {self.words[0]} does not start: {error.strerror}") from None
        if ending.status < 0:
            return ending.incident(Wording(self.words[0], _FIRST_CAUSE, died="ended with {description}"))
        if not ending.status:
            return ending.output.decode(errors="replace")
        errors = (line for line in ending.log.splitlines() if "error" in line.lower())
        headline = next(errors, f"exit status {ending.status}")
        is_meant = ending.log and ending.status not in _NOT_STARTED and not _UNMEANT.search(ending.log)
        lines = [headline, *(line for line in excerpt(ending.log) if line != headline)]
        return Refusal("\n".join(lines), Grounds.DECLINED if is_meant else Grounds.ERROR)
