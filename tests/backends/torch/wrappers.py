"""Functions of torch tensors as libraries write them. Each fault is planted."""

import planted_binding
import planted_extension
import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

import stridefuzz as sf

# Libraries ask while they are imported.
PROCESSORS = torch.cuda.get_device_properties(torch.cuda.current_device()).multi_processor_count
TARGET = triton.runtime.driver.active.get_current_target()
TWO = torch.full((1,), 2.0, device="cuda")


@triton.jit(do_not_specialize=["loaded", "stored"], do_not_specialize_on_alignment=["x", "y"])
def copy_kernel(x, y, loaded, stored):
    at = tl.program_id(0) * 8 + tl.arange(0, 8)
    tl.store(y + at, tl.load(x + at, mask=at < loaded, other=0), mask=at < stored)


def copy(x, y=None, loaded=0, stored=0):
    y = torch.empty(x.shape, dtype=x.dtype, device=x.device) if y is None else y
    copy_kernel[(triton.cdiv(x.numel(), 8),)](x, y, x.numel() + loaded, x.numel() + stored)
    return y


def line(draw):
    return (draw.input("f32", draw.size(1, 20), values=(1, 2)),)


def matrix(draw):
    return (draw.input("f32", (draw.size(1, 4), draw.size(1, 4)), strides="any", values=(1, 2)),)


def target(function, reference=lambda x: x, draw=line, **options):
    return sf.kernel(sf.Torch(function), draw, reference=reference, **options)


right = target(lambda x: copy(x.contiguous()), draw=matrix)
not_contiguous = target(copy, draw=matrix)
load_too_wide = target(lambda x: copy(x, loaded=1))
store_too_wide = target(lambda x: copy(x, stored=1))
load_past_a_temporary = target(lambda x: copy(x * 1, loaded=1))
store_too_narrow = target(lambda x: copy(x, stored=-1))
leak = target(lambda x: x + 0 * copy(x, stored=-1))
host_tensor = target(lambda x: copy(x, torch.empty(x.shape)))
moved_tensor = target(lambda x: copy(x.cpu().cuda(), torch.zeros(x.shape).to("cuda", torch.float32)))
wrong_shape = target(lambda x: copy(x)[None])
wrong_dtype = target(lambda x: copy(x).view(torch.int32))
wrong_in_a_dictionary = target(lambda x: (1, {"y": copy(x) * 2}), lambda x: [1, {"y": x}])
left_out = target(lambda x: (copy(x), "anything"), lambda x: (x, None))
other_structure = target(copy, lambda x: (x, x))
forgotten_return = target(copy, lambda x: None)
clobber = target(lambda x: copy(x + 1, x) - 1, tolerance="torch")
clobber_by_torch = target(lambda x: x.add_(1) - 1, tolerance="torch")
in_place = target(lambda x: copy(x + 1, x), lambda x: x.add_(1))
not_in_place = target(lambda x: copy(x + 1), lambda x: x.add_(1))
wrong_in_place = target(lambda x: copy(x + 2, x), lambda x: x.add_(1))
raises = target(lambda x: x.view(7, 7))
name_clash = target(copy, lambda result: result)
bad_grid = target(lambda x: copy_kernel[(len(x) / 8,)](x, x, 0, 0))
four_bits = target(copy, draw=lambda draw: (draw.input("i4", 8),))
backwards = target(copy, draw=lambda draw: (draw.input("f32", 8, strides=-1),))
cuda_function = target(lambda x: torch.cuda.CUDAGraph() and x)
missing_operator = target(lambda x: torch.ops.absent_extension.copy(x))
rounded = target(lambda x: copy(x) * 1.000001)
rounded_as_torch_allows = target(lambda x: copy(x) * 1.000001, tolerance="torch")
typed = target(
    lambda x, dtype: copy(x).to(dtype),
    lambda x, dtype: x.bfloat16(),
    lambda draw: (draw.input(torch.float32, 3), torch.bfloat16),
)


@sf.kernel(sf.Torch(lambda x: copy(x, stored=-1)), line)
def last_is_unspecified(x):
    y = x.clone()
    sf.unspecified(y[-1:])
    return y


@triton.jit(do_not_specialize_on_alignment=["x"])
def spread_kernel(x, y, pitch, INDEX: tl.constexpr):
    row = tl.program_id(0).to(INDEX)
    tl.store(y + row * pitch, tl.load(x + row))


def with_the_same_strides(index):
    def function(x):
        y = torch.empty_strided(x.shape, x.stride(), device="cuda")
        spread_kernel[(len(x),)](x.contiguous(), y, y.stride(0), index)
        return y

    return target(function, draw=lambda draw: (draw.input("f32", 40, strides=1 << 29),))


huge, wraps_in_its_own_tensor = with_the_same_strides(tl.int64), with_the_same_strides(tl.int32)


def on_a_gpu(x):
    assert x.is_cuda and x.device == torch.device("cuda", 0) and not x.cpu().is_cuda
    assert (PROCESSORS, TARGET.arch, torch.cuda.get_device_capability()) == (132, 90, (9, 0))
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.device(x.device), torch.cuda.stream(side), torch.device("cuda"):
        y = copy(x, torch.empty(x.shape))
    torch.cuda.synchronize()
    return y * TWO


@sf.kernel(sf.Torch(on_a_gpu), line)
def queries(x):
    assert not x.is_cuda
    return x * torch.tensor(2, device="cuda")


@torch.library.custom_op("planted::copy", mutates_args=(), device_types="cuda")
def operator(x: torch.Tensor) -> torch.Tensor:
    return copy(x, stored=-1 if x.is_cuda else 0)


custom_operator = target(lambda x: operator(x))


@triton.jit
def square_kernel(x, y):
    tl.store(y, tl.load(x) * tl.load(x))


def square(x):
    square_kernel[(1,)](x, y := torch.empty_like(x))
    return y


bfloat = target(square, lambda x: x * x, lambda draw: (draw.input("bf16", 1, align=16, values=(1, 2)),))


@triton.jit
def through_table(table, y):
    tl.store(y, tl.load(tl.load(table).to(tl.pointer_type(tl.float32))))


def first(x, is_kept):
    kept = x.clone()
    table = torch.tensor([(kept if is_kept else x.clone()).data_ptr()], device="cuda")
    through_table[(1,)](table, y := x.new_empty(()))
    return y


pointer_table = target(lambda x: first(x, True), lambda x: x[0])
pointer_to_a_dead_tensor = target(lambda x: first(x, False), lambda x: x[0])


@triton.jit
def racing_kernel(y):
    tl.store(y, tl.program_id(0))


def racing(x):
    racing_kernel[(2,)](torch.empty(1, dtype=torch.int32, device="cuda"))
    return x


race = target(racing)


@triton.jit(do_not_specialize=["n"])
def hinted_kernel(y, n):
    tl.assume(n > 1)
    tl.store(y, n)


def hinted(x):
    hinted_kernel[(1,)](torch.empty(1, dtype=torch.int32, device="cuda"), len(x))
    return x


false_assumption = target(hinted)


@triton.jit
def bump_kernel(y, STEP: tl.constexpr, UNUSED: tl.constexpr):
    tl.static_assert(UNUSED >= 0)
    tl.store(y, tl.load(y) + STEP)


def bump(*configurations, **options):
    configs = [triton.Config({"STEP": step, "UNUSED": unused}) for step, unused in configurations]
    kernel = triton.autotune(configs, key=[], **options)(bump_kernel)

    def function(x):
        kernel[(1,)](y := x[:1].clone())
        return y

    return target(function, lambda x: x[:1] + 1)


tuned = bump((1, 0), (2, -1), (1, 1), restore_value=["y"])
one_bad_configuration = bump((1, 0), (1, 1), (2, 0), restore_value=["y"])
trial_not_undone = bump((1, 0), (1, 1))
never_compiles = bump((1, -1))


def scaling(make_contiguous):
    class Scale(torch.autograd.Function):
        @staticmethod
        def forward(context, x, factor):
            context.factor = factor
            return copy(x.contiguous()) * factor

        @staticmethod
        def backward(context, grad):
            assert grad.is_cuda
            return copy(make_contiguous(grad)) * context.factor, None

    def draw_both(draw):
        (x,) = matrix(draw)
        draw.define(grad=draw.input("f32", x.shape, strides="any", values=(1, 2)))
        return x, 2.0

    return sf.kernel(sf.Torch(Scale.apply, backward="x"), draw_both, reference=lambda x, factor: x * factor)


backward_right = scaling(torch.Tensor.contiguous)
backward_not_contiguous = scaling(lambda grad: grad)


def silent_extension(x):
    planted_extension.launch(y := torch.empty_like(x))
    return y


extension = target(silent_extension)
refusing_binding = target(lambda x: planted_binding.launch(x))
handed_over = target(lambda x: torch.from_dlpack(x.__dlpack__()))


def linear(x, device):
    with torch.autocast(device, torch.bfloat16):
        return torch.nn.Linear(len(x), 2).to(x.device)(x)


module_under_autocast = target(lambda x: linear(x, "cuda"), lambda x: linear(x, "cpu"))


@triton.jit
def described_kernel(source, y):
    target = tl.make_tensor_descriptor(y, [8, 8], [8, 1], [8, 8])
    target.store([0, 0], source.load([0, 0]))


def through_descriptors(x):
    described_kernel[(1,)](TensorDescriptor.from_tensor(x * 1, [8, 8]), y := torch.empty_like(x))
    return y


descriptors = target(through_descriptors, draw=lambda draw: (draw.input("i32", (8, 8)),))
list_of_tensors = target(
    lambda parts: copy(torch.cat(parts)), lambda parts: torch.cat(parts), lambda draw: (line(draw) + line(draw),)
)
