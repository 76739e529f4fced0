"""Runs the cases of a switch in a C file, so that one build serves many tests.

The function is `f(src, dst, which, by)`, and must copy 32 bytes. Each line with `CASE(label)` is right when `by` is 0.
"""

import re
import subprocess

from folders import write
from inprocess import checker, drawn_cases
from msgspec.structs import replace

import stridefuzz as sf
from stridefuzz.backends.source_lines import source_line
from stridefuzz.oracles.case.exchange import Setup

COMPILERS = {"gcc": "g++", "clang": "clang++"}


def _copy(src, dst, which, by):
    dst[:] = src


class Scenarios:
    def __init__(self, file, flags=(), arch=None, **defines):
        self.file, self._defines = file, defines
        self.target = sf.kernel(sf.C(file, "f", flags, arch=arch), self._arguments)(_copy)
        self.checker = checker(self.target)
        lines = enumerate(file.read_text().split("\n"), 1)
        self.lines = {found[1]: at for at, line in lines if (found := re.match(r"\s+CASE\((\w+)\)", line))}

    def _arguments(self, draw):
        draw.define(**self._defines)
        numbers = (draw.size(number, number) for number in self._numbers)
        return draw.input("u8", 32, align=32), draw.output("u8", 32, align=32), *numbers

    def case(self, label, by):
        self._numbers = self.lines[label], by
        return replace(drawn_cases(self.target, 1)[0], placements=(64, 64))

    def line(self, label):
        return source_line(str(self.file), self.lines[label])

    def outcome(self, label, by=1):
        case = self.case(label, by)
        return self.checker.run(case, Setup(self.target.meaning.expect(case).initial))

    def verdict(self, label, by=1):
        return self.checker.check(self.case(label, by)).verdict

    def false_alarms(self):
        return {label: verdict for label in self.lines if (verdict := self.verdict(label, 0))}

    def assert_strays(self, wanted):
        """Each is the buffer, which is written if it is dst, and the offset and size of the one stray access."""
        assert self.false_alarms() == {}
        events = {label: self.outcome(label).events for label in wanted}
        assert {label: [(e.buffer, e.offset, e.size) for e in events[label]] for label in wanted} == {
            label: [each] for label, each in wanted.items()
        }
        for label, (stray,) in events.items():
            assert (stray.is_write, stray.where) == (stray.buffer == "dst", self.line(label)), label

    def reproduce(self, label, by, folder):
        case = self.case(label, by)
        write(folder, self.checker.backend.reproducer(case, self.target.meaning.expect(case)))
        return subprocess.run(["sh", folder / "repro.sh"], capture_output=True, text=True)
