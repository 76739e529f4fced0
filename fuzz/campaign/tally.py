"""What a campaign on one target has come to."""

from collections import Counter
from dataclasses import dataclass, field

from stridefuzz.coverage import Cell
from stridefuzz.finding import Finding
from stridefuzz.names import TargetSpec
from stridefuzz.oracles.case.errors import StridefuzzError


@dataclass
class Tally:
    spec: TargetSpec
    description: str = ""
    #: Distinct executions that were judged. Confirming and shrinking do not count.
    cases: int = 0
    seconds: float = 0.0
    cells: Counter[Cell] = field(default_factory=Counter)
    refusals: Counter[str] = field(default_factory=Counter)
    failures: int = 0
    findings: list[Finding] = field(default_factory=list)
    #: Failures that share their key with a finding but were not shrunk to see if they are that bug.
    unexplained: int = 0
    #: Timeouts, and kills from outside, that did not recur.
    hiccups: Counter[str] = field(default_factory=Counter)
    errors: list[StridefuzzError] = field(default_factory=list)
