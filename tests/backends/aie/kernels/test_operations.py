import numpy as np
import pytest

OPERATIONS = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: 7 - b,
    "clamp": lambda a, b: np.maximum(a, b).clip(-100, 20000),
    "select": lambda a, b: np.where((a < b) & (np.arange(32) > 0), 5, a),
    "bits": lambda a, b: (a >> 3) ^ ((b << 1 & 0xFFFF) >> 2),
    "down": lambda a, b: np.r_[a[3:], b[:3]],
    "up": lambda a, b: np.r_[b[-3:], a[:-3]],
    "rotate": lambda a, b: np.pad(np.roll(a[::-1], -5), (2, 0), "edge")[:32],
    "transpose": lambda a, b: a.reshape(4, 8).T,
    "filter": lambda a, b: np.r_[a.reshape(-1, 2)[::2].ravel(), b[1::2]],
    "zip": lambda a, b: np.hstack([a.reshape(-1, 2), b.reshape(-1, 2)]).ravel()[32:],
    "unzip": lambda a, b: np.r_[a, b].reshape(-1, 4)[1::2],
    "shuffle": lambda a, b: np.c_[a, b].ravel()[32:],
    "shift_bytes": lambda a, b: np.r_[a, b][3:35],
    "insert": lambda a, b: np.r_[a[:8], b[24:], a[16:]],
    "reduce": lambda a, b: np.full(32, a.sum() ^ b.max() ^ b.min()),
    "multiply": lambda a, b: (a * b - 3 * b) >> 4,
    "accumulate": lambda a, b: b[2] * a + b[3] * b,
    "sliding": lambda a, b: b[4] * np.roll(a, -1) + b[5] * np.roll(a, -2),
    "unpack": lambda a, b: a.astype(np.int16).view(np.int8)[32:],
    "abs": lambda a, b: abs(a),
    "saturate": lambda a, b: (2 * a + b).clip(-32768, 32767),
    "shuffle_one": lambda a, b: a.reshape(8, 4).T,
    "sliding_twice": lambda a, b: b[0] * a + b[1] * np.roll(a, -2),
    "unroll": lambda a, b: np.r_[b[1:4], a[3:]],
    "matrices": lambda a, b: a[:16].reshape(4, 4) @ b.reshape(4, 8),
}

# The last is for a call that sets no mode.
ROUNDINGS = [
    np.floor,
    np.ceil,
    np.trunc,
    lambda x: np.sign(x) * np.ceil(abs(x)),
    lambda x: np.ceil(x - 0.5),
    lambda x: np.floor(x + 0.5),
    lambda x: np.sign(x) * np.ceil(abs(x) - 0.5),
    lambda x: np.sign(x) * np.floor(abs(x) + 0.5),
    np.rint,
    np.floor,
]


def test_vector_operations_agree_with_numpy(each_compiler, symptoms, labelled):
    names = list(labelled("operations.cc"))
    seen = set()

    def arguments(draw):
        buffers = [declare("i16", 32, align=32) for declare in (draw.input, draw.input, draw.output)]
        return draw.choice(range(len(names))), *buffers

    def reference(which, a, b, out):
        seen.add(names[which])
        out[:] = OPERATIONS[names[which]](a.astype(np.int64), b.astype(np.int64)).ravel()

    assert symptoms("operations.cc", "operations", arguments, reference, 2500) == set()
    assert seen == set(OPERATIONS)


@pytest.mark.slow
def test_each_rounding_mode_holds_for_one_call(each_compiler, symptoms):
    def quarters(random):
        """bfloat16 has just the integers from 128 to 256."""
        return random.integers(512, 1024, 16) / 4 * random.choice([-1, 1], 16)

    def arguments(draw):
        integers = draw.input("i16", 32, align=32), draw.output("i16", 32, align=32)
        reals = draw.input("f32", 16, align=32, values=quarters), draw.output("bf16", 16, align=32)
        return draw.choice(range(-1, len(ROUNDINGS) - 1)), *integers, *reals

    def reference(mode, whole, eighths, real, narrowed):
        eighths[:], narrowed[:] = ROUNDINGS[mode](whole / 8), ROUNDINGS[mode](real)

    assert symptoms("operations.cc", "rounding", arguments, reference, 800) == set()


@pytest.mark.parametrize(("entries", "kinds"), [(32, set()), (16, {"overread"})])
def test_a_look_up_reads_a_doubled_table_with_checks(symptoms, entries, kinds):
    def arguments(draw):
        table = draw.input("u16", entries, align=32)
        return table, draw.input("u8", 16, align=16), draw.output("u16", 16, align=32)

    def reference(table, indices, out):
        out[:] = np.resize(table, (4, 8))[::2].ravel()[np.minimum(indices >> 3, 15)]

    found = {text.partition(":")[0] for text in symptoms("operations.cc", "look_up", arguments, reference)}
    assert found - ({"mismatch", "uninitialised"} if kinds else set()) == kinds


def test_four_bit_integers_unpack_from_the_lower_half_of_each_byte(symptoms):
    def arguments(draw):
        return draw.input("u8", 48, align=32), draw.output("bf16", 96, align=32)

    def reference(packed, out):
        halves = np.c_[packed % 16, packed // 16].ravel().astype(int)
        out[:] = np.r_[(halves[:64] + 8) % 16 - 8, halves[64:]]

    assert symptoms("operations.cc", "nibbles", arguments, reference) == set()
