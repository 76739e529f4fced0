"""What a reproducer needs where the bug was found in compiled GPU code, which may fail where an interpreter passes."""

import json
import os
import re
from collections.abc import Mapping
from hashlib import sha256

from stridefuzz.backends.base import Files
from stridefuzz.backends.reproducer.python import deferring_to
from stridefuzz.backends.reproducer.short import HAS_GPU

#: The folder of the recording.
ENGINE = "engine/"
_FOR_PYTHON, _ON_A_GPU, _SUMS = "compiled.sh", "gpu.sh", f"{ENGINE}sha256sums"
_SCRIPT = """\
#!/bin/sh
# Runs the compiled code on a GPU. If there is none, or the bug does not show on it, it goes on to {engine}.
# Exits 1 on the bug, 0 if a GPU passes code that has been changed, and 2 or 3 if it cannot tell.
cd "$(dirname "$0")" || exit 2
is_as_found() {{
    sha256sum --check --status {sums}{releases}
}}
{on_a_gpu}
status=$?
[ $status = 1 ] && exit 1
if ! is_as_found; then
    [ $status = 3 ] && echo 'The code is no longer that in which the bug was found. Only a GPU can test it.'
    exit $status
fi
if [ -f {engine}run.sh ]; then
    echo 'The same launches, on a model of the GPU:'
    sh {engine}run.sh
    [ $? = 1 ] && exit 1
fi
{last}echo 'The bug does not show here. It takes a GPU, or stridefuzz replay.'
exit 3
"""
_WITH_PYTHON = f"if {HAS_GPU} 2>/dev/null; then python3 repro.py --gpu; else (exit 3); fi"
_INTERPRETED = "python3 repro.py --interpreter || exit\n"
_RELEASES = """ && python3 -c '
from importlib.metadata import distributions
found = {}
exit(any(each.version.split("+")[0] != found[name] for name in found for each in distributions(name=name)))'"""
# A bug of compiled code is not theirs.
_BYSTANDERS = ("stridefuzz", "numpy", "ml_dtypes", "torch", "python")


def for_compiled_code(files: Files, versions: Mapping[str, str], recording: Files) -> Files:
    """Puts a script in front of a reproducer that needs a GPU, or else runs on Triton's interpreter."""
    files, releases = dict(files), ""
    if isinstance(script := files.get("repro.py"), str):
        plain = {name: text.partition("+")[0] for name, text in versions.items() if name not in _BYSTANDERS}
        releases = _RELEASES.format(json.dumps({name: text for name, text in plain.items() if _is_release(name, text)}))
    if "repro.sh" in files:
        name, on_a_gpu, files[_ON_A_GPU] = "repro.sh", f"sh {_ON_A_GPU}", files.pop("repro.sh")
    elif isinstance(script, str):
        name, on_a_gpu, files["repro.py"] = _FOR_PYTHON, _WITH_PYTHON, deferring_to(script, _FOR_PYTHON)
    else:
        return files
    return {
        name: _SCRIPT.format(
            engine=ENGINE, sums=_SUMS, on_a_gpu=on_a_gpu, releases=releases, last=_INTERPRETED * (name == _FOR_PYTHON)
        ),
        **files,
        _SUMS: b"".join(_checksum(own, content) for own, content in files.items()),
        **{ENGINE + own: _as_bytes(content) for own, content in recording.items()},
    }


def for_interpreter(files: Files) -> Files:
    """Undoes that, if the reproducer can run without a GPU. Otherwise nothing."""
    if _FOR_PYTHON not in files or not isinstance(script := files.get("repro.py"), str):
        return {}
    rest = {name: content for name, content in files.items() if not name.startswith((ENGINE, _FOR_PYTHON))}
    return rest | {"repro.py": deferring_to(script, "")}


def _is_release(name: str, text: str) -> bool:
    return bool(re.fullmatch(r"[\w.-]+ \d[\w.]*", f"{name} {text}"))


def _as_bytes(content: str | bytes) -> bytes:
    return content if isinstance(content, bytes) else content.encode()


def _checksum(name: str, content: str | bytes) -> bytes:
    """A line for sha256sum. A backslash at its start says that the name is escaped."""
    escaped = name.replace("\\", "\\\\").replace("\n", "\\n")
    return os.fsencode("\\" * (escaped != name) + f"{sha256(_as_bytes(content)).hexdigest()}  {escaped}\n")
