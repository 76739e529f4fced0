"""A loaded library that exports the address of a user's kernel as `sf_kernel`."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from stridefuzz.backends.call.c.disassembly import instruction_in
from stridefuzz.backends.call.c.linking import MISSING_STEP
from stridefuzz.backends.memory.machine import Machine, Stopped, this_process
from stridefuzz.backends.memory.runtime import Logged, last_record
from stridefuzz.oracles.case.errors import Untested


class KernelLibrary:
    def __init__(self, path: Path, symbol: str, machine: Machine | None = None, missing: Sequence[str] = ()) -> None:
        """`missing` are the symbols that the link left undefined."""
        self.path, self._symbol, self._missing = path, symbol, missing
        machine = machine or this_process()
        try:
            self.loaded = machine.load(path)
        except Stopped as error:
            require_instruction(symbol, machine, "")
            if last_record().type != Logged.ASSERTION:
                raise Untested(f"{symbol} builds, but cannot be loaded: in a static constructor, {error}") from None
            advice = "give a shared library among the sources, or -Wl,-rpath with its folder"
            raise Untested(f"{symbol} builds, but cannot be loaded: {error} ({advice})") from None
        # Variables follow the code.
        self._end = self.loaded.address_of("sf_kernel")
        self.kernel = machine.read_word(self._end)
        self._first_missing = self.loaded.address_of("sf_missing") if missing else 0

    def offsets(self, frames: Iterable[int]) -> tuple[int, ...]:
        """Of the calls in this library. A return address is that of the next instruction."""
        start = self.loaded.start
        return tuple(frame - 1 - start for frame in frames if start <= frame < self._end)

    def require_defined(self, address: int) -> None:
        """Raises `Untested` if a fault at this address is for want of a symbol."""
        if 0 <= (position := (address - self._first_missing) // MISSING_STEP) < len(self._missing):
            raise Untested(
                f"{self._symbol} needs {self._missing[position]}, which nothing defines; add the file that has it"
            )


def require_instruction(symbol: str, machine: Machine, where: str) -> None:
    """Raises `Untested` if the latest call came to an instruction that the machine lacks."""
    if (record := last_record()).type == Logged.ILLEGAL_INSTRUCTION:
        instruction = instruction_in(bytes.fromhex(record.text.decode()), machine.arch)
        lacking = f"qemu-{machine.arch.name}" if machine.is_guest else "this processor"
        raise Untested(
            f"{symbol} has an instruction that {lacking} cannot run: {instruction}{where and f', at {where}'}"
        )
