"""A user's command from MLIR to MLIR, such as `aie-opt` with its lowering of FIFOs."""

import shlex
import shutil
import signal
import subprocess
from collections.abc import Sequence

from stridefuzz.oracles.case.errors import Untested
from stridefuzz.oracles.case.exchange import Incident, Kind, Refusal


class Command:
    """Reads a design on its standard input, and writes one to its standard output."""

    def __init__(self, words: Sequence[str]) -> None:
        self.words, self.path = list(words), shutil.which(words[0])
        if self.path is None:
            raise Untested(f"the command {words[0]} is not installed, or not executable")

    def __str__(self) -> str:
        return shlex.join(self.words)

    def transform(self, text: str) -> str | Refusal | Incident:
        done = subprocess.run(self.words, input=text, capture_output=True, encoding="utf-8", errors="replace")
        lines = done.stderr.strip().splitlines()
        if done.returncode < 0:
            cause = next((line for line in lines if "Assertion" in line or "ERROR" in line), "")
            ending = f"{self.words[0]} ended with {signal.strsignal(-done.returncode)}"
            return Incident(Kind.CRASH, "\n".join([f"{ending}: {cause}".removesuffix(": "), *lines[:20]]))
        if done.returncode:
            headline = next((line for line in lines if "error" in line.lower()), f"exit status {done.returncode}")
            return Refusal("\n".join([headline, *[line for line in lines if line != headline][:20]]))
        return done.stdout
