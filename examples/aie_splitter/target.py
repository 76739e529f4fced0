"""A splitter of one's own in place of ours. The first takes a grid's rows for its columns.

stridefuzz run examples/aie_splitter/target.py
"""

from math import gcd

import stridefuzz as sf


def cut(buffer: sf.L2Buffer, count: int) -> list[sf.Piece]:
    size = len(buffer.users) // count
    return [sf.Piece(column, column * size, buffer.users[column * size :][:size]) for column in range(count)]


by_rows = sf.aie_target(split=lambda buffer: cut(buffer, gcd(len(buffer.users), buffer.rows)))
by_columns = sf.aie_target(split=lambda buffer: cut(buffer, gcd(len(buffer.users), buffer.columns)))
