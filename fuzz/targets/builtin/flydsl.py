from msgspec.structs import replace

from stridefuzz.backends.base import Backend
from stridefuzz.backends.flydsl.plan import Misfit, misfit
from stridefuzz.generators.flydsl.generator import FlyDSLGenerator
from stridefuzz.oracles.blame.copy import MEMORY_KINDS
from stridefuzz.oracles.case.copy import Copy
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.judge.trial import Trial
from stridefuzz.oracles.judge.verdict import Verdict
from stridefuzz.oracles.meaning.copy import CopyOracle
from stridefuzz.targets.target import Target


class _OneKeyForEachCause(CopyOracle):
    """A compiler's mistake shows as any kind, by where the stray elements fall, so its key names no kind.

    An operand that does not fit its atom has one fix whatever follows from it, which is to refuse it.
    """

    def explain(self, trial: Trial, verdict: Verdict) -> Verdict:
        case, reason = trial.case, misfit(trial.case)
        if reason is Misfit.SIZE and verdict.kind != Kind.HANG:
            first, *rest = verdict.symptoms
            line, newline, more = first.text.partition("\n")
            text = f"{line}; an operand of another size than its atom was not refused{newline}{more}"
            return Verdict((replace(first, text=text), *rest), "an atom ignores the size of its operand")
        if verdict.kind == Kind.CRASH:
            return _by_stage(verdict)
        if verdict.kind not in MEMORY_KINDS:
            return verdict
        if reason is Misfit.STRIDED:
            key = "an atom ignores the stride of its operand"
        elif DTYPES[case.buffers[0].dtype].bits == 4:
            return replace(verdict, key="wrong 4-bit elements")
        else:
            key = "wrong elements from a tiled copy" if case.knobs.get("method") == "tiled" else "wrong elements"
        return replace(super().explain(trial, verdict), key=key)


def _by_stage(crash: Verdict) -> Verdict:
    call = crash.symptoms[0].text.partition("\nduring the call of ")[2].partition("\n")[0]
    is_assertion = "Assertion" in crash.summary
    if "LLVM ERROR" in crash.summary or (call == "generate_amdgpu_code" and not is_assertion):
        # LLVM has many ways to give up on an access that no instruction has.
        return replace(crash, key="crash: LLVM cannot generate AMDGPU code", other_keys=(crash.key,))
    if is_assertion and call not in ("", "run_passes", "generate_amdgpu_code"):
        # One assertion in one function of FlyDSL's is one bug, whatever else the kernel holds.
        return replace(crash, key=f"{crash.key} ({call})", is_precise=True, other_keys=(crash.key,))
    return crash


def _backend(planted: str | None) -> Backend:
    from stridefuzz.backends.flydsl.backend import FlyDSLBackend

    return FlyDSLBackend()


TARGET = Target(
    description="FlyDSL's front end and passes for AMD GPUs, with the resulting LLVM IR run on this CPU",
    family=Copy,
    generator=FlyDSLGenerator(),
    oracle=_OneKeyForEachCause(),
    backend=_backend,
    blind_to=(Kind.PROMISE, Kind.ACCEPTED),
    extra="flydsl",
    modules=("flydsl",),
)
