"""JUnit XML: a suite for each target, with a failure for each finding and a skip for each known bug."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from stridefuzz.campaign.results import Results
from stridefuzz.campaign.tally import Tally
from stridefuzz.oracles.case.errors import StridefuzzError
from stridefuzz.report.summary import progress_line, remarks
from stridefuzz.store.finding import Finding

_COUNTS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def render(results: Results) -> str:
    root = Element("testsuites", name="stridefuzz")
    for tally in results.tallies:
        _add_target(root, tally, results.name(tally.spec))
    if results.errors:
        _add_errors(SubElement(root, "testsuite", name="stridefuzz"), results.errors)
    for element in (root, *root):
        element.attrib |= {name: str(len(list(element.iter(tag)))) for name, tag in _COUNTS.items()}
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _add_target(root: Element, tally: Tally, name: str) -> None:
    seconds = f"{tally.seconds:.3f}"
    suite = SubElement(root, "testsuite", name=name, time=seconds)
    if tally.cases:
        campaign = _add_test(suite, "campaign")
        campaign.set("time", seconds)
        SubElement(campaign, "system-out").text = "\n".join([progress_line(tally, name), *remarks(tally)])
    for finding in tally.findings:
        test = _add_test(suite, _name(finding))
        failure = SubElement(test, "failure", message=finding.summary, type=finding.verdict.kind.value)
        failure.text = f"{finding.report()}\nFolder: {finding.path}\n"
    for bug in tally.known:
        assert bug.entry
        message = f"known, and open in {bug.entry.path}: {bug.summary} {bug.entry.file.link}"
        SubElement(_add_test(suite, _name(bug)), "skipped", message=message.strip())
    _add_errors(suite, tally.all_errors)


def _name(finding: Finding) -> str:
    """The same on every night, so that a CI server can keep a bug's history."""
    return finding.verdict.key + (f" [{', '.join(sorted(finding.signature))}]" if finding.signature else "")


def _add_test(suite: Element, name: str) -> Element:
    return SubElement(suite, "testcase", classname=f"stridefuzz.{suite.get('name')}", name=name)


def _add_errors(suite: Element, errors: list[StridefuzzError]) -> None:
    for number, error in enumerate(errors, 1):
        test = _add_test(suite, f"error {number}")
        SubElement(test, "error", message=str(error).partition("\n")[0]).text = str(error)
