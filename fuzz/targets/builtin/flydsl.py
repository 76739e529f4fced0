from collections.abc import Sequence

from msgspec.structs import replace

from stridefuzz.backends.base import Backend
from stridefuzz.backends.flydsl.plan import Misfit, misfit
from stridefuzz.generators.flydsl.generator import FlyDSLGenerator
from stridefuzz.oracles.blame.copy import MEMORY_KINDS, CopyBlame
from stridefuzz.oracles.blame.verdict import Bug
from stridefuzz.oracles.case.copy import Copy
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.exchange import Kind, Reason
from stridefuzz.oracles.judge.symptom import Symptom
from stridefuzz.oracles.judge.trial import Trial
from stridefuzz.oracles.meaning.copy import CopyMeaning
from stridefuzz.targets.target import Target


class FlyDSLBlame(CopyBlame):
    """A compiler's mistake shows as any kind, by where the stray elements fall, so its key names no kind.

    An operand that does not fit its atom has one fix whatever follows from it, which is to refuse it.
    """

    def name(self, trial: Trial, symptoms: Sequence[Symptom]) -> list[Bug]:
        case, reason, bugs = trial.case, misfit(trial.case), super().name(trial, symptoms)
        if reason is Misfit.SIZE and symptoms[0].kind not in (Kind.HANG, Kind.REFUSED):
            first, *rest = symptoms
            line, newline, more = first.text.partition("\n")
            text = f"{line}; an operand of another size than its atom was not refused{newline}{more}"
            return [Bug("an atom ignores the size of its operand", (replace(first, text=text), *rest), is_precise=True)]
        is_packed = DTYPES[case.buffers[0].dtype].bits == 4
        if reason is Misfit.STRIDED:
            key = "an atom ignores the stride of its operand"
        elif is_packed:
            key = "wrong 4-bit elements"
        else:
            key = "wrong elements from a tiled copy" if case.knobs.get("method") == "tiled" else "wrong elements"
        # An atom that is given the wrong elements is given the wrong addresses too.
        kinds = (*MEMORY_KINDS, Kind.PROMISE) if reason is Misfit.STRIDED or is_packed else MEMORY_KINDS
        return [
            replace(bug, key=key, is_precise=reason is Misfit.STRIDED) if bug.kind in kinds else _by_stage(bug)
            for bug in bugs
        ]


def _by_stage(bug: Bug) -> Bug:
    first = bug.symptoms[0]
    if first.kind == Kind.PROMISE:
        return replace(bug, key="promise: an access claims an alignment that its address lacks")
    if first.reason is Reason.CODE_GENERATION:
        # LLVM has many ways to give up on an access that no instruction has.
        return replace(bug, key="crash: LLVM cannot generate AMDGPU code")
    if first.kind == Kind.CRASH and first.site:
        # One assertion in one function of FlyDSL's is one bug, whatever else the kernel holds.
        return replace(bug, key=f"crash: {first.cause} ({first.site})", is_precise=first.reason is Reason.ASSERTION)
    return bug


def _backend(planted: str | None) -> Backend:
    from stridefuzz.backends.flydsl.backend import FlyDSLBackend

    return FlyDSLBackend()


TARGET = Target(
    description="FlyDSL's front end and passes for AMD GPUs, with the resulting LLVM IR run on this CPU",
    family=Copy,
    generator=FlyDSLGenerator(),
    meaning=CopyMeaning(),
    blame=FlyDSLBlame(),
    backend=_backend,
    blind_to=(Kind.RACE, Kind.ACCEPTED),
    extra="flydsl",
    modules=("flydsl",),
)
