"""The standalone reproducer of a call to an `sf.Command`: it starts the program and sends it one request."""

from stridefuzz.backends.call.command import wire
from stridefuzz.backends.call.command.process import Invocation
from stridefuzz.backends.call.command.request import arguments, red_zones
from stridefuzz.backends.reproducer.python import python_script
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.exchange import Expectation
from stridefuzz.oracles.case.model import Case

_HEADING = "Sends one call to a runner program, and checks every byte that comes back. Exits 1 on the bug."
# One request in and then the end of the input, so nothing here needs to wait on a pipe.
_BODY = """\
import io
import subprocess

argv, folder = {argv!r}, {home!r}
defines = {defines!r}
# For each: its type, its image and its value, which for a pointer is an offset from the buffer's start.
arguments = {arguments!r}
images = list(buffers.values())

def words(*numbers):
    return np.array(numbers, "<u8").tobytes()

def blob(content):
    return words(len(content)) + content

request = {request!r} + words(1, len(defines))
request += b"".join(blob(name.encode()) + blob(value.encode()) for name, value in defines.items())
request += words(len(images)) + b"".join(words(PAGE) + blob(image.memory.tobytes()) for image in images)
request += words(len(arguments))
for kind, image, value in arguments:
    request += words(kind, image, value + (images[image].start if kind == {pointer} else 0))
try:
    done = subprocess.run(argv, cwd=folder, input=request, stdout=subprocess.PIPE, timeout={seconds})
except subprocess.TimeoutExpired:
    sys.exit("the program did not answer in time")
output = io.BytesIO(done.stdout)

def word():
    return int.from_bytes(output.read(8), "little")

greeting, version, device = output.read(8), word(), output.read(word())
has_answered, status, message = output.read(8) == {answer!r}, word(), output.read(word())
may_refuse = {may_refuse}
if may_refuse and (status == {refused} or done.returncode == -signal.SIGABRT):
    print("the program refused the case, as it may")
    sys.exit(0)
if not has_answered:
    sys.exit(f"the program ended with status {{done.returncode}}, and without an answer")
if status:
    sys.exit(f"the program answered with status {{status}}: {{message.decode()}}")
kind, returned = word(), output.read(8)
for image in images:
    image.memory[:] = np.frombuffer(output.read(word()), np.uint8)
if kind:
    number = np.frombuffer(returned, ["<i8", "<u8", "<f8", "<f8"][kind - 1])[0]
    return np.float32(number) if kind == {f32} else number
"""


def command_reproducer(invocation: Invocation, case: Case[Call], expectation: Expectation) -> str:
    seconds = invocation.startup + invocation.timeout
    zones = [red_zones(*pair, invocation.red_zone)[1] for pair in zip(case.buffers, case.op.contracts, strict=True)]
    body = _BODY.format(
        argv=list(invocation.argv),
        home=str(invocation.home),
        defines=wire.spelt(case.op.defines),
        arguments=[(int(each.type), each.image, each.word) for each in arguments(case, [0] * len(case.buffers))],
        seconds=seconds,
        request=wire.REQUEST,
        answer=wire.ANSWER,
        may_refuse=case.may_refuse,
        refused=int(wire.Status.REFUSED),
        pointer=int(wire.Type.POINTER),
        f32=int(wire.Type.F32),
    )
    return python_script(case, expectation, _HEADING, body, 2 * seconds, margin=max(zones, default=0))
