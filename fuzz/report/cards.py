"""The findings of the page, each with a link that lasts and its reproducer as one file."""

import base64
import hashlib
import io
import zipfile
from dataclasses import dataclass

from stridefuzz.campaign.results import Results
from stridefuzz.report.severity import HARMS, worst_first
from stridefuzz.store.finding import Finding
from stridefuzz.store.folder import REPORT
from stridefuzz.store.naming import folder_stem

# A reproducer carries the user's libraries, and a page with several large ones would not open.
_LARGEST_DOWNLOAD = 16 << 20


@dataclass
class Card:
    finding: Finding
    #: Of its target.
    name: str
    number: int
    anchor: str
    #: Those that an earlier page may have given it.
    former_anchors: list[str]

    @property
    def standing(self) -> str:
        finding = self.finding
        return "planted" if finding.spec.fault else "known" if finding.entry else "flaky" if finding.is_flaky else "new"

    @property
    def harm(self) -> str:
        return HARMS[self.finding.verdict.kind]

    @property
    def archive_name(self) -> str:
        return folder_stem(self.finding.spec.name, self.finding.verdict.kind) + self.anchor.removeprefix("bug")

    @property
    def is_too_large(self) -> bool:
        return sum(map(len, self.finding.documents.contents().values())) > _LARGEST_DOWNLOAD

    def archive(self) -> str:
        """The reproducer and the report, as a zip file in base64."""
        files = self.finding.documents.contents() | {REPORT: self.finding.report().encode()}
        stream = io.BytesIO()
        with zipfile.ZipFile(stream, "w") as archive:
            for name, content in files.items():
                member = zipfile.ZipInfo(f"{self.archive_name}/{name}")
                member.external_attr = (0o100755 if name.endswith(".sh") else 0o100644) << 16
                archive.writestr(member, content, zipfile.ZIP_DEFLATED)
        return base64.b64encode(stream.getvalue()).decode()


def cards(results: Results) -> list[Card]:
    findings, started = results.findings + results.known, {run.id: run.started for run in results.runs}
    anchors: dict[Finding, str] = {}
    # Where two bugs have one key, the older keeps its link.
    for finding in sorted(findings, key=lambda each: (started.get(each.run, ""), each.found_after)):
        anchor = _anchor(finding, *finding.identity)
        anchors[finding] = _of_its_own(finding) if anchor in anchors.values() else anchor
    taken = set(anchors.values())
    shown = []
    for number, finding in enumerate(worst_first(findings), 1):
        former = {_of_its_own(finding), *(_anchor(finding, *each) for each in finding.identities)} - taken
        shown.append(Card(finding, results.name(finding.spec), number, anchors[finding], sorted(former)))
        taken |= former
    return shown


def _of_its_own(finding: Finding) -> str:
    """Shrinking leaves the case that was first drawn as it is."""
    return _anchor(finding, finding.original.choices, finding.original.case.describe())


def _anchor(finding: Finding, *bug: object) -> str:
    named = [finding.target or finding.spec.stored, finding.spec.fault, *bug]
    return f"bug-{hashlib.sha256(repr(named).encode()).hexdigest()[:10]}"
