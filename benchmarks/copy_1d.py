"""The targets that `calls.py` times: the same copy as the hand-written tests of `baseline.py`."""

import stridefuzz as sf


def line(least, most):
    def arguments(draw):
        n = draw.size(least, most)
        return draw.input("bf16", n), draw.output("bf16", n), n

    return arguments


def copy(src, dst, n):
    dst[:] = src


in_c = sf.C("copy_1d.c", "copy_1d")
copy_1d = sf.kernel(in_c, line(0, 4096))(copy)
against_c = sf.kernel(in_c, line(0, 4096), reference=in_c)
of_2_kib_against_c = sf.kernel(in_c, line(1024, 1024), reference=in_c)
in_python = sf.kernel(sf.Python(copy), line(0, 4096))(copy)
of_4_mib = sf.kernel(in_c, line(2 << 20, 2 << 20))(copy)
of_64_mib = sf.kernel(in_c, line(32 << 20, 32 << 20))(copy)
of_64_mib_in_python = sf.kernel(sf.Python(copy), line(32 << 20, 32 << 20))(copy)
on_aarch64 = sf.kernel(sf.C("copy_1d.c", "copy_1d", arch="aarch64"), line(0, 4096))(copy)
on_riscv64 = sf.kernel(sf.C("copy_1d.c", "copy_1d", arch="riscv64"), line(0, 4096))(copy)
