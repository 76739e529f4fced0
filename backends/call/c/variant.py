"""One built variant of a user's C kernel, loaded and ready to call."""

import ctypes
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from stridefuzz.backends import watchdog
from stridefuzz.backends.call.c.build import CHECKED, PLAIN, Build, build
from stridefuzz.backends.call.c.checks.library import AREAS_WORD, Sort, Stray, checks
from stridefuzz.backends.call.c.declared import Parameters
from stridefuzz.backends.call.c.library import KernelLibrary, require_instruction
from stridefuzz.backends.call.c.marks import read_marks
from stridefuzz.backends.call.c.sites import place_of, users_line
from stridefuzz.backends.call.c.sources import Sources
from stridefuzz.backends.call.c.traced import TracedLibrary, can_be_traced
from stridefuzz.backends.memory.machine import Machine
from stridefuzz.backends.memory.permissions import Permission
from stridefuzz.backends.memory.runtime import last_frames, last_record, words
from stridefuzz.backends.reach import Marks
from stridefuzz.backends.toolchain.compiler import BuildError
from stridefuzz.oracles.case.errors import Untested
from stridefuzz.oracles.case.exchange import Access, Incident, Kind
from stridefuzz.oracles.case.knobs import Knobs

_NULL_PAGES = 1 << 16
# For disassembling a large library, which is no part of the kernel's time.
_SECONDS_TO_LOCATE = 120.0


class Variant:
    """`plain` and `checked` give the entry and the argument for `GuardedMemory.call`, or for `sf_call` itself."""

    def __init__(self, sources: Sources, defines: Knobs, users_files: set[Path], built: Build | None = None) -> None:
        """`built` is for the same macros. Raises `BuildError`."""
        self.is_checked, self.machine = sources.checks, sources.machine(defines)
        self.defines, self.build = defines, built or build(sources, defines, users_files)
        self.signature = self.build.facts.signature
        #: Where the kernel's result is put.
        self.result = ctypes.c_uint64.from_buffer(self.machine.memory(8))
        #: Where the areas start among the words of a checked call.
        self.areas_word = self.machine.first_word + AREAS_WORD
        if self.is_checked:
            self.checks = checks(self.machine)
            self.checks.forget_rules()
        self._invoke, self._plain = self._load_plain(self.machine)
        self._libraries = [self._plain]
        if checked := self.build.facts.checked:
            path = self.build.entry.folder / CHECKED
            self._checked = KernelLibrary(path, sources.symbol, self.machine, checked.missing)
            self._libraries.append(self._checked)
            if sources.shared:
                self.checks.watch_shared_libraries()
            self._rules = self._checked.loaded.address_of("sf_image"), self.build.facts.is_self_contained, self._invoke

    @cached_property
    def parameters(self) -> Parameters:
        """More than the signature has. Few calls need it, and it takes a while to read."""
        from stridefuzz.backends.call.c import dwarf

        with watchdog.building():
            return dwarf.read_parameters(self.build.entry.folder / PLAIN, self.signature.symbol)

    def _load_plain(self, machine: Machine) -> tuple[int, KernelLibrary]:
        """With the address of the function that calls the kernel."""
        sources, path = self.build.sources, self.build.entry.folder / PLAIN
        invoker = machine.support(self.signature.invoker(sources.arch.name), sources.link_language)
        library = KernelLibrary(path, sources.symbol, machine, self.build.facts.plain.missing)
        return invoker.address_of("sf_invoke"), library

    def plain(self, values: Sequence[int]) -> tuple[int, bytes]:
        """`values` has one 64-bit word for each parameter, and then any blocks to copy."""
        return self.machine.entry(self._invoke, words(self._plain.kernel, ctypes.addressof(self.result), *values, 0))

    def plain_meanwhile(self, values: Sequence[int]) -> tuple[int, bytes]:
        """The same, for while a checked call is running."""
        invoke, library = self._spare
        return self.machine.spare.entry(invoke, words(library.kernel, ctypes.addressof(self.result), *values, 0))

    @cached_property
    def _spare(self) -> tuple[int, KernelLibrary]:
        if not self.machine.is_guest:
            return self._invoke, self._plain
        watchdog.restart(_SECONDS_TO_LOCATE)
        # Both builds are linked against the checks.
        checks(self.machine.spare)
        return self._load_plain(self.machine.spare)

    def checked(
        self, values: Sequence[int], areas: Sequence[int], traced: TracedLibrary | None = None
    ) -> tuple[int, bytes]:
        """`areas` has, for each piece of memory that the kernel may use, its address and then its `area_words`."""
        call = (traced or self._checked).kernel, ctypes.addressof(self.result), *values, 0
        rules = (traced.image, *self._rules[1:]) if traced else self._rules
        return self.checks.call(words(*rules, len(areas) // 4, *areas, *call))

    @cached_property
    def traced(self) -> TracedLibrary | None:
        if self.machine.is_guest or not can_be_traced(self.build):
            return None
        try:
            return TracedLibrary(self.build, self.checks)
        except BuildError:
            return None

    @cached_property
    def marks(self) -> Marks | None:
        address = self.is_checked and self._checked.loaded.address_of("sf_marks_range")
        return read_marks(address, self.build.sources.home, self._checked) if address else None

    def placed(self, permission: Permission) -> Permission:
        """As the checks take it: with its holes, and with its mask in memory that the machine has."""
        if self.machine.is_guest and permission.holes:
            raise Untested("a sparse buffer cannot run under qemu; bound the strides with max_span=")
        if not self.machine.is_guest or permission.mask is None:
            return permission.with_holes()
        mask = np.frombuffer(memoryview(self.machine.memory(permission.size)), np.uint8, permission.size)
        mask[:] = permission.mask
        return replace(permission, mask=mask)

    def addresses_of(self, variable: str) -> list[int]:
        """In each build. Empty if the kernel exports no such variable."""
        return [address for library in self._libraries if (address := library.loaded.address_of(variable))]

    def returned(self) -> int | np.generic | None:
        """By the latest call."""
        return self.signature.returns.value(bytes(self.result))

    def strays(self, names: Sequence[str]) -> list[Access | Incident]:
        """The first stray access of each site in the latest checked call, whose areas have these names.

        One that is near none has its address for its offset.
        """
        if not (strays := self.checks.strays()):
            return []
        watchdog.restart(_SECONDS_TO_LOCATE)
        firsts: dict[object, Access | Incident] = {}
        for stray in strays:
            event = self._event(stray, names)
            firsts.setdefault((stray.sort, stray.is_write, event.buffer, event.site or event.where), event)
        watchdog.restart()
        return list(firsts.values())

    def located(self, event: Access | Incident) -> Access | Incident:
        """An event of the latest call, with its line if it is a crash. Raises `Untested` if it is no bug."""
        if isinstance(event, Access) or event.kind != Kind.CRASH or event.where:
            return event
        watchdog.restart(_SECONDS_TO_LOCATE)
        lines = [users_line(each.path, offsets) for each in self._libraries if (offsets := each.offsets(last_frames()))]
        watchdog.restart()
        require_instruction(self.signature.symbol, self.machine, "".join(lines))
        for library in self._libraries:
            library.require_defined(last_record().first)
        return replace(event, where="".join(lines))

    def _event(self, stray: Stray, names: Sequence[str]) -> Access | Incident:
        path, offsets = self._checked.path, self._checked.offsets(stray.frames)
        text = stray.text.decode(errors="replace")
        if stray.sort == Sort.FAR_AWAY and 0 <= stray.offset < _NULL_PAGES:
            return Incident(Kind.CRASH, "the kernel followed a null pointer", where=users_line(path, offsets))
        if stray.sort == Sort.BAD_FREE:
            return Incident(Kind.CRASH, text, where=users_line(path, offsets))
        where, site, nest = place_of(path, offsets)
        if stray.sort == Sort.OVERLAP:
            return Incident(Kind.PROMISE, text, "", where, site)
        if stray.sort == Sort.OWN_MEMORY:
            origin = users_line(path, self._checked.offsets([stray.origin])).partition(": ")[0]
            text += f" from {origin}" if origin else ""
            return Incident(Kind.OVERRUN if stray.is_write else Kind.OVERREAD, text, "", where, site)
        buffer, offset = (names[stray.area], stray.offset) if stray.sort == Sort.NEAR_BUFFER else ("", stray.offset)
        return Access(buffer, offset, bool(stray.is_write), stray.size, where, site, nest)

    def __del__(self) -> None:
        # The libraries' destructors run next, outside any call. A guest's run when it next loads one.
        if hasattr(self, "_checked") and not self.machine.is_guest:
            self.checks.forget_rules()
