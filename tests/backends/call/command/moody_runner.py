"""A runner written from docs/command.md alone. It copies bytes, and for 3 or more misbehaves as its argument says."""

import fcntl
import os
import struct
import subprocess
import sys
import time

mood, source, sink = sys.argv[1], sys.stdin.buffer, sys.stdout.buffer


def word():
    return struct.unpack("<Q", source.read(8))[0]


def words(*numbers):
    return struct.pack(f"<{len(numbers)}Q", *numbers)


def blob(content):
    return words(len(content)) + content


def say(content):
    sink.write(content)
    sink.flush()


def hold_the_board():
    board = os.open("board", os.O_CREAT | os.O_RDWR)
    fcntl.flock(board, fcntl.LOCK_EX | fcntl.LOCK_NB)
    return board


def answer(number, defines, images, arguments):
    (_, src_image, src), (_, dst_image, dst), (_, _, n) = arguments[:3]
    now = mood if n >= 3 else "well"
    statuses = {"refuses": 1, "reports-crash": 2, "reports-hang": 3, "unplugged": 4, "no-build": 6, "odd-status": 9}
    if now in statuses:
        return b"SFZ:DONE" + words(statuses[now]) + blob(b"too long for me") + words(number)
    if now == "aborts":
        print("assertion failed: n < 3", file=sys.stderr, flush=True)
        os.abort()
    if now == "damages":
        print("free(): invalid next size (fast)", file=sys.stderr, flush=True)
        os.abort()
    if now in ("stops", "stops-late"):
        images[dst_image][dst : dst + n + (now == "stops-late")] = bytes(n + (now == "stops-late"))
        return b"SFZ:DONE" + words(5) + blob(b"no tail") + b"".join(map(blob, images)) + words(number)
    if now in ("quits", "fails"):
        sys.exit(now == "fails")
    if now == "hangs":
        subprocess.run(["sleep", "600"], pass_fds=[board])
    if now == "logs":
        print("x" * 200_000, file=sys.stderr)
    count = {"overruns": n + 1, "idles": 0}.get(now, n)
    images[dst_image][dst : dst + count] = images[src_image][src : src + count]
    if now == "short-image":
        images[dst_image].pop()
    returned = words(1, n)
    if mood == "adds":
        numbers = [struct.unpack("<d" if kind == 3 else "<q", words(value))[0] for kind, _, value in arguments[3:]]
        returned = words(3) + struct.pack("<d", sum(numbers) + float(defines[b"BIAS"]))
    whole = b"SFZ:DONE" + words(0) + blob(b"") + returned + b"".join(map(blob, images)) + words(number)
    spoilt = {
        "chatters": b"starting the kernel\n" + whole,
        "stalls": whole[:-100],
        "pads": whole[:100] + bytes(8) + whole[100:],
        "repeats": whole + whole,
        "stale": whole[:-8] + words(number - 1),
    }
    return spoilt.get(now, whole)


if mood == "no-driver":
    sys.exit("cannot open the device")
if mood == "mute":
    time.sleep(600)
board = hold_the_board() if mood in ("hangs", "overruns") else None
say(b"SFZ:HELO" + words(2 if mood == "newer" else 1) + blob(b"moody board"))
while source.read(8) == b"SFZ:CALL":
    number = word()
    defines = {source.read(word()): source.read(word()) for _ in range(word())}
    images = [(word(), bytearray(source.read(word())))[1] for _ in range(word())]
    say(answer(number, defines, images, [(word(), word(), word()) for _ in range(word())]))
