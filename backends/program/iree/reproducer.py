"""A case as an MLIR file, and scripts that run it with IREE's stock tools."""

from stridefuzz.backends.base import Files
from stridefuzz.backends.program.iree.commands import RUN_HEAD, Commands, Module
from stridefuzz.backends.program.iree.compiler import LACKS
from stridefuzz.backends.program.iree.emit import element_code
from stridefuzz.backends.program.running import Port, Ports
from stridefuzz.backends.reproducer import short
from stridefuzz.backends.reproducer.python import python_script
from stridefuzz.oracles.case.exchange import Expectation, Kind
from stridefuzz.oracles.case.model import Case

# For each of the two tools.
_SECONDS = 120
_HEADING = "Writes the inputs, runs IREE's tools on repro.mlir, and compares the results. Exits 1 on the bug."
_BODY = """\
import re
import shlex
import subprocess
from pathlib import Path

os.chdir(Path(__file__).parent)
Path("repro.vmfb").write_bytes(b"")
for name, buffer in buffers.items():
    buffer.content.tofile(f"{{name}}.bin")
compiled = subprocess.run(shlex.split({compile!r}), stderr=subprocess.PIPE, text=True, timeout={seconds})
first_error = compiled.stderr.partition("error: ")[2]
if compiled.returncode == 1 and re.match({lacks!r}, first_error):
    raise Refused(compiled.stderr)
if compiled.returncode:
    sys.exit(f"{{compiled.stderr}}iree-compile ended with status {{compiled.returncode}}")
if status := subprocess.run(shlex.split({run!r}), timeout={seconds}).returncode:
    sys.exit(f"iree-run-module ended with status {{status}}")
for name in {results}:
    buffers[name].fill(Path(f"{{name}}.actual").read_bytes())
"""
_MEMORY = '''\
"""After repro.py: what iree-run-module cannot show, such as a changed input or an access beyond a buffer."""

from pathlib import Path

import repro

# Each buffer's name, and an input's shape and element type; or a number.
ARGUMENTS = {arguments}
RESULTS = {results}


def call(buffers):
    import iree.runtime as rt

    instance, device = rt.VmInstance(), rt.get_device("local-sync")
    module = rt.VmModule.copy_buffer(instance, Path(__file__).with_name("repro.vmfb").read_bytes())
    context = rt.VmContext(instance, [rt.create_hal_module(instance, device), module])
    memory = int(rt.MemoryType.DEVICE_LOCAL) | int(rt.MemoryType.HOST_VISIBLE)
    usage = int(rt.BufferUsage.DEFAULT) | int(rt.BufferUsage.MAPPING)
    arguments, results, copies = rt.VmVariantList(0), rt.VmVariantList(0), []
    for name, view in ARGUMENTS:
        if not isinstance(name, str):
            (arguments.push_float if isinstance(name, float) else arguments.push_int)(name)
            continue
        if hasattr(device.allocator, "import_host_allocation"):
            passed = device.allocator.import_host_allocation(buffers[name].content, memory, usage)
        else:
            # Releases before 3.12 take a copy, which holds the red zone that follows.
            original = buffers[name].memory[buffers[name].start :]
            passed = device.allocator.allocate_buffer_copy(memory, usage, device, original)
            copies.append((original, passed))
        arguments.push_ref(rt.HalBufferView(passed, *view) if view else passed)
    context.invoke(module.lookup_function({function!r}), arguments, results)
    for original, copy in copies:
        original[:] = copy.map().asarray([original.size], original.dtype)
    for number, (name, shape) in enumerate(RESULTS):
        result, content = results.get_as_object(number, rt.HalBufferView), buffers[name].content
        if tuple(result.shape) != shape:
            raise SystemExit(f"{{name}} has the shape {{result.shape}}, expected {{shape}}")
        if content.size and name not in dict(ARGUMENTS):
            content[:] = result.get_buffer().map().asarray([content.size], content.dtype)


# There is none after a refusal.
if Path(__file__).with_name("repro.vmfb").stat().st_size:
    repro.report(lambda: repro.test(call), seconds={seconds})
'''


def reproducer(case: Case, expectation: Expectation, module: Module, ports: Ports, *, in_place: bool = False) -> Files:
    commands = Commands(case, expectation, module, ports, in_place=in_place)
    arguments: list[tuple[object, tuple | None]] = []
    for port in ports.arguments:
        if isinstance(port, Port):
            buffer = case.buffers[port.slot]
            arguments.append((buffer.name, (port.shape, element_code(buffer.dtype))))
        else:
            arguments.append((port, None))
    results = [(case.buffers[port.slot].name, port.shape) for port in ports.results]
    names = [name for name, _ in results]
    arguments += [(name, None) for name in names if in_place]
    body = _BODY.format(
        compile=module.compile,
        run=commands.on_files,
        lacks=LACKS.pattern,
        results=names,
        seconds=min(_SECONDS, max(expectation.limits or [_SECONDS])),
    )
    return {
        "repro.mlir": commands.with_head(compares=short.is_enough(case, expectation, Kind.MISMATCH)),
        "repro.sh": short.NUMPY_SCRIPT,
        **python_script(case, expectation, _HEADING, body, seconds=3 * _SECONDS, then="memory.py"),
        "memory.py": _MEMORY.format(arguments=arguments, results=results, function=module.function, seconds=_SECONDS),
    }


def short_reproducer(case: Case, expectation: Expectation, commands: Commands, kind: Kind) -> Files:
    if not (short.is_enough(case, expectation, kind) and commands.stands_alone):
        return {}
    return {
        "repro.mlir": commands.with_head(compares=kind in short.WRONG_RESULT),
        "repro.sh": short.shell_script(f"{RUN_HEAD} || exit 1", "iree-compile on the PATH", "command -v iree-compile"),
    }
