"""Standalone C programs that run one call in guarded memory and compare every byte."""

import textwrap
from pathlib import Path

from stridefuzz.oracles.case.exchange import Expectation
from stridefuzz.oracles.case.model import Case


def comment(text: str) -> str:
    """`text` as C comment lines. Nothing in it can end the comment."""
    return "/*\n" + textwrap.indent(text.replace("*/", "* /").replace("\\", "/"), " * ", lambda _: True) + "\n */"


def byte_array(name: str, content: bytes) -> str:
    rows = (", ".join(f"0x{byte:02x}" for byte in content[at : at + 16]) for at in range(0, len(content), 16))
    body = "".join(f"    {row},\n" for row in rows) or "    0 /* empty */\n"
    return f"static const unsigned char {name}[] = {{\n{body}}};"


def c_program(case: Case, expectation: Expectation, heading: str, declarations: str, call: str) -> str:
    """A program whose `call` sees each buffer as an `unsigned char *` of its name. It exits 1 on a bug."""
    arrays, places, checks = [], [], []
    for slot, (buffer, placement) in enumerate(case.placed()):
        name, image = buffer.name, expectation.images[buffer.name]
        arrays.append(byte_array(f"{name}_before", expectation.initial[name]))
        after = f"{name}_before"
        if image.expected != expectation.initial[name]:
            after = f"{name}_after"
            arrays.append(byte_array(after, image.expected))
        offset = -1 if placement == "end" else placement
        places.append(
            f"    unsigned char *{name} = place({slot}, {name}_before, {buffer.nbytes}, {offset}, {buffer.align});"
        )
        checks.append(f'    check({slot}, "{name}", {name}, {after}, {buffer.nbytes});')
    main = "\n".join(
        [
            "int main(void)\n{",
            *places,
            textwrap.indent(call, "    "),
            *checks,
            '    puts(failed ? "FAILED" : "passed");\n    return failed;\n}\n',
        ]
    )
    harness = Path(__file__).with_name("harness.c").read_text()
    return "\n\n".join([comment(f"{heading}\n\n{case.describe()}"), harness.rstrip(), declarations, *arrays, main])
