"""Our lowering beside mlir-aie's, on drawn designs. Set AIE_OPT to the program, and AIE_OPT_ERA if it is of 2026."""

import os

import pytest
from inprocess import drawn_cases

from stridefuzz.backends.aie.lowering import lower
from stridefuzz.backends.aie.reader.read import read_design
from stridefuzz.targets.builtin.aie import aie_target


def chains(design):
    """Each channel's descriptors. mlir-aie's names for buffers and locks are ours too."""

    def use(lock_use):
        return lock_use and (lock_use.lock.name, lock_use.lock.initial, lock_use.value)

    def fields(each):
        buffer = each.buffer.name, each.buffer.tile, each.buffer.type.nbytes
        return buffer, each.offset, each.length, each.dims, each.padding, use(each.acquire), use(each.release)

    def chain(task):
        """A ring of equal descriptors is the same as a ring of one."""
        descriptors = list(map(fields, task.descriptors))
        return descriptors[:1] if len(set(descriptors)) == 1 else descriptors, task.loop_to

    return {task.channel: chain(task) for task in design.tasks}


def routes(design):
    return {(flow.source, flow.target) for flow in design.flows}


@pytest.mark.skipif("AIE_OPT" not in os.environ, reason="no registry has aie-opt; set AIE_OPT to one")
def test_our_lowering_is_that_of_aie_opt():
    era = int(os.environ.get("AIE_OPT_ERA", 2025))
    target = aie_target(command=[os.environ["AIE_OPT"], "--aie-objectFifo-stateful-transform"], era=era)
    backend, compared = target.backend(None), 0
    for case in drawn_cases(target, 200):
        expectation = target.meaning.expect(case)
        if not expectation.illegal and "fifos.mlir" in (files := backend.reproducer(case, expectation)):
            ours, theirs = (lower(read_design(files[name], name, era)) for name in ("fifos.mlir", "design.mlir"))
            assert (chains(ours), routes(ours)) == (chains(theirs), routes(theirs)), case.op.describe()
            compared += 1
    assert compared > 100
