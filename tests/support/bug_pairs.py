"""Pairs of planted bugs in one kernel. While the first is an open entry, the second must be reported as new."""

from typing import NamedTuple


class Kernel(NamedTuple):
    #: The body of a draw function, the reference, and a correct kernel with a place for bugs.
    draw: str
    reference: str
    source: str


def _line(dtype, c_type, most=200):
    return Kernel(
        f'n = draw.size(0, {most}); return draw.input("{dtype}", n), draw.output("{dtype}", n), n',
        "def k(src, dst, n): dst[:] = src",
        f"void k({c_type} *s, {c_type} *d, int n) {{\n"
        f"    {c_type} old[{most} + 1];\n"
        "    memcpy(old, d, n * sizeof *d);\n    memcpy(d, s, n * sizeof *d);\nBUGS\n}\n",
    )


KERNELS = {
    "words": _line("u32", "uint32_t"),
    "bytes": _line("u8", "uint8_t", 3000),
    "floats": _line("f32", "float"),
    "rows": Kernel(
        "r, c = draw.size(1, 40), draw.size(1, 40); p = c + draw.size(0, 8); "
        'return draw.input("i16", (r, c), (p, 1)), draw.output("i16", (r, c)), r, c, p',
        "def k(src, dst, r, c, p): dst[:] = src",
        "void k(int16_t *s, int16_t *d, int r, int c, int p) {\n"
        "    for (int y = 0; y < r; y++) memcpy(d + y * c, s + y * p, c * 2);\nBUGS\n}\n",
    ),
    "python": Kernel(
        'n = draw.size(0, 200); return draw.input("u16", n), draw.output("u16", n), n',
        "def k(src, dst, n): dst[:] = src",
        "def kernel(s, d, n):\n    old = d.copy()\n    d[:] = s\nBUGS\n",
    ),
}
_PREFETCH = "volatile uint32_t ahead = s[n];"

#: The two have one kind and one buffer.
ALIKE = {
    "one size, then all": ("words", "if (n == 1) d[0] ^= 1;", "for (int i = 1; i < n; i++) d[i] = ~s[i];"),
    "one size, then another": ("words", "if (n == 1) d[0] ^= 1;", "if (n == 37) d[0] ^= 1;"),
    "one size, then the next": ("words", "if (n == 64) d[3] ^= 1;", "if (n == 65) d[3] ^= 1;"),
    "two remainders": ("words", "if (n % 8 == 3) d[n - 1] += 1;", "if (n % 8 == 5) d[n - 1] += 1;"),
    "a remainder, then large": ("words", "if (n % 16 == 7) d[n - 1] ^= 4;", "if (n > 150) d[n - 1] ^= 4;"),
    "large, then small": ("words", "if (n > 100) d[50] ^= 2;", "if (n == 64) d[50] ^= 2;"),
    "a tail, then a body": ("words", "for (int i = n & ~7; i < n; i++) d[i] = 7;", "if (n > 90) d[20] = 7;"),
    "always first, then last": ("words", "if (n) d[0] ^= 1;", "if (n % 32 == 17) d[n - 1] ^= 1;"),
    "one bit, then many": ("words", "if (n) d[n / 2] ^= 1;", "if (n % 16 == 9) d[n / 2] ^= 0xff00;"),
    "an odd period": ("bytes", "if (n % 100 == 37) d[0] ^= 1;", "if (n % 256 == 255) d[0] ^= 1;"),
    "an address, then a size": ("bytes", "if (n && (uintptr_t)s % 16 == 3) d[0] ^= 1;", "if (n == 256) d[0] ^= 1;"),
    "two addresses": ("words", "if (n && (uintptr_t)d % 16 == 4) d[0]++;", "if (n && (uintptr_t)s % 32 == 8) d[0]++;"),
    "a value, then a size": (
        "floats",
        "for (int i = 0; i < n; i++) if (d[i] == 0) d[i] = 0;",
        "if (n % 8 == 1) d[n - 1] = 42;",
    ),
    "two unwritten ends": ("words", "if (n % 2) d[n - 1] = old[n - 1];", "if (n > 128) d[0] = old[0];"),
    "two unwritten tails": (
        "bytes",
        "if (n % 4 == 1) d[n - 1] = old[n - 1];",
        "if (n % 64 == 32) d[n - 1] = old[n - 1];",
    ),
    "two misplaced": ("words", "if (n % 4 == 2) d[0] = s[1];", "if (n % 16 == 11) d[0] = s[1];"),
    "two overruns": ("words", "if (n % 4 == 3) d[n] = 0;", "if (n == 64) d[n] = 0;"),
    "an overrun always, then further": ("words", "d[n] = 0;", "if (n % 16 == 5) d[n + 3] = 0;"),
    "two overreads": ("words", _PREFETCH, "if (n % 16 == 2) { volatile uint32_t far = s[n + 7]; }"),
    "two clobbers": ("words", "if (n % 4 == 1) s[0] ^= 1;", "if (n % 32 == 6) s[0] ^= 1;"),
    "two crashes": ("words", "if (n == 7) *(volatile int *)0 = 1;", "if (n == 100) *(volatile int *)0 = 1;"),
    "rows, then columns": ("rows", "if (r % 4 == 3) d[0] ^= 1;", "if (c == 17) d[0] ^= 1;"),
    "a product, then one row": ("rows", "if (r * c > 512) d[r * c - 1] ^= 1;", "if (r == 1 && c == 8) d[7] ^= 1;"),
    "two sizes in Python": ("python", "if n % 8 == 1: d[-1] ^= 1", "if n == 48: d[-1] ^= 1"),
    "two unwritten in Python": ("python", "if 0 < n < 8: d[0] = old[0]", "if n > 190: d[0] = old[0]"),
}
#: They differ in kind or buffer, and the second comes with the first.
UNLIKE = {
    "overread, then all wrong": ("words", _PREFETCH, "for (int i = 0; i < n; i++) d[i] ^= 1;"),
    "overread, then unwritten": ("words", _PREFETCH, "if (n > 3) d[n - 1] = old[n - 1];"),
    "overread, then misplaced": ("words", _PREFETCH, "if (n > 9) d[2] = s[3];"),
    "overread, then overrun": ("words", _PREFETCH, "if (n % 8 == 5) d[n] = 1;"),
    "overread, then crash": ("words", _PREFETCH, "if (n == 33) abort();"),
    "overread, then uninitialised": ("words", _PREFETCH, "if (n > 5) d[1] += old[1];"),
    "overrun, then wrong": ("words", "d[n] = 0;", "if (n > 20) d[7] += 1;"),
    "overrun, then unwritten": ("bytes", "d[n] = 0;", "if (n > 100) d[5] = old[5];"),
    "overrun, then overread": ("words", "d[n] = 0;", "if (n % 16 == 3) { volatile uint32_t far = s[n + 1]; }"),
    "overrun, then clobber": ("words", "d[n] = 0;", "if (n > 50) s[1] = 0;"),
    "clobber, then wrong": ("words", "if (n) s[0] ^= 1;", "if (n > 10) d[9] = 5;"),
    "wrong, then unwritten": ("words", "if (n) d[0] ^= 1;", "if (n > 10) d[9] = old[9];"),
    "unwritten, then wrong": ("words", "if (n) d[n - 1] = old[n - 1];", "if (n > 10) d[3] = 5;"),
    "misplaced, then wrong": ("words", "if (n > 1) d[0] = s[1];", "if (n > 30) d[20] ^= 8;"),
    "a gap is read, then wrong": (
        "rows",
        "if (p > c && r > 1) { volatile int16_t gap = s[c]; }",
        "if (p > c && r > 4) d[0] ^= 1;",
    ),
    "wrong, then an exception": ("python", "if n: d[0] ^= 1", "assert n != 99"),
}
PAIRS = ALIKE | UNLIKE


def write_project(folder, name, *bugs):
    """Writes t.py, whose target `k` has these bugs."""
    kernel, lines = KERNELS[name], "\n".join(f"    {bug}" for bug in bugs)
    source, runner = kernel.source.replace("BUGS", lines), "sf.Python(kernel)"
    if name != "python":
        (folder / "k.c").write_text(f"#include <stdint.h>\n#include <stdlib.h>\n#include <string.h>\n{source}")
        source, runner = "", 'sf.C("k.c", "k")'
    target = f"def cases(draw): {kernel.draw}\n@sf.kernel({runner}, cases)\n{kernel.reference}\n"
    (folder / "t.py").write_text(f"import stridefuzz as sf\n{source}{target}")
    (folder / "pyproject.toml").touch()
