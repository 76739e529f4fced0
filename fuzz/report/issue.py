"""The `ISSUE.md` of an export: a bug report for the owner of the code, who has never heard of stridefuzz."""

import os
import re
import textwrap
from pathlib import Path

from stridefuzz.backends.reproducer.compiled import ENGINE
from stridefuzz.backends.reproducer.sources import is_systems
from stridefuzz.backends.toolchain.process import excerpt
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.store.finding import Finding
from stridefuzz.triage.standalone import Shown, Standalone

ISSUE = "ISSUE.md"
_EXPECTED = {
    Kind.OVERRUN: "Nothing but the outputs is written.",
    Kind.CLOBBER: "The inputs stay as they are.",
    Kind.PROMISE: "The code keeps its own promises, and the calling convention.",
    Kind.OVERREAD: "Nothing outside the buffers is read.",
    Kind.RACE: "Something orders each write and any other access to its bytes.",
    Kind.UNINITIALISED: "No result depends on memory that nothing wrote.",
    Kind.MISMATCH: "Each element of the result has the expected value.",
    Kind.UNWRITTEN: "Each element of the result is written.",
    Kind.CRASH: "It compiles and runs to its end.",
    Kind.HANG: "It ends.",
    Kind.REFUSED: "It is valid, so it compiles and runs.",
    Kind.ACCEPTED: "It breaks a rule of the hardware, so it is refused.",
}
#: The files that hold a program, the best first, each with its language and the part of it that is not a harness.
_PROGRAMS = {
    "repro.mlir": ("mlir", r".*"),
    "design.mlir": ("mlir", r".*"),
    "kernel.py": ("python", r".*"),
    "repro.c": ("c", r"^static void call_and_compare.*?^}"),
    "repro.py": ("python", r".*?(?=^# What follows is the same|\Z)"),
}
_ON_AN_NPU = """\
python3 data.py  # writes the arguments, as in0.npy and so on
# Run design.mlir on those, and save them afterwards as out0.npy and so on.
python3 data.py check
# With no NPU, but stridefuzz for its simulator:
sh repro.sh"""
_ON_THE_ENGINE = f"""\
With no GPU, `sh {ENGINE}run.sh` in the attached folder shows it too. That needs only a C compiler: it runs the PTX of \
these launches on a model of an H100, which checks each access."""
_LONGEST_TITLE, _MOST_LINES, _MOST_NAMED = 200, 150, 12
# GitHub takes 65,536 characters.
_MOST_FOLDED = 40_000
# A shorter sentence of a note names a release, and no bug.
_LEAST_WORDS = 4
_PATH = re.compile(r"(?<![\w./:])/[^\s\"'`:,()]+/[^\s\"'`:,()]*")


def render(finding: Finding, standalone: Standalone, note: str = "", link: str = "") -> str:
    documents, verdict = standalone.documents, finding.verdict
    sentences = (each for each in re.split(r"\.(?:\s|$)", note) if len(each.split()) >= _LEAST_WORDS)
    cause = next(sentences, f"{verdict.kind}: {finding.summary.splitlines()[0]}")
    title = textwrap.shorten(f"{finding.spec.name}: {cause}", _LONGEST_TITLE, placeholder=" ...")
    unneeded = ("stridefuzz", *(() if "repro.py" in documents.files else ("numpy", "ml_dtypes", "python")))
    versions = {name: text for name, text in documents.versions.items() if name not in unneeded}
    found = f"Found by fuzzing with stridefuzz {documents.versions.get('stridefuzz', '')}".rstrip()
    planted = f"The fault '{finding.spec.fault}' was planted on purpose." if finding.spec.fault else ""
    caveats = [each for each in finding.caveats if each.startswith(("flaky", "it takes"))]
    passes = "With the versions below, this case passes." if finding.runs and not finding.recurrences else ""
    said = _block("\n".join(excerpt(standalone.output))) or "It fails with no message."
    before = [
        f"# {_text(title)}",
        *map(_text, filter(None, [passes, "" if title.endswith(note.removesuffix(".")) else note, planted, *caveats])),
        link and f"See also: <{link}>" if re.fullmatch(r"https?://[^\s<>]+", link) else _text(link),
        "## Versions",
        "\n".join(f"- {_text(name)}: {_text(text)}" for name, text in versions.items()),
        "## To reproduce",
    ]
    after = [
        "## Expected",
        _EXPECTED[verdict.kind],
        *([] if standalone.is_short else [_block(finding.drawn.case.describe())]),
        "## Got",
        said if standalone.shown is Shown.BUG else "",
        f"{found}, which says:",
        _block("\n".join([*map(str, verdict.symptoms), "", finding.diff])),
        *map(_text, documents.remarks),
    ]
    engine = _ON_THE_ENGINE * (f"{ENGINE}run.sh" in documents.carried)
    parts = [*map(_without_paths, before), *_how_to_run(standalone), engine, *map(_without_paths, after)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _how_to_run(standalone: Standalone) -> list[str]:
    files, parts = standalone.documents.files, []
    name = next((name for name in _PROGRAMS if name in files), "")
    if name and (found := re.search(_PROGRAMS[name][1], files[name], re.S | re.M)):
        lines = found[0].rstrip().splitlines()
        is_whole = found[0] == files[name] and len(lines) <= _MOST_LINES
        parts += [
            f"`{name}`:" if is_whole else f"From `{name}`:",
            _block("\n".join(lines[:_MOST_LINES]), _PROGRAMS[name][0]),
        ]
    if standalone.is_short:
        for other in (each for each in files if each != name and not each.endswith(".sh")):
            parts.append(f"<details><summary>{other}</summary>\n\n{_block(files[other][:_MOST_FOLDED])}\n\n</details>")
        return [*parts, "Run the commands at its head." if name == "repro.mlir" else _block("python3 repro.py", "sh")]
    tops = dict.fromkeys(Path(each).parts[0] + "/" * ("/" in each) for each in standalone.documents.contents())
    named = ", ".join(f"`{each}`" for each in list(tops)[:_MOST_NAMED]) + " and more" * (len(tops) > _MOST_NAMED)
    needs_npu = "data.py" in files and "repro.c" not in files
    command = _ON_AN_NPU if needs_npu else "sh repro.sh  # exits 1 while the bug shows"
    return [*parts, f"With the attached {named}:", _block(command, "sh")]


def _without_paths(text: str) -> str:
    def shorter(found: re.Match[str]) -> str:
        path = found[0]
        if "/site-packages/" in path:
            return path.rpartition("/site-packages/")[2]
        is_own = os.path.lexists(Path(*Path(path).parts[:3])) and not is_systems(Path(path))
        return Path(path).name if is_own or path.startswith("/tmp/") else path

    return _PATH.sub(shorter, text)


def _text(text: str) -> str:
    """On one line, with nothing that Markdown or HTML would act on, and no mention of a person."""
    return re.sub(r"[\\`*<>\[\]#|~&@$]|(?<!\w)_|_(?!\w)", r"\\\g<0>", " ".join(text.split()))


def _block(text: str, language: str = "") -> str:
    """Its fence is longer than any in the text."""
    fence = "`" * max([3, *(len(each) + 1 for each in re.findall(r"`+", text))])
    return f"{fence}{language}\n{text.strip(chr(10))}\n{fence}" if text.strip() else ""
