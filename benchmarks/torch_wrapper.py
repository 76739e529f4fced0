"""A wrapper of one kernel, and its target."""

import sys
from pathlib import Path

import torch
import triton

import stridefuzz as sf

sys.path.insert(0, str(Path(__file__).parents[1] / "examples" / "triton_mask"))
from transposes import transpose_fixed

MOST, BLOCKS = 100, [16, 32]


def transposed(x: torch.Tensor, block: int) -> torch.Tensor:
    rows, columns = x.shape
    y = torch.empty((columns, rows), dtype=x.dtype, device=x.device)
    transpose_fixed[triton.cdiv(rows, block), triton.cdiv(columns, block)](x.contiguous(), y, rows, columns, block)
    return y


def matrix(draw: sf.Draw) -> tuple:
    return draw.input("f32", (draw.size(1, MOST), draw.size(1, MOST))), draw.choice(BLOCKS)


@sf.kernel(sf.Torch(transposed), matrix)
def transpose(x: torch.Tensor, block: int) -> torch.Tensor:
    return x.T
