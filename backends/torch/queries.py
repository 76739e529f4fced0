# mypy: ignore-errors
"""Makes torch and Triton answer as if the machine had one H100. Reproducers hold a copy of what follows."""

from contextlib import nullcontext
from types import SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget

CARD = torch.device("cuda", 0)
_MEMORY, _SHARED = 80 << 30, 227 << 10
_PROPERTIES = SimpleNamespace(
    name="NVIDIA H100 80GB HBM3",
    major=9,
    minor=0,
    multi_processor_count=132,
    total_memory=_MEMORY,
    warp_size=32,
    max_threads_per_block=1024,
    max_threads_per_multi_processor=2048,
    regs_per_multiprocessor=65536,
    shared_memory_per_block=48 << 10,
    shared_memory_per_block_optin=_SHARED,
    shared_memory_per_multiprocessor=228 << 10,
    L2_cache_size=50 << 20,
    is_integrated=0,
    is_multi_gpu_board=0,
    gcnArchName="NVIDIA H100 80GB HBM3",
    uuid="00000000-0000-0000-0000-000000000000",
)
_TRITONS_PROPERTIES = {
    "max_shared_mem": _SHARED,
    "max_num_regs": 65536,
    "multiprocessor_count": 132,
    "warpSize": 32,
    "sm_clock_rate": 1_980_000,
    "mem_clock_rate": 2_619_000,
    "mem_bus_width": 5120,
}


def _answer(value):
    return lambda *arguments, **keywords: value


class _Scope(nullcontext):
    """Selects a device or a stream, of which there is one."""

    def __init__(self, *arguments, **keywords):
        super().__init__(self)


class Event(_Scope):
    """All work is over once it is launched."""

    record = wait = synchronize = _answer(None)
    query, elapsed_time = _answer(True), _answer(1.0)


class Stream(_Scope):
    cuda_stream = stream_id = device_index = priority = 0
    device = CARD
    wait_event = wait_stream = synchronize = _answer(None)
    query, record_event = _answer(True), _answer(Event())


_ANSWERS = {
    "is_available is_initialized is_bf16_supported is_tf32_supported": True,
    "is_current_stream_capturing": False,
    "device_count": 1,
    "current_device current_device_index current_device_idx": 0,
    "memory_allocated max_memory_allocated memory_reserved max_memory_reserved": 0,
    "init synchronize empty_cache reset_peak_memory_stats set_device set_device_index set_stream": None,
    "manual_seed manual_seed_all seed seed_all set_rng_state set_sync_debug_mode": None,
    "current_stream default_stream": Stream(),
    "current_accelerator": torch.device("cuda"),
    "get_device_name": _PROPERTIES.name,
    "get_device_capability": (_PROPERTIES.major, _PROPERTIES.minor),
    "get_device_properties": _PROPERTIES,
    "get_arch_list": ["sm_90"],
    "mem_get_info get_memory_info": (_MEMORY, _MEMORY),
    "range_push range_pop mark": 0,
    "device device_of device_index stream StreamContext": _Scope,
    "Stream ExternalStream": Stream,
    "Event": Event,
}


class _Driver:
    utils = SimpleNamespace(get_device_properties=_answer(_TRITONS_PROPERTIES))
    get_current_target, get_device_capability = _answer(GPUTarget("cuda", 90, 32)), _answer((9, 0))
    get_current_device = get_current_stream = _answer(0)
    get_active_torch_device, get_device_interface = _answer(CARD), _answer(torch.cuda)
    set_current_device, is_active = _answer(None), _answer(True)


def answer_as_a_card():
    for module in (torch.cuda, torch.accelerator, torch.cuda.nvtx):
        for names, value in _ANSWERS.items():
            for name in filter(vars(module).__contains__, names.split()):
                # Dynamo, which many libraries import, requires that each name has an object of its own.
                setattr(module, name, type(name, (value,), {}) if isinstance(value, type) else _answer(value))
    torch.cuda.get_rng_state = lambda device="cuda": torch.zeros(16, dtype=torch.uint8)
    torch.version.cuda = torch.version.cuda or "13.0"
    triton.runtime.driver.set_active(_Driver())
    # Inductor would compile for the CPU, where the tensors really are.
    torch.compile = lambda function=None, **options: function or (lambda function: function)
