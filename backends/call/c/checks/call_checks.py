"""Adds checks to AArch64 or RISC-V assembly, before the loads and stores that the compiler has left unchecked.

Those are the vector ones in compiled code, with gcc any in an expression that has no check, and all of them in the
user's own assembly. `aarch64.c` and `riscv64.c` decode each as it is about to run, so macros and register aliases do
not matter. Every line keeps its number. A reproducer runs this file as a filter, so it imports nothing of ours.
"""

import re
import sys
from itertools import count
from typing import NamedTuple

# As in accesses.c.
_RANGES_OF_A_KIND, _SIZES = 8, (1, 2, 4, 8, 16)
_READ, _WRITE = 1, 2
_INLINE = re.compile(
    r"(^\s*(?:#|//)\s*(?:APP|Start of file scope).*?^\s*(?:#|//)\s*(?:NO_APP|End of file scope))", re.M | re.S
)
_HOOK = re.compile(r"^\t(?:bl|callq?)\t\*?__asan_(load|store)(\d+)_noabort(?:@plt|@PLT|@GOTPCREL\(%rip\))?$", re.M)
_TRY_RANGE_ON_X86 = (
    "\tmovq sf_allowed@GOTPCREL(%rip), %rsi; movq %rdi, %rax; subq {at}(%rsi), %rax; cmpq {at}+8(%rsi), %rax; "
    "jb {end}; addq ${at}, %rsi; movl ${size}, %edx; movl ${access}, %ecx; "
    "call *__asan_outside_range@GOTPCREL(%rip); {end}:"
)


class _Syntax(NamedTuple):
    #: The mnemonics to check in compiled code, and those to check besides in the user's.
    vectors: str
    scalars: str
    #: An operand that is a fixed place in the frame, in compiled code and in any.
    in_frame: str
    on_stack: str
    #: A jump whose target may be worked out from the length of the code.
    computed_jump: str
    #: Surrounds an instruction.
    check: str
    #: Takes the place of a call of the compiler's hook, which has the address as its argument.
    try_range: str


_SYNTAXES = {
    "aarch64": _Syntax(
        r"(?:ld|st)(?:ff|nt)?[1-4][\w.\\()]*",
        r"(?:ld|st)(?:u?rs?[bhw]?|n?p|psw)",
        r"\[(?:sp|x29)\b(?!, [xz])|:got",
        r"\[\s*sp\b(?!\s*,\s*[xwz]\d)",
        r"br\s+[xX]",
        "stp x16, x30, [sp, #-16]!; adrp x16, :got:sf_check_instruction; "
        "ldr x16, [x16, :got_lo12:sf_check_instruction]; blr x16; ldp x16, x30, [sp], #16; {}",
        "\tadrp x1, :got:sf_allowed; ldr x1, [x1, :got_lo12:sf_allowed]; add x1, x1, #{at}; ldp x2, x3, [x1]; "
        "sub x2, x0, x2; cmp x2, x3; b.lo {end}; mov x2, #{size}; mov x3, #{access}; bl __asan_outside_range; {end}:",
    ),
    "riscv64": _Syntax(
        r"v[ls](?:[suo]x?)?(?:seg[\d\\]\w*|e[i\d\\]|m\.|\dr)[\w.\\()]*",
        r"f?[ls][bhwd]u?",
        r"^v[ls]\dr|\(sp\)(?!,)|\d\(s0\)",
        r"\(\s*sp\s*\)(?!\s*,)",
        r"jr\s+(?!ra\b)",
        ".option push; .option norvc; .option pic; addi sp, sp, -16; sd t0, 0(sp); sd t1, 8(sp); "
        "la t1, sf_check_instruction; jalr t0, 0(t1); ld t0, 0(sp); ld t1, 8(sp); addi sp, sp, 16; {}; .option pop ",
        "\t.option push; .option pic; la a1, sf_allowed; .option pop; addi a1, a1, {at}; ld a2, 0(a1); ld a3, 8(a1); "
        "sub a2, a0, a2; bltu a2, a3, {end}; li a2, {size}; li a3, {access}; call __asan_outside_range@plt; {end}:",
    ),
}


def _with_checks(code: str, syntax: _Syntax, mnemonics: str, exempt: str, comment: str) -> str:
    def checked(found: re.Match[str]) -> str:
        is_exempt = found[2] is None or re.search(exempt, found[2], re.I)
        return found[0] if is_exempt else found[1] + syntax.check.format(found[2])

    # Strings and comments are matched only to be passed over.
    statement = rf"((?:^|[;:])[ \t]*)((?:{mnemonics})[ \t](?:(?!{comment}|/\*)[^;\n])*)"
    return re.sub(rf'"(?:\\.|[^"\n])*"|(?:{comment}).*|/\*(?s:.*?)\*/|{statement}', checked, code, flags=re.M | re.I)


def is_fragile(code: str, arch: str) -> bool:
    """Whether added instructions could put a jump off."""
    return bool(re.search(rf"(?:^|[;:])\s*(?:{_SYNTAXES[arch].computed_jump}|\.org\b)", code, re.M))


def check_handwritten(code: str, arch: str) -> str:
    syntax, comment = _SYNTAXES[arch], "//" if arch == "aarch64" else "#"
    if is_fragile(code, arch):
        return code
    return _with_checks(code, syntax, f"{syntax.vectors}|{syntax.scalars}", syntax.on_stack, comment)


def try_ranges(assembly: str, arch: str) -> str:
    """Has the compiler's own checks make no call for an access that is like an earlier one. This is for x86-64 too."""
    template, numbers = _SYNTAXES[arch].try_range if arch in _SYNTAXES else _TRY_RANGE_ON_X86, count()

    def try_range(hook: re.Match[str]) -> str:
        size, access, number = int(hook[2]), _READ if hook[1] == "load" else _WRITE, next(numbers)
        kind = 2 * _SIZES.index(size) + access - 1
        at = 16 * (kind * _RANGES_OF_A_KIND + number % _RANGES_OF_A_KIND)
        return template.format(at=at, size=size, access=access, end=f".Lsf_allowed{number}")

    return _HOOK.sub(try_range, assembly)


def check_compiled(assembly: str, arch: str) -> str:
    syntax, comment = _SYNTAXES[arch], "//" if arch == "aarch64" else "#"

    def checked(expression: str) -> str:
        may_be_missed = is_gcc and not re.search(r"__asan_|\.cfi_startproc|\.LASANPC", expression)
        mnemonics = f"{syntax.vectors}|{syntax.scalars}" if may_be_missed else syntax.vectors
        return _with_checks(expression, syntax, mnemonics, syntax.in_frame, comment)

    is_gcc = '.ident\t"GCC' in assembly
    checked_text = "".join(
        check_handwritten(code, arch) if position % 2 else "".join(map(checked, re.split(r"(?m)^(?=\t\.loc )", code)))
        for position, code in enumerate(_INLINE.split(assembly))
    )
    return try_ranges(checked_text, arch)


if __name__ == "__main__":
    function = check_handwritten if sys.argv[2:] == ["handwritten"] else check_compiled
    sys.stdout.buffer.write(function(sys.stdin.buffer.read().decode("latin-1"), sys.argv[1]).encode("latin-1"))
