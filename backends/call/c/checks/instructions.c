/* The x86 instructions that the compiler leaves unchecked. check_instructions.py describes each before it runs. */
#ifdef __x86_64__

/*
 * Which lanes are accessed: all; those whose top bit is set in a vector; those with a bit in a mask register; as many
 * from the start as that has bits; or all of a run whose length is in a register.
 */
enum { ALL_LANES, BY_SIGN, BY_BIT, PACKED, COUNTED };

struct sf_instruction {
    const char *address;
    /* `width` is a lane's size in bytes. Only gathers and scatters have indices. */
    uint32_t enabling, lanes, width, index_width, scale, access;
    union {
        uint64_t bits;
        int8_t vector[32];
    } mask;
    union {
        int32_t narrow[16];
        int64_t wide[8];
    } indices;
};

static uint64_t enabled_lanes(const struct sf_instruction *at)
{
    uint64_t all = -1ul >> (64 - at->lanes), lanes = 0;
    if (at->enabling == BY_BIT)
        return at->mask.bits & all;
    if (at->enabling == PACKED)
        return at->mask.bits & all ? -1ul >> (64 - __builtin_popcountl(at->mask.bits & all)) : 0;
    for (unsigned lane = 0; lane < at->lanes; lane++)
        lanes |= (uint64_t)(at->mask.vector[(lane + 1) * at->width - 1] < 0) << lane;
    return lanes;
}

static __attribute__((used)) void check_instruction(const struct sf_instruction *at)
{
    /* The compiler's own marking of red zones. */
    if (is_in_shadow((uintptr_t)at->address))
        return;
    if (at->enabling == ALL_LANES || at->enabling == COUNTED)
        return check(at->address, at->width * (at->enabling == COUNTED ? at->mask.bits : 1), at->access);
    uint64_t enabled = enabled_lanes(at);
    for (unsigned lane = 0, run; lane < at->lanes; lane += run ? run : 1) {
        /* Neighbours count as one access, unless each has an index of its own. */
        for (run = 0; lane + run < at->lanes && enabled >> (lane + run) & 1 && !(run && at->index_width);)
            run++;
        int64_t offset = lane * at->width;
        if (at->index_width)
            offset = (at->index_width == 4 ? at->indices.narrow[lane] : at->indices.wide[lane]) * (int64_t)at->scale;
        if (run)
            check(at->address + offset, run * at->width, at->access);
    }
}

/*
 * Whether every lane is allowed, for the usual kinds of memory. This calls no library, and without AVX it can touch no
 * vector register but the low halves of the first 16. Those are several times quicker to save than all the others.
 */
static __attribute__((used)) int is_plainly_allowed(const struct sf_instruction *at)
{
#ifndef __AVX__
    uintptr_t address = (uintptr_t)at->address, size = at->lanes * at->width;
    if (at->enabling != COUNTED && !at->index_width && !spill.limit)
        return area_with(address, size, at->access) ||
               (is_on_call_stack(address) && first_marked(address, address + size) == address + size) ||
               (is_in_heap(address) && is_in_use(block_at(address), address, size));
#endif
    return 0;
}

#define EACH_XMM(instruction) \
    "    .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n" instruction "    .endr\n"

/* Called with the description on the stack. It changes no register and no flag. */
__asm__(".pushsection .text\n"
        ".globl sf_check_instruction\n"
        ".type sf_check_instruction, @function\n"
        "sf_check_instruction:\n"
        "    .cfi_startproc\n"
        "    push %rbp\n"
        "    .cfi_def_cfa_offset 16\n"
        "    .cfi_offset %rbp, -16\n"
        "    mov %rsp, %rbp\n"
        "    .cfi_def_cfa_register %rbp\n"
        "    pushf\n"
        "    .irp name, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11\n"
        "    push %\\name\n"
        "    .endr\n"
        "    cld\n"
        /* The x87, SSE, AVX and AVX-512 registers take 2,688 bytes. */
        "    sub $2688, %rsp\n"
        "    and $-64, %rsp\n"
        EACH_XMM("    movaps %xmm\\number, 16 * \\number(%rsp)\n")
        "    lea 16(%rbp), %rdi\n"
        "    call is_plainly_allowed\n"
        EACH_XMM("    movaps 16 * \\number(%rsp), %xmm\\number\n")
        "    test %eax, %eax\n"
        "    jnz 1f\n"
        /* The header of xsave must start as zeros. */
        "    .irp at, 512, 520, 528, 536, 544, 552, 560, 568\n"
        "    movq $0, \\at(%rsp)\n"
        "    .endr\n"
        "    mov $0xe7, %eax\n"
        "    xor %edx, %edx\n"
        "    xsave (%rsp)\n"
        "    lea 16(%rbp), %rdi\n"
        "    call check_instruction\n"
        "    mov $0xe7, %eax\n"
        "    xor %edx, %edx\n"
        "    xrstor (%rsp)\n"
        "1:  lea -80(%rbp), %rsp\n"
        "    .irp name, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax\n"
        "    pop %\\name\n"
        "    .endr\n"
        "    popf\n"
        "    pop %rbp\n"
        "    .cfi_def_cfa %rsp, 8\n"
        "    ret\n"
        "    .cfi_endproc\n"
        ".popsection");
#endif
