"""What `sf.C` makes of the files and flags that it is given, before any compiler runs."""

import json
import shutil
from pathlib import Path

import pytest
from copy_kernels import COPY, PROTOTYPE, Copying, shell
from folders import write
from hypothesis import given
from hypothesis import strategies as st

import stridefuzz as sf
from stridefuzz.backends.call.c.database import Database
from stridefuzz.backends.call.c.vector_lengths import vector_lengths
from stridefuzz.backends.toolchain import arch
from stridefuzz.oracles.case.errors import BadInput, Untested


def elf(kind, machine=62):
    return b"\x7fELF\2".ljust(16, b"\0") + bytes([kind, 0, machine, 0])


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"libk.so": elf(3)}, "the prototype of f is not in libk.so; add a header"),
        ({"k.S": "f: ret"}, "the prototype of f is not in k.S"),
        ({"k.c": elf(3)}, "k.c is named like a source, but is a binary"),
        ({"k.h": "", "k": elf(2)}, "k is a program"),
        ({"k.h": "", "libk.a": b"!<arch>\n" + elf(1, 183)}, 'built for aarch64, not for x86_64; pass arch="aarch64"'),
        ({"k.h": "", "k.o": ""}, "k.o is named like a binary, but is empty"),
        ({"k.png": b"\x89PNG\0"}, "k.png is no text"),
        ({"k.h": "", "k.asm": "ret"}, "k.asm is for NASM"),
        ({"k.c": "", "compile_commands.json": "[{"}, "is no compile_commands.json"),
        ({"k.c": "", "compile_commands.json": '[{"directory": ".", "file": "j.c"}]'}, "has no command for .*k.c"),
    ],
)
def test_a_file_that_cannot_be_built_is_named(files, message, tmp_path):
    with pytest.raises(BadInput, match=message):
        sf.C(write(tmp_path, files), "f", arch="x86_64").sources(tmp_path)


def test_each_file_is_built_with_the_flags_of_its_own_command(tmp_path):
    commands = [
        {"file": "../k.c", "command": "ccache cc -I inc -DSAID='\"a b\"' -MD -MF k.d -o k.o -c ../k.c -Werror"},
        {"file": str(tmp_path / "step.c"), "arguments": ["cc", "-DSTEP=2", "-c", str(tmp_path / "step.c")]},
    ]
    kernel = '#include "made.h"\n' + COPY.replace("while", "dst[n - step() + sizeof SAID - 2] = 0; while")
    files = {"k.c": kernel, "step.c": "int step(void) { return STEP; }", "build/inc/made.h": "int step(void);"}
    text = "\ufeff" + json.dumps([{"directory": str(tmp_path / "build"), **each} for each in commands])
    source, step, _, database = write(tmp_path, files | {"build/compile_commands.json": text})
    assert Copying([source, step, database]).verdict().summary.startswith("1 byte written past the end of dst")
    assert Copying([source, step], flags=[database, "-USTEP", "-DSTEP=3"]).verdict() is None


@given(
    st.lists(
        st.sampled_from(["cc", "-I", "-o", "-include", "-Xclang", "@", "k.c", "'", "\\", "\0", "é"])
        | st.text('-Io=x "')
    )
)
def test_any_command_gives_flags_or_a_clear_error(tmp_path_factory, words):
    database = tmp_path_factory.getbasetemp() / "compile_commands.json"
    for command in ({"arguments": words}, {"command": " ".join(words)}):
        database.write_text(json.dumps([{"directory": "/", "file": "k.c", **command}]))
        try:
            assert "\0" not in "".join(Database(database).flags_of(Path("/k.c")))
        except BadInput as error:
            assert str(database) in str(error)


def test_the_access_checks_take_the_place_of_the_users_address_sanitizer(tmp_path):
    source = COPY.replace("while", "volatile char t[39]; t[n - 1] = 0; while")
    kernel = Copying(write(tmp_path, {"k.c": source}), flags=["-fsanitize=address"], checks=False)
    assert "past the end of the stack variable t" in kernel.verdict().summary
    with pytest.raises(BadInput, match="-fsanitize=thread cannot run"):
        Copying(tmp_path / "k.c", flags=["-fsanitize=undefined,thread"]).verdict()
    shell(tmp_path, "cc -fPIC -fsanitize=address -c k.c")
    with pytest.raises(BadInput, match=r"k\.o was built with -fsanitize=address"):
        Copying([*write(tmp_path, {"k.h": PROTOTYPE}), tmp_path / "k.o"]).verdict()


@pytest.mark.parametrize(
    ("name", "flags", "code", "lengths"),
    [
        ("aarch64", "-march=armv8.2-a+dotprod", "", ()),
        ("aarch64", "-march=armv9-a", "", (128, 256, 512, 1024, 2048)),
        ("aarch64", "", '#pragma GCC target("+sve")', (128, 256, 512, 1024, 2048)),
        ("aarch64", "-march=armv8-a+sve -msve-vector-bits=512", "", (512,)),
        ("riscv64", "-march=rv64gc_zba", "", ()),
        ("riscv64", "-march=rv64gcv_zvl256b", "", (256, 512, 1024)),
        ("riscv64", "-march=rv64gcv_zvl256b -mrvv-vector-bits=zvl", "", (256,)),
    ],
)
def test_vectors_have_each_length_that_the_flags_allow(name, flags, code, lengths, tmp_path):
    assert vector_lengths(sf.C(write(tmp_path, {"k.c": code}), "f", flags, arch=name).sources(tmp_path)) == lengths


def test_a_missing_cross_compiler_or_emulator_names_its_package(monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    for cached in (arch._cross_compiler, arch._version_of):
        cached.cache_clear()
    with pytest.raises(Untested, match=r"install Debian's g\+\+-riscv64-linux-gnu"):
        arch.Arch("riscv64").compiler("c++")
    with pytest.raises(Untested, match="install Debian's qemu-user"):
        arch.Arch("riscv64").emulator(128)
