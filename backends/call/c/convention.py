"""C and assembly that hold a kernel to the calling convention, for the worker and for a reproducer.

`sf_guarded(kernel)` gives a function of the kernel's own type. It passes its arguments on, with known values in the
registers that the kernel must preserve, and notes what they hold afterwards. `sf_check_convention()` compares.
"""

from typing import NamedTuple


class _Abi(NamedTuple):
    """From the System V psABI for x86-64, the AAPCS64, and the RISC-V psABI for lp64d."""

    saved: list[str]
    stack: str
    #: Holds the return address, where a call does not push it.
    link: str
    #: Two registers that pass no argument.
    scratch: tuple[str, str]
    #: The most bytes of the stack that one argument takes, where a larger one is passed by its address.
    largest: int
    load: str
    store: str
    address: str
    move_stack: str
    copy: str
    call: str
    branch_if_differs: str


_ABIS = {
    "x86_64": _Abi(
        ["%rbx", "%rbp", *(f"%r{number}" for number in range(12, 16))],
        "%rsp", "", ("%r10", "%r11"), 1 << 30,
        "mov {at}({base}), {0}", "mov {0}, {at}({base})", "lea {1}(%rip), {0}", "add ${0}, %rsp", "mov {1}, {0}",
        "call *{0}", "cmp {0}, {1}; jne {2}",
    ),
    "aarch64": _Abi(
        [*(f"x{number}" for number in range(19, 30)), *(f"d{number}" for number in range(8, 16))],
        "sp", "x30", ("x9", "x10"), 64,
        "ldr {0}, [{base}, #{at}]", "str {0}, [{base}, #{at}]", "adrp {0}, {1}; add {0}, {0}, :lo12:{1}",
        "add sp, sp, #{0}", "mov {0}, {1}", "blr {0}", "cmp {0}, {1}; b.ne {2}",
    ),
    "riscv64": _Abi(
        [f"{kind}{number}" for kind in ("s", "fs") for number in range(12)],
        "sp", "ra", ("t3", "t4"), 16,
        "{f}ld {0}, {at}({base})", "{f}sd {0}, {at}({base})", "lla {0}, {1}", "addi sp, sp, {0}", "mv {0}, {1}",
        "jalr {0}", "bne {0}, {1}, {2}",
    ),
}  # fmt: skip

_SOURCE = """\
#ifdef __cplusplus
extern "C" {{
#endif
void sf_broken_convention(const char *text);
void sf_leave(void);

/* An argument of up to 32 bits. RISC-V has the caller extend it, and the others leave the upper half undefined. */
#ifdef __riscv
#define SF_NARROW(value) ((__UINT64_TYPE__)(__INT32_TYPE__)(value))
#else
#define SF_NARROW(value) (0xdeadbeefull << 32 | (__UINT32_TYPE__)(value))
#endif

#define SF_HIDDEN __attribute__((used, visibility("hidden")))
enum {{ SF_SAVED = {count} }};
SF_HIDDEN struct sf_registers {{
    __UINT64_TYPE__ before[SF_SAVED], after[SF_SAVED], kernel, flags;
}} sf_registers = {{{{{canaries}}}}};

SF_HIDDEN void sf_lost_stack(void)
{{
    sf_broken_convention("the kernel does not restore the stack pointer");
    sf_leave();
}}

void sf_trampoline(void);
__asm__({trampoline});

static inline void (*sf_guarded(__UINT64_TYPE__ kernel))(void) {{ return sf_registers.kernel = kernel, sf_trampoline; }}

static inline void sf_check_convention(void)
{{
    static const char *const names[] = {{{names}}};
    static const char start[] = "the kernel does not preserve ";
    static char text[300];
    char *end = text;
    for (int i = 0; i < SF_SAVED; i++)
        if (sf_registers.after[i] != sf_registers.before[i])
            end = __builtin_stpcpy(__builtin_stpcpy(end, end > text ? ", " : start), names[i]);
    if (end > text)
        __builtin_strcpy(end, ", as the calling convention says it must"), sf_broken_convention(text);
    else if (sf_registers.flags & 0x400)
        sf_broken_convention("the kernel returns with the direction flag set, against the calling convention");
}}
#ifdef __cplusplus
}}
#endif
"""


def convention_source(arch: str, sizes: list[int]) -> str:
    """`sizes` has the bytes of each argument."""
    abi = _ABIS[arch]
    # Each may be aligned to its own size.
    on_stack = sum(8 if size <= 8 else 2 * min(-(-size // 8) * 8, abi.largest) for size in sizes)
    return _SOURCE.format(
        count=len(abi.saved),
        # Odd, and far from any address.
        canaries=", ".join(hex(0xC0DE_5AFE_0BAD_0001 + (at << 40) + (at << 8)) for at in range(len(abi.saved))),
        names=", ".join(f'"{name.lstrip("%")}"' for name in abi.saved),
        trampoline="\n        ".join(f'"{line}\\n"' for line in _trampoline(abi, on_stack)),
    )


def _trampoline(abi: _Abi, on_stack: int) -> list[str]:
    """Its frame has a copy of the arguments on the stack, the caller's registers, and the frame's own address."""
    stack, (table, word), count = abi.stack, abi.scratch, len(abi.saved)
    kept = list(enumerate(filter(None, [*abi.saved, abi.link]), on_stack // 8))
    own_address, is_x86 = kept[-1][0] + 1, not abi.link
    # From the caller's arguments to their copy. A multiple of 64 keeps the alignment of any of them.
    apart = (8 * own_address + 16 + 63) // 64 * 64
    frame = apart - 8 * is_x86

    def move(how: str, register: str, base: str, slot: int) -> str:
        return how.format(register, base=base, at=8 * slot, f="f" * register.startswith("f"))

    return [
        ".pushsection .text; .balign 16; .globl sf_trampoline; .hidden sf_trampoline; .type sf_trampoline, %function",
        "sf_trampoline: .cfi_startproc",
        f"{abi.move_stack.format(-frame)}; .cfi_def_cfa_offset {apart}",
        *(f"{move(abi.store, name, stack, slot)}; .cfi_offset {name}, {8 * slot - apart}" for slot, name in kept),
        *(
            f"{move(abi.load, word, stack, apart // 8 + slot)}; {move(abi.store, word, stack, slot)}"
            for slot in range(on_stack // 8)
        ),
        f"{abi.copy.format(word, stack)}; {move(abi.store, word, stack, own_address)}",
        abi.address.format(table, "sf_registers"),
        *(move(abi.load, name, table, slot) for slot, name in enumerate(abi.saved)),
        f"{move(abi.load, word, table, 2 * count)}; {abi.call.format(word)}",
        abi.address.format(table, "sf_registers"),
        *(move(abi.store, name, table, slot) for slot, name in enumerate(abi.saved, count)),
        *([f"pushf; pop {word}; cld; {move(abi.store, word, table, 2 * count + 1)}"] if is_x86 else []),
        f"{abi.copy.format(table, stack)}; {move(abi.load, word, stack, own_address)}",
        abi.branch_if_differs.format(table, word, "1f"),
        *(move(abi.load, name, stack, slot) for slot, name in kept),
        f"{abi.move_stack.format(frame)}; ret",
        f"1: {'and $-16, %rsp; ' * is_x86}{abi.address.format(word, 'sf_lost_stack')}; {abi.call.format(word)}",
        ".cfi_endproc; .popsection",
    ]
