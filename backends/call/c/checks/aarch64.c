/*
 * Loads and stores of AArch64, by their encodings in the Arm Architecture Reference Manual. This library is built with
 * -mgeneral-regs-only, so the kernel's vectors and predicates are still in their registers.
 */
#ifdef __aarch64__

enum { LONGEST_VECTOR = 256, HAS_SVE = 1 << 22 };
#define SVE ".arch_extension sve\n"
#define EACH_PREDICATE(instruction) ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n" instruction "\n.endr\n"
#define EACH_VECTOR(instruction) \
    EACH_PREDICATE(instruction) ".irp n, 16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n" instruction "\n.endr\n"

static int has_sve;
static __attribute__((constructor)) void look_for_sve(void) { has_sve = (getauxval(AT_HWCAP) & HAS_SVE) != 0; }

static void check_keeping_vectors(uintptr_t address, uintptr_t size, int access)
{
    _Alignas(16) uint8_t vectors[32 * LONGEST_VECTOR], predicates[16 * LONGEST_VECTOR / 8];
#define MOVE(how)                                                                                                    \
    if (has_sve)                                                                                                     \
        __asm__ volatile(SVE EACH_VECTOR(how " z\\n, [%0, #\\n, mul vl]")                                            \
                             EACH_PREDICATE(how " p\\n, [%1, #\\n, mul vl]")::"r"(vectors), "r"(predicates) : "memory"); \
    else                                                                                                             \
        __asm__ volatile(".arch_extension fp\n" EACH_VECTOR(how " q\\n, [%0, #16 * \\n]")::"r"(vectors) : "memory");
    MOVE("str")
    check_closely(address, size, access);
    MOVE("ldr")
}

/* Stores register `number` by a jump into a row of stores. */
#define STORE_ONE(each, name, number, to)                                                                            \
    __asm__ volatile(SVE "adr x16, 1f\n add x16, x16, %0, lsl #3\n br x16\n 1:\n"                                    \
                     each("str " name "\\n, [%1]\n b 2f") "2:" ::"r"((uintptr_t)(number)), "r"(to) : "x16", "memory")

/* The offsets of a gather or a scatter. `x[31]` is the stack pointer where it is a base, and otherwise stands for 0. */
static void decode_offsets(uint32_t code, const uint64_t *x, struct lanes *lanes, uint8_t *vector, int is_store)
{
    unsigned form = BITS(code, 15, 13), kind = BITS(code, 22, 21), scale = BITS(code, 24, 23), rm = BITS(code, 20, 16);
    int is_wide = is_store ? !(kind & 2) : BITS(code, 30, 30);
    int has_base = is_store ? form == 4 || form == 6 || (form == 5 && kind < 2) : form < 4 || kind > 1;
    int has_immediate = !has_base && (is_store ? form == 5 : kind == 1);
    if (is_store && has_immediate)
        is_wide = kind == 2;
    int are_extended = has_base && (is_store ? form != 5 : form < 4);
    STORE_ONE(EACH_VECTOR, "z", has_base ? rm : BITS(code, 9, 5), vector);
    lanes->address = has_base ? lanes->address : has_immediate ? rm << scale : rm == 31 ? 0 : x[rm];
    lanes->offsets = vector, lanes->offset_step = lanes->mask_step = is_wide ? 8 : 4;
    lanes->offset_width = are_extended ? 4 : lanes->offset_step;
    lanes->are_signed = are_extended && (is_store ? form == 6 : kind > 1);
    lanes->shift = has_base && kind & 1 ? scale : 0;
    lanes->is_first_only = !is_store && (has_base || has_immediate) && form & 1;
    lanes->width = 1 << scale;
}

/* A load's `dtype` gives the logarithms of an element's size in memory and in the register. */
static void decode_type(unsigned dtype, unsigned *memory, unsigned *element)
{
    int is_signed = dtype >> 2 > (dtype & 3);
    *memory = (dtype >> 2) ^ (is_signed ? 3 : 0), *element = (dtype & 3) ^ (is_signed ? 3 : 0);
}

static void check_sve(uint32_t code, const uint64_t *x)
{
    enum { GATHERS = 0x42, LOADS = 0x52, WIDE_GATHERS = 0x62, STORES = 0x72 };
    _Alignas(16) uint8_t predicate[LONGEST_VECTOR / 8], vector[LONGEST_VECTOR];
    unsigned group = code >> 25, form = BITS(code, 15, 13), memory = BITS(code, 24, 23), element = memory, fields = 1;
    uintptr_t length, base = x[BITS(code, 9, 5)], index = BITS(code, 20, 16) == 31 ? 0 : x[BITS(code, 20, 16)];
    int is_store = group == STORES, access = is_store ? WRITE : READ;
    __asm__(SVE "rdvl %0, #1" : "=r"(length));
    /* LDR and STR of a whole vector or predicate. */
    if ((group == GATHERS || is_store) && BITS(code, 24, 22) == 6 && (form == 0 || form == 2)) {
        length /= form ? 1 : 8;
        return check_run(base + (SIGNED_BITS(code, 21, 16) * 8 + BITS(code, 12, 10)) * length, length, access);
    }
    struct lanes lanes;
    set_contiguous(&lanes, base, 0, 0, access);
    STORE_ONE(EACH_PREDICATE, "p", BITS(code, 12, 10), predicate);
    lanes.mask = predicate;
    if (group == GATHERS && form >= 4 && BITS(code, 22, 22)) {
        /* LD1R: every lane has the same address. */
        decode_type(memory << 2 | (form & 3), &memory, &element);
        lanes.address += BITS(code, 21, 16) << memory, lanes.width = 1 << memory, lanes.mask_step = 1 << element;
        lanes.is_first_only = 1;
    } else if (group == GATHERS || group == WIDE_GATHERS || (is_store && (form == 1 || (form >= 4 && form < 7)))) {
        decode_offsets(code, x, &lanes, vector, is_store);
    } else {
        int has_immediate = is_store ? form == 7 : form == 1 || form == 5 || form == 7;
        /* The non-faulting loads, and the quadword forms of SVE2.1. */
        if (is_store ? form == 0 : form == 4 || (has_immediate && BITS(code, 20, 20)))
            return;
        if (is_store ? form == 3 || (form == 7 && BITS(code, 20, 20)) : form >= 6)
            fields += BITS(code, 22, 21);
        else if (is_store)
            element = BITS(code, 22, 21);
        else if (form < 2)
            length = 16 << BITS(code, 21, 21);
        else
            decode_type(BITS(code, 24, 21), &memory, &element);
        lanes.width = lanes.stride = fields << memory, lanes.mask_step = 1 << element;
        lanes.address += has_immediate ? SIGNED_BITS(code, 19, 16) * (length >> element) * lanes.width : index << memory;
        lanes.is_first_only = !is_store && form == 3;
    }
    lanes.count = length / lanes.mask_step;
    check_lanes(&lanes);
}

/* LD1 to LD4 and ST1 to ST4 of NEON: the bytes of whole registers, of one lane of each, or of what is replicated. */
static uintptr_t structures_size(uint32_t code)
{
    if (!BITS(code, 24, 24))
        return "\4\0\4\0\3\0\3\1\2\0\2\0\0\0\0"[BITS(code, 15, 12)] * (8 << BITS(code, 30, 30));
    unsigned scale = BITS(code, 15, 14), size = BITS(code, 11, 10);
    return ((BITS(code, 13, 13) << 1 | BITS(code, 21, 21)) + 1) << (scale == 3 ? size : scale + (scale == 2 && size));
}

static void check_single(uint32_t code, const uint64_t *x)
{
    unsigned is_vector = BITS(code, 26, 26), scale = is_vector && BITS(code, 23, 23) ? 4 : code >> 30;
    uint64_t offset = 0, index = BITS(code, 20, 16) == 31 ? 0 : x[BITS(code, 20, 16)];
    if (BITS(code, 24, 24))
        offset = BITS(code, 21, 10) << scale;
    else if (!BITS(code, 21, 21))
        offset = BITS(code, 11, 10) == 1 ? 0 : SIGNED_BITS(code, 20, 12);
    else if (BITS(code, 11, 10) == 2)
        offset = (BITS(code, 13, 13) ? index : BITS(code, 15, 15) ? (uint64_t)(int32_t)index : (uint32_t)index)
                 << (BITS(code, 12, 12) ? scale : 0);
    check_run(x[BITS(code, 9, 5)] + offset, 1 << scale, BITS(code, 23, 22) & (is_vector ? 1 : 3) ? READ : WRITE);
}

static __attribute__((used)) void check_instruction(uint32_t code, const uint64_t *x)
{
    int access = BITS(code, 22, 22) ? READ : WRITE;
    if ((code & 0x9e000000) == 0x84000000)
        check_sve(code, x);
    else if ((code & 0xbe000000) == 0x0c000000)
        check_run(x[BITS(code, 9, 5)], structures_size(code), access);
    else if ((code & 0x3a000000) == 0x38000000)
        check_single(code, x);
    else if ((code & 0x3a000000) == 0x28000000) {
        /* A pair. */
        unsigned scale = 2 + (BITS(code, 26, 26) ? code >> 30 : code >> 31);
        int64_t offset = BITS(code, 24, 23) == 1 ? 0 : SIGNED_BITS(code, 21, 15) * (1 << scale);
        check_run(x[BITS(code, 9, 5)] + offset, 2 << scale, access);
    }
}

/*
 * Its caller has pushed x16 and x30, and pops them just before the instruction. It changes no other register and no
 * flag. To the unwinder, that push is part of this frame.
 */
__asm__(".pushsection .text\n"
        ".balign 4\n"
        ".globl sf_check_instruction\n"
        ".type sf_check_instruction, %function\n"
        "sf_check_instruction:\n"
        "    .cfi_startproc\n"
        "    .cfi_return_column 16\n"
        "    sub sp, sp, #288\n"
        "    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,17,18,19,20,21,22,23,24,25,26,27,28,29\n"
        "    str x\\n, [sp, #8 * \\n]\n"
        "    .endr\n"
        "    stp x29, x30, [sp, #272]\n"
        "    .cfi_def_cfa sp, 304\n"
        "    .cfi_offset 29, -32\n"
        "    .cfi_offset 16, -24\n"
        "    .cfi_offset 30, -8\n"
        "    add x29, sp, #272\n"
        "    ldp x0, x1, [sp, #288]\n"
        "    add x2, sp, #304\n"
        "    mrs x3, nzcv\n"
        "    str x0, [sp, #8 * 16]\n"
        "    stp x1, x2, [sp, #8 * 30]\n"
        "    str x3, [sp, #256]\n"
        "    ldr w0, [x30, #4]\n"
        "    mov x1, sp\n"
        "    bl check_instruction\n"
        "    ldr x3, [sp, #256]\n"
        "    msr nzcv, x3\n"
        "    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,17,18\n"
        "    ldr x\\n, [sp, #8 * \\n]\n"
        "    .endr\n"
        "    ldp x29, x30, [sp, #272]\n"
        "    add sp, sp, #288\n"
        "    ret\n"
        "    .cfi_endproc\n"
        ".popsection");
#endif
