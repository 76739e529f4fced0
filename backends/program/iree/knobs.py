"""How a program is written and compiled."""

from functools import cache
from pathlib import Path
from typing import Literal

from msgspec import Struct

Dialect = Literal["linalg", "stablehlo"]
Device = Literal["llvm-cpu", "vmvx"]
Cpu = Literal["generic", "host", "x86-64-v2", "x86-64-v3", "x86-64-v4"]
Level = Literal["O0", "O1", "O2", "O3"]
LoopStep = Literal[1, 2, 3, 4]

#: The flags behind each knob that is a switch.
SWITCHES = {
    "aggressive_fusion": ("--iree-dispatch-creation-enable-aggressive-fusion",),
    "fuse_padding": ("--iree-dispatch-creation-enable-fuse-padding-into-linalg-consumer-ops",),
    "fuse_padding_back": ("--iree-dispatch-creation-enable-fuse-padding-into-linalg-producer-ops",),
    "sink_transposes": ("--iree-global-opt-enable-sink-transpose-through-pad",),
    "outer_concat": ("--iree-opt-outer-dim-concat",),
    "propagate_transposes": ("--iree-opt-aggressively-propagate-transposes",),
    "least_memory": ("--iree-stream-partitioning-favor=min-peak-memory",),
    "microkernels": ("--iree-llvmcpu-enable-ukernels=all",),
    "small_tiles": ("--iree-llvmcpu-distribution-size=8",),
    "wide_vectors": ("--iree-llvmcpu-target-vector-width-in-bytes=64",),
    "llvm_vectorisers": ("--iree-llvmcpu-loop-vectorization", "--iree-llvmcpu-slp-vectorization"),
}
_UNUSED_PLUGINS = (
    *("input_torch", "input_tosa"),
    *("hal_target_cuda", "hal_target_rocm", "hal_target_vulkan_spirv", "hal_target_metal_spirv"),
)
# What /proc/cpuinfo must list for code of each level to run.
_CPU_NEEDS = {
    "x86-64-v2": {"sse4_2", "popcnt", "cx16"},
    "x86-64-v3": {"avx2", "bmi2", "f16c", "fma", "movbe"},
    "x86-64-v4": {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"},
}


class IreeKnobs(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    dialect: Dialect = "linalg"
    device: Device = "llvm-cpu"
    cpu: Cpu = "generic"
    level: Level = "O0"
    aggressive_fusion: bool = False
    fuse_padding: bool = False
    fuse_padding_back: bool = False
    sink_transposes: bool = False
    outer_concat: bool = False
    propagate_transposes: bool = False
    least_memory: bool = False
    microkernels: bool = False
    small_tiles: bool = False
    wide_vectors: bool = False
    llvm_vectorisers: bool = False
    #: Results are written into memory that the caller gives, and not into IREE's own.
    in_place: bool = False
    #: The compiler is told the range of each dynamic size, as it is by the front end for PyTorch.
    known_ranges: bool = False
    #: In StableHLO, a window at an end of its axis is given an offset beyond that end, which must be clamped.
    loose_offsets: bool = False
    #: StableHLO's own operations are used on dynamic shapes too.
    dynamic_ops: bool = False
    #: Whatever runs backwards is a slice with a negative stride.
    negative_strides: bool = False
    #: Moves are a `linalg.generic` whose indexing map says where each element is from.
    affine_maps: bool = False
    #: Moves are a `linalg.generic` that computes where each element is from, and extracts it.
    extracts: bool = False
    #: Concats and pads are inserts into their result.
    inserts: bool = False
    #: Operations are given an earlier tensor of the program for their `outs`, in place of an empty one.
    reused_outs: bool = False
    #: Operands are cast to dynamic shapes, and results back, but for the axes in the mask `static_axes`.
    erased_shapes: bool = False
    static_axes: int = 0
    #: An `scf.for` does each step on `loop_step` slices at a time.
    loops: bool = False
    loop_step: LoopStep = 1

    def flags(self) -> tuple[str, ...]:
        flags = ["--iree-hal-target-device=local", f"--iree-hal-local-target-device-backends={self.device}"]
        if self.dialect == "stablehlo":
            flags.append("--iree-input-type=stablehlo")
        if self.device == "llvm-cpu":
            flags.append(f"--iree-llvmcpu-target-cpu={self.cpu if _can_run(self.cpu) else 'host'}")
        if self.level != "O0":
            flags.append(f"--iree-opt-level={self.level}")
        # By default f64 silently becomes f32.
        flags.append("--iree-input-demote-f64-to-f32=false")
        return (*flags, *(flag for name, switch in SWITCHES.items() if getattr(self, name) for flag in switch))

    def shortcuts(self) -> list[str]:
        """Flags that change no byte of the result. Many passes go through every operation of every plugin."""
        unused = _UNUSED_PLUGINS if self.dialect == "stablehlo" else (*_UNUSED_PLUGINS, "input_stablehlo")
        return [f"--iree-plugin=-{name}" for name in unused]


@cache
def _can_run(cpu: str) -> bool:
    return _CPU_NEEDS.get(cpu, set()) <= set(Path("/proc/cpuinfo").read_text().split())
