"""The targets that `runners.py` times: one copy of 32-bit words through each runner, small and large."""

import os

import stridefuzz as sf

#: The least and the most words. An AI Engine design takes whole objects of as many as a small case has.
SIZES = {"small": (1, 2048), "large": (1 << 20, 1 << 20)}


def copy(src, dst, *_):
    dst[:] = src


def _in_c(line):
    return sf.kernel(sf.C("copy_1d.c", "copy_words"), line)(copy)


def _in_python(line):
    return sf.kernel(sf.Python(copy), line)(copy)


def _by_command(line):
    def one_row(draw):
        draw.define(BIT_WIDTH=32)
        src, dst, n = line(draw)
        return src, dst, 1, n, n

    return sf.kernel(sf.Command([os.environ["RUNNER"]]), one_row)(copy)


def _in_cuda(line):
    return sf.kernel(sf.CUDA("copy_1d.cu", "copy_words", lambda n: -(-n // 256), block=256), line)(copy)


def _in_triton(line):
    from triton_copy import copy_words, grid

    return sf.kernel(sf.Triton(copy_words, grid), line)(copy)


def _in_torch(line):
    from triton_copy import copied

    return sf.kernel(sf.Torch(copied), lambda draw: line(draw)[:1])(lambda src: src.clone())


def _on_aie(line):
    from aie import design

    most = line.sizes[1]

    def objects(draw):
        return draw.input("i32", most), draw.output("i32", most)

    def turned_and_stepped(src, dst):
        dst[:] = src.reshape(-1, 32, 64).swapaxes(1, 2).ravel() + 1

    return sf.kernel(sf.AIE(lambda: design(most)), objects)(turned_and_stepped)


def _in_iree(line):
    return sf.kernel(sf.IREE("copy_1d.mlir", "main"), lambda draw: line(draw)[:2])(copy)


RUNNERS = {
    "C": _in_c,
    "Python": _in_python,
    "Command": _by_command,
    "CUDA": _in_cuda,
    "Triton": _in_triton,
    "Torch": _in_torch,
    "AIE": _on_aie,
    "IREE": _in_iree,
}


def _line(sizes):
    def line(draw):
        n = draw.size(*sizes)
        return draw.input("i32", n), draw.output("i32", n), n

    line.sizes = sizes
    return line


# Only the one that is timed is made, so that none pays for the imports of another.
if wanted := os.environ.get("TIMED"):
    runner, size = wanted.split()
    timed = RUNNERS[runner](_line(SIZES[size]))
