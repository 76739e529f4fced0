"""A script that shows a case with FlyDSL alone."""

from pathlib import Path

from stridefuzz.backends.base import Files
from stridefuzz.backends.flydsl import host
from stridefuzz.backends.flydsl.plan import SHARED, FlyKnobs, offsets_of
from stridefuzz.backends.flydsl.source import Argument, FlyLaunch, launch_of
from stridefuzz.backends.reproducer import short
from stridefuzz.backends.reproducer.python import copy_of, indent, python_script
from stridefuzz.oracles.case.copy import Copy
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.exchange import Expectation, Kind
from stridefuzz.oracles.case.layout import View
from stridefuzz.oracles.case.model import Case

_HEADING = """\
Needs `pip install flydsl=={release} numpy` and no GPU: the LLVM IR from FlyDSL's passes runs on the CPU.
Exits with status 1 on the bug."""
_COMPILING = '''\
{imports}import flydsl.expr as fx
from flydsl._mlir import ir
from flydsl._mlir.dialects import scf
from flydsl._mlir.passmanager import PassManager
from flydsl.compiler.backends.rocm import RocmBackend


{source}

with ir.Context() as context, ir.Location.unknown():
    context.load_all_available_dialects()
    module = ir.Module.parse("""module attributes {{gpu.container_module}} {{ gpu.module @kernels {{
        gpu.func @kernel({signature}) kernel {{ gpu.return }} }} }}""")
    body = module.body.operations[0].regions[0].blocks[0].operations[0].regions[0].blocks[0]
    *passes, _ = RocmBackend(RocmBackend.make_target("{arch}")).pipeline_fragments(compile_hints={{}})
    pipeline = ",".join([*passes, "gpu-module-to-binary{{format=isa}}"])
{lowering}'''
_LOWERING = """\
with ir.InsertionPoint.at_block_begin(body):
    kernel(*body.arguments)
PassManager.parse(f"builtin.module({pipeline})").run(module.operation)
"""
_REFUSABLE = """\
try:
{}except (ValueError, ir.MLIRError) as error:
    raise SystemExit(print("Refusing this kernel is right:", error))
"""
# The first load fetches the kernel's arguments. All other addresses are those plus a constant.
_READING = r"""
touched = {{"load": set(), "store": set()}}
for line in re.findall(r"\\09((?:global|s)_(?:load|store)_.*?)\\0A", str(module))[1:]:
    print(line)
    verb, unit, count = re.search(r"_(load|store)_[us]?(byte|short|dword)x?(\d*)", line).groups()
    start = int(re.search(r"(?:offset:|, )(\d\w*)$|$", line)[1] or "0", 0)
    touched[verb].update(range(start, start + {{"byte": 1, "short": 2, "dword": 4}}[unit] * int(count or 1)))
src_bytes, dst_bytes = {src}, {dst}
assert touched["load"] >= src_bytes, f"it loads the bytes {{touched['load']}} of src, and needs {{src_bytes}}"
assert touched["store"] == dst_bytes, f"it stores to the bytes {{touched['store']}} of dst, expected {{dst_bytes}}"
"""
# So that each offset fits an instruction, and the sets can be read.
_MOST_BYTES, _MOST_TOUCHED = 2048, 64


def _argument(value: Argument) -> str:
    if not isinstance(value, tuple):
        return repr(value)
    name, offset = value
    return "mask.ctypes.data" if name == "mask" else f'buffers["{name}"].address' + f" + {offset}" * bool(offset)


def script(case: Case[Copy], expectation: Expectation, arch: str, release: str) -> Files:
    # Only a finding needs it, and every worker would pay for the import.
    from jinja2 import StrictUndefined, Template

    launch, text = launch_of(case), Path(__file__).with_name("repro.py.jinja").read_text()
    body = Template(text, trim_blocks=True, undefined=StrictUndefined).render(
        launch=launch,
        arch=arch,
        host=host,
        rules=host.rules_for(launch.kernel.signature + launch.kernel.source),
        shared=SHARED if SHARED in expectation.initial else "",
        mask=list(launch.mask),
        arguments={name: _argument(value) for name, value in launch.arguments.items()},
        repr=repr,
    )
    definitions = copy_of(Path(__file__).with_name("refusals.py"))
    return python_script(case, expectation, _HEADING.format(release=release), body, definitions=definitions)


def short_script(case: Case[Copy], kind: Kind, arch: str) -> Files:
    """For a kernel that does not compile, or whose assembly touches the wrong bytes."""
    launch, lowering, reading = launch_of(case), _LOWERING, ""
    if kind not in short.STOCK_ERROR:
        if not (reading := _reading(case, launch)):
            return {}
        lowering = _REFUSABLE.format(indent(lowering)) if case.may_refuse else lowering
    text = _COMPILING.format(
        imports="import re\n\n" * bool(reading),
        source=launch.kernel.source,
        signature=launch.kernel.signature,
        arch=arch,
        lowering=indent(lowering),
    )
    return short.python_files(text + reading, "flydsl", "torch")


def _reading(case: Case[Copy], launch: FlyLaunch) -> str:
    """Only one thread with two pointers has assembly in which each address is plain to see."""
    copy, knobs = case.op, case.knobs.typed(FlyKnobs)
    is_plain = list(launch.arguments.values()) == [(copy.src.buffer, 0), (copy.dst.buffer, 0)] and not knobs.buffer
    if not is_plain or launch.blocks * launch.threads > 1 or any(each.nbytes > _MOST_BYTES for each in case.buffers):
        return ""
    bits = DTYPES[case.buffers[0].dtype].bits
    if copy.src.layout.swizzle or copy.dst.layout.swizzle or not 0 < copy.src.layout.size * bits <= 8 * _MOST_TOUCHED:
        return ""

    def touched(view: View) -> set[int]:
        offsets = (view.offset + offsets_of(view.layout)).tolist()
        return {bit // 8 for offset in offsets for bit in range(offset * bits, (offset + 1) * bits, 8)}

    return _READING.format(src=touched(copy.src), dst=touched(copy.dst))
