# mypy: ignore-errors
"""Makes CPU tensors pass for a GPU's, and poisons the empty ones. Reproducers hold a copy of what follows."""

import mmap

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode, redispatch_function
from torch.utils import _device

_CPU, _CUDA = torch.device("cpu"), torch.device("cuda", 0)
_MAP_NORESERVE, _LARGE = 0x4000, 1 << 20
EMPTY = {torch.empty, torch.empty_like, torch.empty_permuted, Tensor.new_empty}
EMPTY_STRIDED = {torch.empty_strided, Tensor.new_empty_strided}
#: These run the user's Python again, which must find the mode on.
REENTERING = {Tensor.backward, torch.autograd.backward, torch.autograd.grad}
_ON_CARD = {
    Tensor.device.__get__: _CUDA,
    Tensor.is_cuda.__get__: True,
    Tensor.is_cpu.__get__: False,
    Tensor.get_device: 0,
    Tensor.record_stream: None,
}
#: Most of what a wrapper calls. None of them makes a tensor.
_PLAIN = {
    *(getattr(Tensor, name).__get__ for name in ("shape", "dtype", "ndim", "requires_grad")),
    *(Tensor.size, Tensor.stride, Tensor.dim, Tensor.numel, Tensor.element_size, Tensor.is_contiguous),
}


def poison_byte(is_float, variant):
    """Floats are NaNs, which survive a product with 0, or else huge, which survives a maximum."""
    return 0x7B if variant else 0xFF if is_float else 0xA5


def poison(tensor, variant):
    """Only its elements, since it may span terabytes."""
    width, byte = tensor.element_size(), poison_byte(tensor.is_floating_point() or tensor.is_complex(), variant)
    if (storage := tensor.untyped_storage()).nbytes() == tensor.numel() * width:
        storage.fill_(byte)
    else:
        strides = [stride * width for stride in tensor.stride()]
        as_bytes = torch.empty(0, dtype=torch.uint8, device=tensor.device)
        as_bytes.set_(storage, tensor.storage_offset() * width, (*tensor.shape, width), (*strides, 1)).fill_(byte)
    return tensor


def is_custom(function):
    """Whether it is an operator that a library has registered with torch."""
    return type(function).__name__.startswith("OpOverload") and not str(function).startswith(("aten.", "prim"))


def home_of(tensor):
    """One of "card", "host" and "pinned". What autograd makes unseen is on the card."""
    return getattr(tensor.untyped_storage(), "home", "card") if tensor.layout is torch.strided else "card"


def _tensors(values):
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, tuple | list):
            yield from (each for each in value if isinstance(each, Tensor))


class Placing(TorchFunctionMode):
    """Runs on the CPU what is asked of "cuda", and remembers which tensors the code means to have on the host."""

    def __init__(self):
        super().__init__()
        #: Unset for a reference, to which each tensor is on the CPU.
        self.is_mocking = True
        self.variant = 0
        #: What `data_ptr` gives.
        self.address_of = Tensor.data_ptr

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        keywords = keywords or {}
        if function in _PLAIN:
            return function(*arguments, **keywords)
        if self.is_mocking and function is Tensor.data_ptr:
            return self.address_of(arguments[0])
        if function in _ON_CARD:
            is_on_card = self.is_mocking and home_of(arguments[0]) == "card" and not arguments[0].is_meta
            return _ON_CARD[function] if is_on_card else function(*arguments, **keywords)
        if function is Tensor.is_pinned:
            return home_of(arguments[0]) == "pinned"
        if function is Tensor.__dlpack__ and self.is_mocking and home_of(arguments[0]) == "card":
            raise RuntimeError("a tensor is handed to another framework, which would need the CUDA driver")
        if function in REENTERING or is_custom(function):
            with self:
                return redispatch_function(function, types, arguments, keywords)
        function, arguments, keywords, home = _on_cpu(function, arguments, dict(keywords))
        if function in EMPTY_STRIDED and keywords.get("device", _CPU) == _CPU:
            result = _reserved(function(*arguments, **keywords | {"device": "meta"}))
        elif self.is_mocking and torch.is_autocast_enabled("cuda"):
            with torch.autocast("cpu", torch.get_autocast_dtype("cuda")):
                result = function(*arguments, **keywords)
        else:
            result = function(*arguments, **keywords)
        if not self.is_mocking:
            return result
        if (function in EMPTY or function in EMPTY_STRIDED) and not result.is_meta:
            poison(result, self.variant)
        return _settled(result, home, [*_tensors(arguments), *_tensors(keywords.values())])


def _on_cpu(function, arguments, keywords):
    """The call with the CPU for any GPU, and the home that it asks for, if any."""
    if function in (Tensor.cuda, Tensor.cpu, Tensor.pin_memory):
        home = {Tensor.cuda: "card", Tensor.cpu: "host", Tensor.pin_memory: "pinned"}[function]
        return Tensor.cpu, arguments[:1], {}, home
    if function in (Tensor.to, Tensor.type_as) and len(arguments) > 1:
        tensor, to, *rest = arguments
        if isinstance(to, Tensor):
            return function, arguments, keywords, home_of(to).replace("pinned", "host")
        if isinstance(to, str | int | torch.device) and (home := _home_on(to)):
            return function, (tensor, _CPU, *rest), keywords, home
    device = keywords.get("device")
    if device is None and _device.CURRENT_DEVICE and function in _device._device_constructors():
        device = _device.CURRENT_DEVICE
    home = None if device is None else _home_on(device)
    if home:
        keywords["device"] = _CPU
    return function, arguments, keywords, "pinned" if keywords.pop("pin_memory", False) else home


def _home_on(device):
    kind = "cuda" if isinstance(device, int) else getattr(device, "type", None) or str(device).partition(":")[0]
    return {"cuda": "card", "cpu": "host"}.get(kind)


def _reserved(form):
    """A tensor like `form`. torch's allocator would refuse the span of a view that has huge strides."""
    if (size := form.untyped_storage().nbytes()) < _LARGE:
        return torch.empty_strided(form.shape, form.stride(), dtype=form.dtype, requires_grad=form.requires_grad)
    pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE | _MAP_NORESERVE)
    tensor = torch.frombuffer(pages, dtype=form.dtype)
    return tensor.set_(tensor.untyped_storage(), 0, form.shape, form.stride()).requires_grad_(form.requires_grad)


def _settled(result, home, operands):
    """Gives what is new in `result` the home that was asked for, or else that of the operands."""
    if not isinstance(result, Tensor | tuple | list):
        return result
    if home is None and any(home_of(each) == "card" for each in operands):
        return result
    for tensor in _tensors([result]):
        if tensor.layout is not torch.strided:
            continue
        if any(
            each.layout is torch.strided and each.untyped_storage() is tensor.untyped_storage() for each in operands
        ):
            if home in (None, home_of(tensor)) or (home, home_of(tensor)) == ("host", "pinned"):
                continue
            result = tensor = tensor.clone()
        tensor.untyped_storage().home = home or "host"
    return result


def run_cuda_operators(placing):
    """A library's operator that is written in Python for "cuda" alone gets that code for the CPU."""
    register, kernels = torch.library.Library.impl, {}

    def impl(library, name, kernel, dispatch_key="", **options):
        key = dispatch_key or library.dispatch_key
        if library.ns == "aten" or key not in ("CUDA", "CPU") or kernel is torch.library.fallthrough_kernel:
            return register(library, name, kernel, dispatch_key, **options)
        both = kernels.setdefault((library.ns, str(name).rpartition("::")[2]), {})
        is_first, both[key] = not both, kernel

        def either(*arguments, **keywords):
            return both.get("CUDA" if placing.is_mocking else "CPU", kernel)(*arguments, **keywords)

        return register(library, name, either, "CPU", **options) if is_first else None

    torch.library.Library.impl = impl
