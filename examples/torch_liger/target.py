"""Functions of Liger Kernel, unmodified. It needs: pip install liger-kernel==0.8.7"""

import torch
import torch.nn.functional as F
from liger_kernel.transformers.functional import liger_rms_norm, liger_softmax
from liger_kernel.transformers.llama4_rope import liger_llama4_text_rotary_pos_emb

import stridefuzz as sf


def rows(draw: sf.Draw):
    dtype, shape = draw.choice(["f32", "bf16"]), (draw.size(1, 8), draw.size(1, 300))
    return (draw.input(dtype, shape, strides="any", values=(-8, 8)),)


@sf.kernel(sf.Torch(liger_softmax), rows, tolerance="torch")
def softmax(x):
    return torch.softmax(x, -1)


def rows_and_weights(draw: sf.Draw):
    shape = draw.size(1, 8), draw.size(1, 300)
    x, weight = draw.input("f32", shape, strides="any", values=(-8, 8)), draw.input("f32", shape[1], values=(-2, 2))
    # Liger's backward pass writes over the gradient that it is given.
    draw.define(grad=draw.inout("f32", shape, strides="any", values=(-1, 1)))
    return x, weight, 0.01


@sf.kernel(sf.Torch(liger_rms_norm, backward=["x", "weight"]), rows_and_weights, tolerance={"atol": 1e-4, "rtol": 1e-4})
def rms_norm(x, weight, eps):
    return F.rms_norm(x, weight.shape, weight, eps)


def heads_and_angles(draw: sf.Draw):
    batch, tokens = draw.size(2, 4), draw.size(1, 8)
    q, k = (draw.inout("f32", (batch, tokens, draw.size(1, 4), 16), values=(-1, 1)) for _ in range(2))
    return q, k, draw.input("f32", (batch, tokens, 8), values=(0, 6))


def rope(q, k, angles):
    return liger_llama4_text_rotary_pos_emb(q, k, torch.exp(1j * angles))


# This one fails: each sequence of a batch is turned by the angles of the first.
@sf.kernel(sf.Torch(rope), heads_and_angles, tolerance="torch")
def llama4_rope(q, k, angles):
    for x in (q, k):
        pairs = torch.view_as_complex(x.clone().unflatten(-1, (-1, 2)))
        x[:] = torch.view_as_real(pairs * torch.exp(1j * angles)[:, :, None]).flatten(-2)
    return q, k
