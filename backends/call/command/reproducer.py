"""The standalone reproducer of a call to an `sf.Command`: it starts the program and sends it one request."""

import os
import re
import sys
from math import ceil
from pathlib import Path

from stridefuzz.backends.base import Files
from stridefuzz.backends.call.command import wire
from stridefuzz.backends.call.command.process import Invocation
from stridefuzz.backends.call.command.request import alignment, arguments, image_blocks
from stridefuzz.backends.reproducer.modules import needed_by
from stridefuzz.backends.reproducer.python import python_script
from stridefuzz.backends.reproducer.sources import Carried, is_systems, named_files
from stridefuzz.backends.toolchain.process import DAMAGE
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.exchange import Expectation
from stridefuzz.oracles.case.model import Case

_HERE = "<here>"
_HEADING = "Sends one call to a runner program, and checks every byte that comes back. Exits 1 on the bug."
_BODY = """\
import atexit
import contextlib
import re
import subprocess
import tempfile
import threading

def start():
    argv = [word.replace({here!r}, beside(".")) for word in {argv!r}]
    for program in map(beside, {programs!r}):
        os.access(program, os.X_OK) or os.chmod(program, 0o755)
    log = tempfile.TemporaryFile()
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log)
    program = subprocess.Popen(argv, cwd=beside({home!r}), **pipes)
    atexit.register(program.kill)
    return program, log, []

program, log, greeting = once("program", start)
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

def send():
    with contextlib.suppress(BrokenPipeError):
        program.stdin.write(request), program.stdin.flush()

def word():
    return int.from_bytes(output.read(8), "little")

def logged():
    log.seek(0)
    sys.stderr.write(text := log.read().decode(errors="replace"))
    return text

signal.signal(signal.SIGALRM, lambda *_: [logged(), sys.exit("the program did not answer in time")])
signal.alarm({seconds})
threading.Thread(target=send, daemon=True).start()
output = program.stdout
greeting[:] = greeting or [output.read(8), word(), output.read(word())]
if greeting[0] != {wire.GREETING!r}:
    logged()
    raise CannotRun("the program did not greet")
if (start := output.read(8)) != {wire.ANSWER!r}:
    ending = "by writing something else" if start else f"with status {{program.wait()}}"
    if not re.search({damage!r}, logged(), re.MULTILINE) and program.returncode == -signal.SIGABRT:
        raise Refused("the program aborted")
    sys.exit(f"the program ended {{ending}}, and without an answer")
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


def command_reproducer(invocation: Invocation, case: Case[Call], expectation: Expectation) -> Files:
    seconds, blocks = invocation.startup + invocation.timeout, image_blocks(case, invocation.red_zone)
    (program, *words), home = map(_by_name, invocation.argv), invocation.home
    # A word may be a whole line for a shell.
    parts = [program, *words, *(part for word in words for part in re.split(r"[\s=;&|]", word))]
    named = [file for file in named_files(parts, home) if not is_systems(file)]
    carried = Carried([home / program, *needed_by(named)[0]], home)
    body = _BODY.format(
        here=_HERE,
        argv=[carried.moved(word, _HERE) for word in (program, *words)],
        home=str(carried.place(home)),
        programs=[str(carried.place(file)) for file in dict.fromkeys(named) if os.access(file, os.X_OK)],
        defines=wire.spelt(case.op.defines),
        arguments=[(int(each.type), each.image, each.word) for each in arguments(case, blocks)],
        alignments=list(map(alignment, case.buffers)),
        seconds=ceil(seconds),
        damage=DAMAGE.pattern,
        wire=wire,
    )
    return python_script(case, expectation, _HEADING, body, blocks=blocks, seconds=2 * seconds) | carried.files()


def _by_name(word: str) -> str:
    """A program of this Python environment is whichever the PATH has."""
    if word == sys.executable:
        return "python3"
    return Path(word).name if os.path.dirname(word) == os.path.dirname(sys.executable) else word  # noqa: PTH120
