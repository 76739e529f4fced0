from functools import cache
from pathlib import Path

import pytest
from scenarios import COMPILERS, Scenarios

from stridefuzz.backends.toolchain.compiler import host_compiler


@pytest.fixture(params=[pytest.param(name, marks=pytest.mark.needs(name)) for name in COMPILERS])
def compiler(request, monkeypatch):
    monkeypatch.setenv("CC", request.param)
    monkeypatch.setenv("CXX", COMPILERS[request.param])
    host_compiler.cache_clear()
    yield request.param
    host_compiler.cache_clear()


@cache
def _scenarios(compiler, name, flags):
    return Scenarios(Path(__file__).with_name("sources") / name, flags)


@pytest.fixture
def scenarios(compiler):
    """Those of a file in sources/, which is built once for each compiler."""
    return lambda name, *flags: _scenarios(compiler, name, flags)
