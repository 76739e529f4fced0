"""A failure in words: for a report, and for the file of its case."""

import re
import textwrap

from stridefuzz.oracles.blame.verdict import Bug, Verdict
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.case.file import Recorded
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.judge.symptom import without_numbers
from stridefuzz.targets.names import TargetSpec

_LINE_OR_LABEL = re.compile(r", at \S+:\d+.*| \[planted fault '.*")


def recorded(spec: TargetSpec, verdict: Verdict, signature: frozenset[str]) -> list[Recorded]:
    """How a case fails, for its file."""
    return [
        Recorded(
            bug.kind,
            labelled(spec, bug.summary),
            bug.key,
            () if bug.is_precise else tuple(sorted(signature)),
            None if needs_conditions(bug, signature) else (),
        )
        for bug in verdict.bugs
    ]


def needs_conditions(bug: Bug, signature: frozenset[str]) -> bool:
    """Whether nothing else tells it from other bugs with its key."""
    return not (bug.is_precise or signature)


def wording(summary: str) -> str:
    """A summary less its numbers, its source line and its label, which may change while its bug stays."""
    return without_numbers(_LINE_OR_LABEL.sub("", summary))


def labelled(spec: TargetSpec, text: str) -> str:
    label = f" [planted fault '{spec.fault}']" if spec.fault else ""
    return text.removesuffix(label) + label


def section(title: str, body: str) -> str:
    return f"{title}\n{textwrap.indent(body, '  ')}" if body else ""


def explain(spec: TargetSpec, case: Case, verdict: Verdict, diff: str) -> str:
    """Every symptom of a failure, its case and its bytes."""
    symptoms = "\n".join(map(str, verdict.symptoms))
    sections = [
        section(labelled(spec, spec.name), symptoms),
        section("Case", case.describe()),
        section("Output" if verdict.kind == Kind.CRASH else "Memory", diff),
    ]
    return "\n\n".join(filter(None, sections))
