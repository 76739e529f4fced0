"""The checks remember how far a row goes, and must still see the first byte after it."""

from calls import verdicts

import stridefuzz as sf

SOURCE = """
void sum(const unsigned char *src, int *dst, int columns, int reach)
{
    *dst = 0;
    for (int row = 0; row < 2; row++)
        for (int at = 0; at < reach; at++)
            *dst += *(const volatile short *)(src + row * (columns + 9) + at) * 0;
}
"""


def test_a_walk_along_a_row_is_right_up_to_its_last_byte_and_wrong_at_the_next(tmp_path):
    (source := tmp_path / "k.c").write_text(SOURCE)

    def rows(beyond):
        def draw(draw):
            columns = draw.choice([2, 3, 8, 9, 16, 17, 23, 4096, 4097, 4099, 9000])
            src = draw.input("u8", (3, columns), (columns + 9, 1))
            return src, draw.output("i32", 1), columns, columns - 1 + beyond

        return sf.kernel(sf.C(source, "sum"), draw)(lambda src, dst, columns, reach: dst.fill(0))

    assert not verdicts(rows(0), 60)
    assert [verdict.kind for verdict in verdicts(rows(1), 60)] == ["overread"] * 60
