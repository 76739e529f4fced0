"""Kernels in Python that a standalone reproducer can import."""


def fill(table, fields):
    for cache, nothing in table:
        cache[:] = fields.src ^ fields.value if nothing is None else 0


def fill_but_third(table, fields):
    fill(table[:2] + table[3:], fields)


def copy_fields(src, dst):
    for name in src.dtype.names:
        dst[name] = src[name]


def off_by_one(src, dst):
    copy_fields(src, dst)
    dst["qs"][2:, 1] += 1
