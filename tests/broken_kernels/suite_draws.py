"""What each kernel of the suite may be called with. These state the kernels' contracts, and know of no bug."""


def line(source, destination=None, most=4096):
    def arguments(draw):
        n = draw.size(0, most)
        return draw.input(source, n), draw.output(destination or source, n), n

    return arguments


def whole_vectors(draw):
    n = draw.size(0, 8192, multiple_of=32)
    return draw.input("bf16", n, align=64), draw.output("bf16", n, align=64), n


def two_operands(draw):
    n = draw.size(0, 1024)
    return draw.input("u32", n), draw.input("u32", n), draw.output("u32", n), n


def in_place(draw):
    n = draw.size(0, 1024)
    return draw.inout("u16", n), n


def filled(draw):
    n = draw.size(0, 1024)
    return draw.output("u32", n), draw.scalar("u32"), n


def counts_and_offsets(draw):
    n = draw.size(0, 1024)
    return draw.input("u32", n), draw.output("u32", n + 1), n


def pitched(draw):
    rows, cols = draw.size(0, 200), draw.size(0, 200)
    src_pitch, dst_pitch = draw.size(cols, 256), draw.size(cols, 256)
    src = draw.input("u8", (rows, cols), (src_pitch, 1))
    return src, draw.output("u8", (rows, cols), (dst_pitch, 1)), rows, cols, src_pitch, dst_pitch


def strided(draw):
    n, src_stride, dst_stride = draw.size(0, 256), draw.size(1, 16), draw.size(1, 16)
    return draw.input("f16", n, src_stride), draw.output("f16", n, dst_stride), n, src_stride, dst_stride


def indexed(draw):
    entries, n = draw.size(1, 2048), draw.size(0, 256)
    return draw.input("f32", entries), draw.input("i32", n, values=range(entries)), draw.output("f32", n), n


def transposed(draw):
    rows, cols = draw.size(1, 100), draw.size(1, 100)
    return draw.input("f16", (rows, cols)), draw.output("f16", (cols, rows)), rows, cols


def overlapping(draw):
    n, source, destination = draw.size(0, 1024), draw.size(0, 1024), draw.size(0, 1024)
    memory = draw.inout("u8", max(source, destination) + n)
    return memory[source : source + n], memory[destination : destination + n], n


def ring(draw):
    capacity = draw.size(1, 1024)
    head, n = draw.size(0, capacity - 1), draw.size(0, capacity)
    return draw.input("u32", capacity), draw.output("u32", n), capacity, head, n


def two_pieces(draw):
    a, b = draw.size(0, 4096), draw.size(0, 4096)
    return draw.input("u8", a), draw.input("u8", b), draw.output("u8", a + b), a, b


def searched(draw):
    n = draw.size(0, 1024)
    return draw.input("i32", n), n


def two_to_a_byte(draw):
    n = draw.size(0, 1024)
    return draw.input("u8", n, values=range(16)), draw.output("u8", (n + 1) // 2), n


def padded(draw):
    rows, cols, left, right = draw.size(1, 32), draw.size(1, 64), draw.size(0, 8), draw.size(0, 8)
    return draw.input("bf16", (rows, cols)), draw.output("bf16", (rows, left + cols + right)), rows, cols, left, right


def binned(draw):
    n, bins = draw.size(0, 1024), draw.size(1, 256)
    return draw.input("u8", n, values=range(bins)), draw.output("u32", bins), draw.scratch("u32", bins), n, bins
