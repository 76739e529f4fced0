"""Makes each entry of a corpus a test. pytest loads this in every project, so it imports nothing more until then."""

import json
import re
from functools import cache
from pathlib import Path

import pytest

_FIRST_FIELD = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"(format|target|fault|status|note|link|bug|case)"')
_FIRST_FIELDS = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"format":\s*\d+,\s*"target":')
_FIELDS = (b'"format"', b'"target"', b'"case"', b'"family"', b'"buffers"')


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("stridefuzz", "replaying a stridefuzz corpus")
    group.addoption("--stridefuzz-strict", action="store_true", help="fail, not skip, entries whose backend is absent")
    group.addoption("--stridefuzz-python", metavar="PATH", help="run the entries with this interpreter")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix.lower() != ".json" or file_path.name.startswith(".") or not _is_ours(file_path):
        return None
    folder = file_path.parent
    if (folder / "finding.json").exists() and not parent.session.isinitpath(file_path):
        # A campaign's leftovers must not fail a plain `pytest`, so findings count only where they are asked for.
        is_named = parent.session.isinitpath(folder) or parent.session.isinitpath(folder.parent)
        if file_path.name != "case.json" or not is_named:
            return None
    from stridefuzz.pytest_plugin.entries import EntryFile

    return EntryFile.from_parent(parent, path=file_path)


def _is_ours(path: Path) -> bool:
    """A case file, or what is left of one. Other projects keep JSON too, broken JSON included."""
    if _is_case(path):
        return True
    if (path.parent / "finding.json").exists():
        return path.name == "case.json" and (path.parent / "choices.json").exists()
    if any(folder.name == "corpus" and _holds_cases(folder, "**/*.json") for folder in path.parents[:2]):
        return True
    return _holds_cases(path.parent, "*.json") and not _is_json(path)


def _is_case(path: Path) -> bool:
    try:
        with path.open("rb") as stream:
            head = stream.read(256)
            if not _FIRST_FIELD.match(head):
                return False
            text = head + stream.read()
    except OSError:
        return False
    return all(field in text for field in _FIELDS) or (bool(_FIRST_FIELDS.match(head)) and not _is_json(path))


@cache
def _holds_cases(folder: Path, pattern: str) -> bool:
    return any(map(_is_case, folder.glob(pattern)))


def _is_json(path: Path) -> bool:
    try:
        json.loads(path.read_bytes())
    except (ValueError, OSError, RecursionError):
        return False
    return True
