"""A script that shows a case with FlyDSL alone."""

from pathlib import Path

import numpy as np

from stridefuzz.backends.flydsl import host
from stridefuzz.backends.flydsl.plan import SHARED
from stridefuzz.backends.flydsl.source import launch_of
from stridefuzz.oracles.case.copy import Copy
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.exchange import Expectation
from stridefuzz.oracles.case.model import Case


def script(case: Case[Copy], expectation: Expectation, arch: str, release: str) -> str:
    # Only a finding needs it, and every worker would pay for the import.
    from jinja2 import StrictUndefined, Template

    launch, dtype = launch_of(case), DTYPES[case.buffers[0].dtype]
    width = dtype.pattern.itemsize
    per_row = min(32 // width, 16)

    def words(memory: bytes) -> str:
        items = [f"0x{word:0{2 * width}x}" for word in np.frombuffer(memory, dtype.pattern).tolist()]
        rows = [", ".join(items[at : at + per_row]) for at in range(0, len(items), per_row)]
        return f"[{rows[0]}]" if len(rows) == 1 else "[\n" + "".join(f"    {row},\n" for row in rows) + "]"

    text = Path(__file__).with_name("repro.py.jinja").read_text()
    template = Template(text, trim_blocks=True, keep_trailing_newline=True, undefined=StrictUndefined)
    return template.render(
        case=case,
        launch=launch,
        arch=arch,
        release=release,
        host=host,
        rules=host.rules_for(launch.kernel.signature + launch.kernel.source),
        dtype=dtype,
        word=f"ctypes.c_uint{8 * width}",
        src=words(expectation.initial["src"]),
        dst=words(expectation.initial["dst"]),
        expected=words(expectation.images["dst"].expected),
        shared=len(expectation.initial.get(SHARED, b"")) // width,
        mask=list(launch.mask),
        repr=repr,
    )
