"""Kernels in object files and libraries, and in sources that need more than they are given."""

import pytest
from copy_kernels import COPY, PROTOTYPE, Copying, shell
from folders import write

from stridefuzz.oracles.case.errors import BadInput, Untested

OVERRUNS = COPY.replace("while", "dst[n] = 0; while")
BUILDS = {
    "k.o": "cc -fPIC -c k.c",
    "libk.a": "cc -fPIC -c k.c && ar rcs libk.a k.o",
    "libk.so": "cc -fPIC -shared k.c -o libk.so -Wl,-soname,libk.so.1",
}
UNUSED = """
extern int table[], helper(int);
int other(int i) { return table[i]; }
int (*const choices[])(int) = {other, helper};
"""
THROUGH_HEAP = """
#include <stdlib.h>
void f(char *dst, const char *src, int n)
{
    volatile char *block = malloc(n - 2);
    for (int i = 0; i < n; i++)
        dst[i] = block[i] = src[i];
    free((void *)block);
}
"""


def built(folder, source, binary):
    header, _ = write(folder, {"k.h": PROTOTYPE, "k.c": source})
    shell(folder, BUILDS[binary])
    return [header, folder / binary]


@pytest.mark.parametrize("binary", BUILDS)
def test_a_binary_is_called_by_its_header_and_said_to_have_only_guard_pages(binary, tmp_path):
    kernel = Copying(built(tmp_path, OVERRUNS + UNUSED, binary))
    assert kernel.verdict().summary.startswith("1 byte written past the end of dst")
    assert kernel.checker.backend.notices[0].startswith(f"only guard pages and red zones: {binary};")
    if binary == "libk.so":
        assert "dst: byte 40 (outside the buffer)" in kernel.reproduce(tmp_path / "repro").stdout


def test_two_builds_of_one_shared_library_stay_apart(tmp_path):
    right, wrong = (Copying(built(tmp_path / name, text, "libk.so")) for name, text in (("a", COPY), ("b", OVERRUNS)))
    assert (right.verdict(), wrong.verdict().kind) == (None, "overrun")


@pytest.mark.parametrize("binary", ["libk.a", "libk.so"])
@pytest.mark.slow
def test_a_binary_that_overruns_its_own_heap_block_is_found(binary, tmp_path):
    kernel, text = Copying(built(tmp_path, THROUGH_HEAP, binary)), "ends 2 bytes past the end of a heap block (38 bytes"
    assert text in kernel.verdict().summary
    if binary == "libk.so":
        assert text in kernel.reproduce(tmp_path / "repro").stdout


@pytest.mark.slow
def test_a_header_may_be_c_only_or_cpp_only(tmp_path):
    in_c = {"types.h": "typedef char byte;", "k.h": "void f(byte *restrict new, const byte *, int);", "k.c": COPY}
    assert Copying(write(tmp_path / "c", in_c)).verdict() is None
    header, _ = write(tmp_path, {"k.h": f"#include <cstdint>\n{PROTOTYPE}", "k.cc": COPY})
    shell(tmp_path, "c++ -fPIC -c k.cc")
    assert Copying([header, tmp_path / "k.o"]).verdict() is None


@pytest.mark.slow
def test_only_the_undefined_symbols_that_the_kernel_needs_block_it(tmp_path, compiler):
    assert Copying(write(tmp_path, {"k.c": OVERRUNS + UNUSED})).verdict().kind == "overrun"
    needing = write(tmp_path, {"k.c": UNUSED + COPY.replace("while", "helper(n); while")})
    with pytest.raises(Untested, match="undefined reference to `helper'") as raised:
        Copying(needing).verdict()
    assert "table" not in str(raised.value)


@pytest.mark.parametrize(("use", "name"), [("helper(n)", "helper"), ("n += table[2]", "table")])
@pytest.mark.slow
def test_a_binary_that_comes_to_an_undefined_symbol_is_not_tested(use, name, tmp_path):
    with pytest.raises(Untested, match=f"f needs {name}, which nothing defines"):
        Copying(built(tmp_path, UNUSED + COPY.replace("while", f"{use}; while"), "k.o")).verdict()


def test_a_kernel_that_no_binary_exports_is_named(tmp_path):
    with pytest.raises(BadInput, match=r"f is declared, but none of k\.h, libk\.a defines"):
        Copying(built(tmp_path, f"static {COPY}", "libk.a")).verdict()


@pytest.mark.slow
def test_the_kernels_of_one_file_share_its_build_until_it_changes(tmp_path):
    both = COPY + OVERRUNS.replace("void f", "void g")
    files = write(tmp_path, {"k.h": PROTOTYPE + PROTOTYPE.replace("void f", "void g"), "k.c": both})
    assert (Copying(files).verdict(), Copying(files, "g").verdict().kind) == (None, "overrun")
    write(tmp_path, {"k.c": OVERRUNS + COPY.replace("void f", "void g")})
    assert (Copying(files).verdict().kind, Copying(files, "g").verdict()) == ("overrun", None)
