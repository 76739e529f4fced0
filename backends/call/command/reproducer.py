"""The standalone reproducer of a call to an `sf.Command`: it starts the program and sends it one request."""

from stridefuzz.backends.call.command import wire
from stridefuzz.backends.call.command.process import Invocation
from stridefuzz.backends.call.command.request import alignment, arguments, image_blocks
from stridefuzz.backends.reproducer.python import python_script
from stridefuzz.backends.toolchain.process import DAMAGE
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.exchange import Expectation
from stridefuzz.oracles.case.model import Case

_HEADING = "Sends one call to a runner program, and checks every byte that comes back. Exits 1 on the bug."
# One request in and then the end of the input, so nothing here needs to wait on a pipe.
_BODY = """\
import io
import re
import subprocess

argv, folder = {argv!r}, {home!r}
defines = {defines!r}
# For each: its type, its image and its value, which for a pointer is an offset into that image.
arguments = {arguments!r}
images, alignments = [buffer.memory for buffer in buffers.values()], {alignments!r}

def words(*numbers):
    return np.array(numbers, "<u8").tobytes()

def blob(content):
    return words(len(content)) + content

request = {wire.REQUEST!r} + words(1, len(defines))
request += b"".join(blob(name.encode()) + blob(value.encode()) for name, value in defines.items())
request += words(len(images)) + b"".join(words(align) + blob(bytes(image)) for align, image in zip(alignments, images))
request += words(len(arguments)) + b"".join(words(*argument) for argument in arguments)
try:
    done = subprocess.run(argv, cwd=folder, input=request, capture_output=True, timeout={seconds})
except subprocess.TimeoutExpired:
    sys.exit("the program did not answer in time")
output, log = io.BytesIO(done.stdout), done.stderr.decode(errors="replace")
sys.stderr.write(log)

def word():
    return int.from_bytes(output.read(8), "little")

greeting, version, device = output.read(8), word(), output.read(word())
if greeting != {wire.GREETING!r}:
    raise CannotRun("the program did not greet")
if output.read(8) != {wire.ANSWER!r}:
    if done.returncode == -signal.SIGABRT and not re.search({damage!r}, log, re.MULTILINE):
        raise Refused("the program aborted")
    sys.exit(f"the program ended with status {{done.returncode}}, and without an answer")
status, message = word(), output.read(word()).decode(errors="replace")
if status == {wire.Status.RAN}:
    kind, returned = word(), output.read(8)
if status in ({wire.Status.RAN}, {wire.Status.STOPPED}):
    for image in images:
        image[:] = np.frombuffer(output.read(word()), np.uint8)
if status in ({wire.Status.REFUSED}, {wire.Status.STOPPED}):
    raise Refused(message)
if status == {wire.Status.UNAVAILABLE}:
    raise CannotRun(message)
if status != {wire.Status.RAN}:
    sys.exit(f"the program answered with status {{status}}: {{message}}")
if kind:
    number = np.frombuffer(returned, ["<i8", "<u8", "<f8", "<f8"][kind - 1])[0]
    return np.float32(number) if kind == {wire.ValueType.F32} else number
"""


def command_reproducer(invocation: Invocation, case: Case[Call], expectation: Expectation) -> str:
    seconds, blocks = invocation.startup + invocation.timeout, image_blocks(case, invocation.red_zone)
    body = _BODY.format(
        argv=list(invocation.argv),
        home=str(invocation.home),
        defines=wire.spelt(case.op.defines),
        arguments=[(int(each.type), each.image, each.word) for each in arguments(case, blocks)],
        alignments=list(map(alignment, case.buffers)),
        seconds=seconds,
        damage=DAMAGE.pattern,
        wire=wire,
    )
    return python_script(case, expectation, _HEADING, body, blocks=blocks, seconds=2 * seconds)
