"""Tensor descriptors that the host makes."""

import pytest
from inprocess import checker, drawn_cases

from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.targets import registry

pytestmark = pytest.mark.needs("triton")
TARGETS = """
import triton, triton.language as tl, stridefuzz as sf
from triton.tools.tensor_descriptor import TensorDescriptor

@triton.jit
def transpose(source, target, BLOCK: tl.constexpr):
    top, left = tl.program_id(0) * BLOCK, tl.program_id(1) * BLOCK
    target.store([left, top], source.load([top, left]).T)

def target(extra_rows=0, align=16):
    def matrices(draw):
        rows, columns = draw.size(8, 72, multiple_of=8), draw.size(8, 72, multiple_of=8)
        draw.define(BLOCK=32)
        src = draw.input("bf16", (rows, columns), strides=(columns + 8, 1), align=align)
        return src, draw.output("bf16", (columns, rows), align=16)

    def arguments(src, dst, BLOCK):
        shape, block = [dst.shape[0] + extra_rows, dst.shape[1]], [BLOCK, BLOCK]
        return TensorDescriptor.from_tensor(src, block), TensorDescriptor(dst, shape, dst.stride(), block)

    def grid(target, BLOCK):
        return triton.cdiv(target.shape[1], BLOCK), triton.cdiv(target.shape[0], BLOCK)

    @sf.kernel(sf.Triton(transpose, grid, arguments=arguments), matrices)
    def reference(src, dst):
        dst[:] = src.T

    return reference

right, too_tall, unaligned = target(), target(extra_rows=1), target(align=2)
"""


@pytest.fixture
def targets(tmp_path):
    (tmp_path / "descriptors.py").write_text(TARGETS)
    return registry.load_file(tmp_path / "descriptors.py")


@pytest.mark.parametrize(("name", "kind"), [("right", None), ("too_tall", Kind.OVERRUN)])
def test_a_descriptor_is_held_to_its_buffer(targets, name, kind, device):
    runner = checker(targets[name])
    verdicts = [runner.check(case).verdict for case in drawn_cases(targets[name], 24)]
    assert {verdict and verdict.kind for verdict in verdicts} == {kind}
    assert len(runner.backend.notices) == 1


@pytest.mark.slow
@pytest.mark.parametrize(("name", "status"), [("right", 0), ("too_tall", 1)])
def test_its_reproducer_makes_the_same_descriptors(targets, name, status, with_stock_triton):
    done = with_stock_triton(targets[name], drawn_cases(targets[name], 1)[0])
    assert (done.returncode, "Traceback" in done.stderr) == (status, False)


def test_one_that_triton_turns_down_is_the_targets_mistake(targets):
    runner = checker(targets["unaligned"])
    with pytest.raises(BadInput, match="base must be 16-byte aligned"):
        [runner.check(case) for case in drawn_cases(targets["unaligned"], 200)]
