from pathlib import Path

import pytest
from inprocess import checker, drawn_cases

import stridefuzz as sf
from stridefuzz.backends.toolchain.compiler import host_compiler

SOURCES = Path(__file__).with_name("sources")


@pytest.fixture(params=["g++", pytest.param("clang++", marks=pytest.mark.needs("clang++"))])
def each_compiler(request, monkeypatch):
    monkeypatch.setenv("CXX", request.param)
    host_compiler.cache_clear()
    yield
    host_compiler.cache_clear()


@pytest.fixture
def symptoms():
    """All that is found in the first cases of a kernel in sources/."""

    def find(source, symbol, draw, reference, cases=16, **options):
        target = sf.kernel(sf.C(SOURCES / source, symbol, **options), draw)(reference)
        running, drawn = checker(target), drawn_cases(target, cases)
        running.prepare(drawn)
        verdicts = (running.judge(case, running.expect(case))[0] for case in drawn)
        return {str(symptom) for verdict in verdicts if verdict for symptom in verdict.symptoms}

    return find


@pytest.fixture
def labelled():
    """The number of each case of a switch in sources/ and its line as a report shows it, by the line's comment."""

    def read(source):
        lines = (SOURCES / source).read_text().split("\n")
        found = [(at, line) for at, line in enumerate(lines, 1) if " // " in line]
        return {
            line.rpartition(" // ")[2]: (number, f"{source}:{at}: {' '.join(line.split())[:100]}")
            for number, (at, line) in enumerate(found)
        }

    return read
