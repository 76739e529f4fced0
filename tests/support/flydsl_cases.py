"""Cases for the flydsl target, written by their layouts."""

from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.copy import Copy
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.layout import View
from stridefuzz.oracles.case.model import Case


def copy_case(src, dst, dtype="f16", predicate="", may_refuse=False, shared=0, **knobs):
    buffers = [Buffer("src", dtype, src.reach()[1], "input", 16), Buffer("dst", dtype, dst.reach()[1], "output", 16)]
    if shared:
        buffers.append(Buffer("shared", dtype, shared, "scratch", 1024, "shared"))
    return Case(Copy(View("src", src), View("dst", dst), predicate), tuple(buffers), Knobs(knobs), may_refuse)
