"""Writes what goes with a finding: its reproducer, versions and remarks."""

import platform
from importlib.metadata import version

from msgspec.structs import replace

from stridefuzz.backends.base import Backend, Files
from stridefuzz.backends.reproducer.modules import versions_imported_by
from stridefuzz.backends.reproducer.python import earlier_script
from stridefuzz.oracles.case.exchange import Expectation
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.meaning.base import Meaning
from stridefuzz.worker.checker import Checker
from stridefuzz.worker.messages import Document, Documented, Record


def document(checker: Checker, request: Document) -> Documented:
    case = request.case
    expectation = replace(checker.expect(case), limits=request.limits, sought=request.sought)
    backend = checker.backends[expectation.is_of_reference]
    if request.short_for:
        files = backend.short_reproducer(case, expectation, request.short_for)
    else:
        files = _with_earlier_calls(backend, checker.target.meaning, case, expectation)
    scripts = (
        content if isinstance(content, str) else content.decode(errors="replace")
        for name, content in files.items()
        if name == "repro.py" or (name.endswith(".py") and isinstance(content, bytes))
    )
    versions = backend.versions()
    versions |= {name: text for name, text in versions_imported_by(scripts).items() if name not in versions}
    versions |= {name: version(name) for name in ("stridefuzz", "numpy", "ml_dtypes")}
    versions |= {"python": platform.python_version(), "machine": platform.machine()}
    return Documented(versions=versions, remarks=backend.remarks(case), device=backend.device).with_reproducer(files)


def record(checker: Checker, request: Record) -> Documented:
    # Only GPU code needs the engine.
    from stridefuzz.backends.ptx.standalone.program import recorded

    case, expectation = request.case, replace(checker.expect(request.case), limits=request.limits)
    return Documented().with_reproducer(recorded(case, expectation, lambda: checker.run(case, expectation.setup())))


def _with_earlier_calls(backend: Backend, meaning: Meaning, case: Case, expectation: Expectation) -> Files:
    """A C program has them all. A Python script imports the script of each."""
    earlier = tuple(meaning.expect(each.case) if each.case else None for each in case.earlier)
    files = dict(backend.reproducer(case, replace(expectation, earlier=earlier)))
    for position, (each, its) in enumerate(zip(case.earlier, earlier, strict=True)):
        if each.case and its and "repro.py" in files:
            others = dict(backend.reproducer(each.case, its))
            files[f"{earlier_script(position)}.py"] = others.pop("repro.py")
            files |= {name: content for name, content in others.items() if name not in files}
    return files
