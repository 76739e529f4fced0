"""PTX is understood whole, or turned down with its line."""

import contextlib
import ctypes
import re
from pathlib import Path
from random import Random

import numpy as np
import pytest
from ptx import HEAD, kernel_text, launch, load

from stridefuzz.backends.memory.permissions import READ
from stridefuzz.backends.ptx.errors import Damaged, Unsupported
from stridefuzz.backends.ptx.library import core
from stridefuzz.backends.ptx.module import PtxModule

FUNCTION = """
.file 1 "a//b.cu" /* a comment */
.global .u32 table[3] = {5, 0x10, 017}; .global .u64 second = generic(table)+4;
.func (.param .b32 out) twice(.param .b32 in) {
.reg .b32 v; ld.param.b32 v, [in]; add.u32 v, v, v; st.param.b32 [out], v; ret; }
"""
CALLER = """
.loc 1 3 1
ld.global.u64 %d0, [second]; ld.v2.u16 {%r0, %r1}, [%d0+0];
{ .param .b32 p; .param .b32 q; st.param.b32 [p], %r0; call.uni (q), twice, (p); ld.param.b32 %r0, [q]; }
{ .reg .b32 t; mov.u32 t, 0; again: add.u32 t, t, 1; setp.lt.u32 %p0, t, 3; @%p0 bra again; add.u32 %r0, %r0, t; }
{ bra again; trap; again: add.u32 %r0, %r0, t; } // the outer t
mad.wide.u32 y, t, 4, y; st.global.u32 [y], %r0;
"""
WHOLE = kernel_text(CALLER, FUNCTION)


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_scopes_calls_and_initial_values(ending):
    outcome, y = launch(load(WHOLE.replace("\n", ending)), b"x", np.zeros(2, "u4"), block=2)
    assert (outcome.events, y.tolist()) == ([], [35, 36])


def test_an_allocation_keeps_its_name_when_its_maker_is_gone():
    name = ctypes.create_string_buffer(b"the table")
    address = core().ptx_allocate(16, READ, name, True)
    name.value = b"other use"
    kernel = load(kernel_text("ld.global.u64 %d0, [x]; ld.global.u32 %r0, [%d0+16];"))
    outcome, _ = launch(kernel, np.uint64([address]), np.zeros(1, "u4"), block=1)
    core().ptx_free(address)
    assert "past the end of the table" in str(outcome.events)


def test_constants_and_parameters_may_have_addresses_of_32_bits():
    body = """mov.u32 %r0, table; ld.const.u32 %r1, [%r0+4]; st.global.u32 [y], %r1;
        mov.b32 %r0, px; cvt.u64.u32 %d0, %r0; cvta.param.u64 %d0, %d0; ld.u64 %d1, [%d0];
        ld.global.u32 %r1, [%d1]; st.global.u32 [y+4], %r1;"""
    outcome, y = launch(load(kernel_text(body, ".const .u32 table[2] = {5, 6};")), np.uint32([7]), np.zeros(2, "u4"))
    assert (outcome.events, y.tolist()) == ([], [6, 7])


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ("tcgen05.fence::before_thread_sync;", "the instruction tcgen05.fence::before_thread_sync, at k.ptx:5"),
        ("add.odd.u32 t, t, t;", "the instruction add.odd.u32"),
        ("add.u32.u32 t, t, t;", "the instruction add.u32.u32"),
        ("add.sat.u32 t, t, t;", "the instruction add.sat.u32"),
        ("add.u32 t, t;", "the instruction add.u32"),
        ("prmt.b32.f4e t, t, t, t;", "the instruction prmt.b32.f4e"),
        ("exit t;", "the instruction exit"),
        ("mov.u32 t, %smid;", "the register %smid"),
        ("call malloc;", "the device function malloc"),
        ("call k, (x, y);", "recursion"),
    ],
)
def test_what_is_not_known_is_named_and_never_guessed(body, named):
    with pytest.raises(Unsupported, match=re.escape(named)):
        load(kernel_text(body, ".extern .func malloc();"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("int main() {}", "1: PTX starts with .version"),
        (HEAD + "\n.entry k() {", "5: this brace is never closed"),
        (kernel_text("\nadd.u32 t, t, u;"), "6: u is not declared"),
        (kernel_text("add.u32 %r9, t, t;"), "5: %r9 is not declared"),
        (kernel_text("add.u32 1, t, t;"), "5: the result of add.u32 must be a register"),
        (kernel_text("bra nowhere;"), "5: there is no label 'nowhere'"),
        (kernel_text("ld.u32 t, [x;"), "5: cannot read the operands"),
        (kernel_text("\n\n???"), "7: cannot read '???'"),
        (kernel_text("{" * 100 + "}" * 100), "5: braces are nested over 64 deep"),
    ],
)
def test_damage_has_its_line(text, message):
    with pytest.raises(Damaged, match=f"^{re.escape(message)}"):
        load(text)


def test_no_edit_gives_any_other_error(monkeypatch):
    monkeypatch.setattr("stridefuzz.backends.ptx.module.handlers_for", lambda bodies: {})
    tokens, dice, loaded = re.findall(r"\w+|\W", WHOLE), Random(0), 0
    for _ in range(3000):
        edited = list(tokens)
        for _ in range(dice.randint(1, 3)):
            at = dice.randrange(len(edited))
            edited[at : at + dice.randint(0, 3)] = dice.choices(
                [*tokens, "9" * 30, "\u0663", "\0", "-", "|", "!"], k=dice.randint(0, 2)
            )
        with contextlib.suppress(Damaged, Unsupported):
            module = PtxModule("".join(edited), Path("k.ptx"))
            loaded += sum(
                bool(module.kernel(name))
                for name, each in module.source.functions.items()
                if each.is_entry and each.body
            )
    assert 100 < loaded < 2000
