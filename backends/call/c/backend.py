"""The backend of `sf.C`: each case runs on the access-checked build, and then on the user's own."""

from collections.abc import Callable, Iterator, Sequence
from ctypes import addressof
from functools import partial
from typing import TypeGuard

from msgspec import Struct

from stridefuzz.backends.base import Backend
from stridefuzz.backends.call.c.build import MissingSymbol
from stridefuzz.backends.call.c.checks import AREAS_WORD, area_words, checks
from stridefuzz.backends.call.c.reproducer import c_reproducer
from stridefuzz.backends.call.c.signature import BOOL, FLOAT, POINTER, SIGNED, Signature
from stridefuzz.backends.call.c.sources import Sources, compiler_for
from stridefuzz.backends.call.c.variant import Variant
from stridefuzz.backends.memory import repeat
from stridefuzz.backends.memory.host import GuardedMemory
from stridefuzz.backends.memory.permissions import Permission, permission
from stridefuzz.backends.memory.repeat import Build
from stridefuzz.backends.toolchain.compiler import BuildError
from stridefuzz.oracles.case.buffer import Placement
from stridefuzz.oracles.case.call import Call, Constant, Pointer
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.errors import BadInput, Untested
from stridefuzz.oracles.case.exchange import Access, Expectation, Incident, Kind, Outcome, Reason, Refusal, Setup
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.model import Case

# How many other variants are tried before a kernel is said never to build.
_OTHER_VARIANTS = 8


class _Ready(Struct):
    """What the cases of one shape have in common."""

    call: Call
    variant: Variant
    names: list[str]
    #: A word for each argument; for a pointer, its offset in bytes.
    values: list[int]
    #: (argument, buffer, offset) for each pointer.
    pointers: list[tuple[int, int, int]]
    areas: list[int]
    #: Kept for the masks that `areas` point to.
    permissions: list[Permission]


class CCallBackend(Backend[Call, Variant]):
    def __init__(self, sources: Sources, samples: Callable[[], list[Case[Call]]]) -> None:
        self._sources, self._samples = sources, samples
        self._has_built = False
        self._latest: list[Build] = []
        self._ready: _Ready | None = None
        repeat.load()

    def kernel_of(self, case: Case[Call]) -> Knobs:
        return case.op.defines

    def build(self, cases: Sequence[Case[Call]]) -> list[Variant | Refusal]:
        variants = [self._variant(case.op.defines) for case in cases]
        return [variant if isinstance(variant, Variant) else self._refusal(variant) for variant in variants]

    def run(self, built: Variant, case: Case[Call], setup: Setup) -> Outcome:
        ready = self._ready
        if ready is None or ready.call is not case.op or ready.variant is not built:
            ready = self._ready = self._make_ready(case, case.op, built)
        outcome = self._run_builds(ready, GuardedMemory(case, setup))
        outcome.repeat = partial(self._repeat, ready, case, setup)
        if case.may_refuse and (refusals := list(filter(_is_deliberate, outcome.events))):
            outcome.events = [event for event in outcome.events if event not in refusals]
            outcome.refusal = Refusal(refusals[0].text)
        return outcome

    def _repeat(
        self, ready: _Ready, case: Case[Call], setup: Setup, placements: Sequence[tuple[Placement, ...]], counter: int
    ) -> tuple[int, Outcome | None]:
        same, outcome = repeat.repeat(case, setup, self._latest, placements, counter)
        if outcome:
            variant = ready.variant
            outcome.events[:0] = checks().events(ready.names, variant.image) if variant.image else []
            outcome.returned = () if outcome.events else (variant.returned(),)
        return same, outcome

    def _run_builds(self, ready: _Ready, memory: GuardedMemory) -> Outcome:
        variant, values, addresses = ready.variant, ready.values.copy(), memory.addresses
        for argument, slot, _ in ready.pointers:
            values[argument] += addresses[slot]
        self._latest = []
        checked = Outcome([], [])
        if variant.image:
            ready.areas[::4] = addresses
            areas = [(AREAS_WORD + 4 * slot, slot, 0) for slot in range(len(addresses))]
            checked = self._call(ready, memory, variant.checked(values, ready.areas), areas)
            checked.events[:0] = checks().events(ready.names, variant.image)
            if checked.events and _must_not_run_unchecked(checked):
                return Outcome([], checked.events)
            memory.refill()
        plain = self._call(ready, memory, variant.plain(values), [])
        return Outcome(
            plain.regions + checked.regions, checked.events + plain.events, plain.returned + checked.returned
        )

    def _call(
        self, ready: _Ready, memory: GuardedMemory, call: tuple[int, bytes], areas: list[tuple[int, int, int]]
    ) -> Outcome:
        """Runs one build, and keeps what it takes to repeat that."""
        outcome, result = memory.call(*call), ready.variant.result
        outcome.returned = (ready.variant.returned(),)
        first_value = len(call[1]) // 8 - len(ready.values)
        pointers = [(first_value + argument, slot, offset) for argument, slot, offset in ready.pointers]
        # A pointer that is returned moves with the placement, and is not judged.
        is_judged = outcome.returned[0] is not None
        signs = [(checks().count_address, 0)] * bool(areas) + [(addressof(result), result.value)] * is_judged
        self._latest.append(Build(*call, areas + pointers, memory.rooms, outcome.regions, signs))
        return outcome

    def reproducer(self, case: Case[Call], expectation: Expectation) -> dict[str, str]:
        variant = self._variant(case.op.defines)
        return c_reproducer(
            self._sources, variant.signature if isinstance(variant, Variant) else None, case, expectation
        )

    def versions(self) -> dict[str, str]:
        return {compiler.command[0]: compiler.version for compiler in map(compiler_for, self._sources.files)}

    def remarks(self, case: Case[Call]) -> list[str]:
        variant = self._variant(case.op.defines)
        if isinstance(variant, BuildError):
            return []
        return [*variant.build.warnings, *_misfits(variant.signature, case, case.op), *variant.build.remarks]

    def _variant(self, defines: Knobs) -> Variant | BuildError:
        try:
            variant = Variant(self._sources, defines)
        except BuildError as error:
            return error
        self._has_built = True
        return variant

    def _refusal(self, error: BuildError) -> Refusal:
        if not self._has_built:
            self._require_some_build(error)
        return Refusal(BuildError(self._sources.explain(str(error))).headline())

    def _require_some_build(self, error: BuildError) -> None:
        others = dict.fromkeys(case.op.defines for case in self._samples())
        if any(isinstance(self._variant(other), Variant) for other in list(others)[:_OTHER_VARIANTS]):
            return
        if isinstance(error, MissingSymbol):
            raise BadInput(str(error))
        raise Untested(f"{self._sources.symbol} does not compile:\n{self._sources.explain(str(error))}")

    def _make_ready(self, case: Case[Call], call: Call, variant: Variant) -> _Ready:
        variant.signature.check(call.arguments)
        self.notice(*variant.build.warnings, *_misfits(variant.signature, case, call))
        names, values, pointers = [buffer.name for buffer in case.buffers], [], []
        for position, argument in enumerate(call.arguments):
            if isinstance(argument, Pointer):
                slot = names.index(argument.view.buffer)
                values.append(DTYPES[case.buffers[slot].dtype].nbytes(argument.view.offset))
                pointers.append((position, slot, values[-1]))
            else:
                values.append(variant.signature.parameters[position].word(argument))
        permissions = list(map(permission, case.buffers, call.contracts)) if variant.image else []
        areas = [word for each in permissions for word in (0, *area_words(each))]
        return _Ready(call, variant, names, values, pointers, areas, permissions)


def _must_not_run_unchecked(outcome: Outcome) -> bool:
    """After an access far away, which could damage the worker, or a hang, which would cost its time again."""
    return any(not event.buffer if isinstance(event, Access) else event.kind == Kind.HANG for event in outcome.events)


def _is_deliberate(event: Access | Incident) -> TypeGuard[Incident]:
    return isinstance(event, Incident) and event.reason in (Reason.ASSERTION, Reason.ABORT)


def _misfits(signature: Signature, case: Case[Call], call: Call) -> Iterator[str]:
    """Where the arguments and the declared types disagree, which often means a wrong build flag."""
    for position, (argument, parameter) in enumerate(zip(call.arguments, signature.parameters, strict=False), 1):
        if isinstance(argument, Pointer):
            buffer = case.buffer(argument.view.buffer)
            bits = DTYPES[buffer.dtype].bits
            # A pointer to bytes is how C says "any elements".
            if parameter.size > 1 and 8 * parameter.size != bits:
                yield (
                    f"{buffer.name} holds {buffer.dtype} ({bits} bits each), but {signature.symbol} "
                    f"declares it as {parameter.name} ({8 * parameter.size} bits each)"
                )
        elif isinstance(argument, Constant) and parameter.form not in (POINTER, FLOAT, BOOL):
            least = -(1 << 8 * parameter.size - 1) if parameter.form == SIGNED else 0
            if isinstance(argument.value, int) and not 0 <= argument.value - least < 1 << 8 * parameter.size:
                yield f"argument {position} is drawn beyond the range of its type, {parameter.name}, and wraps"
