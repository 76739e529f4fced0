import stridefuzz as sf


def line(draw):
    n = draw.size(1, 300)
    return draw.input("i32", n), draw.output("i32", n), n


@sf.kernel(sf.C("buggy.c", "two_bugs"), line)
def two_bugs(src, dst, n):
    dst[:] = src


@sf.kernel(sf.C("buggy.c", "hangs"), line)
def hangs(src, dst, n):
    dst[:] = src
