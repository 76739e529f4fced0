"""A script that shows a case with FlyDSL alone."""

from pathlib import Path

from stridefuzz.backends.base import Files
from stridefuzz.backends.flydsl import host
from stridefuzz.backends.flydsl.plan import SHARED
from stridefuzz.backends.flydsl.source import Argument, launch_of
from stridefuzz.backends.reproducer import short
from stridefuzz.backends.reproducer.python import copy_of, python_script
from stridefuzz.oracles.case.copy import Copy
from stridefuzz.oracles.case.exchange import Expectation
from stridefuzz.oracles.case.model import Case

_HEADING = """\
Needs `pip install flydsl=={release} numpy` and no GPU: the LLVM IR from FlyDSL's passes runs on the CPU.
Exits with status 1 on the bug."""
_COMPILING = '''\
import flydsl.expr as fx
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
    with ir.InsertionPoint.at_block_begin(body):
        kernel(*body.arguments)
    *passes, _ = RocmBackend(RocmBackend.make_target("{arch}")).pipeline_fragments(compile_hints={{}})
    pipeline = ",".join([*passes, "gpu-module-to-binary{{format=isa}}"])
    PassManager.parse(f"builtin.module({{pipeline}})").run(module.operation)
'''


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


def short_script(case: Case[Copy], arch: str) -> Files:
    """For a kernel that does not compile."""
    kernel = launch_of(case).kernel
    text = _COMPILING.format(source=kernel.source, signature=kernel.signature, arch=arch)
    return short.python_files(text, "flydsl", "torch")
