/*
 * Loads and stores of RISC-V, by their encodings in its unprivileged specification. This library is built without the
 * vector extension, so the kernel's vectors are still in their registers, and the few vector instructions here are
 * spelled as numbers.
 */
#ifdef __riscv

#define CSR(number) ({ uintptr_t value; __asm__ volatile("csrr %0, " #number : "=r"(value)); value; })
#define VL CSR(0xc20)
#define VTYPE CSR(0xc21)
#define VLENB CSR(0xc22)
enum { LOAD = 0x03, LOAD_FP = 0x07, STORE = 0x23, STORE_FP = 0x27, HAS_V = 1 << ('V' - 'A') };

/* vl8re8.v or vs8r.v, of the eight registers from v`first` on. */
#define MOVE_EIGHT(opcode, first, at) \
    __asm__ volatile(".insn r %1, 0, 0x71, x" #first ", %0, x8" ::"r"(at), "i"(opcode) : "memory")
#define MOVE_ALL(opcode, at, eight)                                                                                  \
    do {                                                                                                             \
        MOVE_EIGHT(opcode, 0, at);                                                                                   \
        MOVE_EIGHT(opcode, 8, at + eight);                                                                           \
        MOVE_EIGHT(opcode, 16, at + 2 * eight);                                                                      \
        MOVE_EIGHT(opcode, 24, at + 3 * eight);                                                                      \
    } while (0)

/* The C library uses vectors only where it is told of them. */
static int library_has_vectors;
static __attribute__((constructor)) void look_for_vectors(void) { library_has_vectors = getauxval(AT_HWCAP) & HAS_V; }

static void check_keeping_vectors(uintptr_t address, uintptr_t size, int access)
{
    if (!library_has_vectors)
        return check_closely(address, size, access);
    uintptr_t eight = 8 * VLENB, length = VL, type = VTYPE;
    uint8_t vectors[4 * eight];
    /* vsetivli zero, 0, e8: a core may want a valid type even for whole registers. */
    __asm__ volatile(".word 0xc0007057");
    MOVE_ALL(STORE_FP, vectors, eight);
    check_closely(address, size, access);
    __asm__ volatile(".word 0xc0007057");
    MOVE_ALL(LOAD_FP, vectors, eight);
    /* vsetvl */
    __asm__ volatile(".insn r 0x57, 7, 0x40, x0, %0, %1" ::"r"(length), "r"(type));
}

static void check_vector(uint32_t code, const uint64_t *x, int access)
{
    enum { UNIT_STRIDE, STRIDED = 2, WHOLE_REGISTERS = 8, MASK_REGISTER = 11, FAULT_ONLY_FIRST = 16 };
    uintptr_t address = x[BITS(code, 19, 15)], fields = (code >> 29) + 1, width = 1 << BITS(code, 13, 12), size = VLENB;
    unsigned mode = BITS(code, 27, 26), rs2 = BITS(code, 24, 20);
    if (mode == UNIT_STRIDE && (rs2 == WHOLE_REGISTERS || rs2 == MASK_REGISTER))
        return check_run(address, rs2 == MASK_REGISTER ? (VL + 7) / 8 : fields * size, access);
    uint8_t mask[size], offsets[8 * size];
    struct lanes lanes;
    set_contiguous(&lanes, address, VL, fields * width, access);
    if (!BITS(code, 25, 25)) {
        /* vs1r.v v0 */
        __asm__ volatile(".insn r 0x27, 0, 1, x0, %0, x8" ::"r"(mask) : "memory");
        lanes.mask = mask, lanes.mask_step = 1;
    }
    if (mode == UNIT_STRIDE) {
        lanes.is_first_only = rs2 == FAULT_ONLY_FIRST;
    } else if (mode == STRIDED) {
        lanes.stride = x[rs2];
    } else {
        switch (rs2 / 8) {
        case 0: MOVE_EIGHT(STORE_FP, 0, offsets); break;
        case 1: MOVE_EIGHT(STORE_FP, 8, offsets); break;
        case 2: MOVE_EIGHT(STORE_FP, 16, offsets); break;
        case 3: MOVE_EIGHT(STORE_FP, 24, offsets); break;
        }
        lanes.offsets = offsets + rs2 % 8 * size, lanes.offset_step = lanes.offset_width = width;
        lanes.width = fields << BITS(VTYPE, 5, 3);
    }
    check_lanes(&lanes);
}

static __attribute__((used)) void check_instruction(uint32_t code, const uint64_t *x)
{
    unsigned opcode = code & 0x7f, width = BITS(code, 14, 12);
    int is_float = opcode == LOAD_FP || opcode == STORE_FP, access = opcode & 0x20 ? WRITE : READ;
    int64_t offset = access == READ ? SIGNED_BITS(code, 31, 20) : SIGNED_BITS(code, 31, 25) * 32 + BITS(code, 11, 7);
    if (is_float && (width == 0 || width > 4))
        check_vector(code, x, access);
    else if (is_float || opcode == LOAD || opcode == STORE)
        check_run(x[BITS(code, 19, 15)] + offset, 1 << (is_float ? width : width & 3), access);
}

#define EACH_TEMPORARY(integer, real)                                                                                \
    "    .irp n, 1,7,10,11,12,13,14,15,16,17,28,29,30,31\n    " integer " x\\n, 8 * \\n(sp)\n    .endr\n"            \
    "    .irp n, 0,1,2,3,4,5,6,7,10,11,12,13,14,15,16,17,28,29,30,31\n    " real " f\\n, 256 + 8 * \\n(sp)\n    .endr\n"

/*
 * Its caller has pushed t0 and t1, links in t0, and pops them in the three instructions before the one to check. It
 * changes no other register. To the unwinder, that push is part of this frame.
 */
__asm__(".pushsection .text\n"
        ".globl sf_check_instruction\n"
        ".type sf_check_instruction, @function\n"
        "sf_check_instruction:\n"
        "    .cfi_startproc\n"
        "    .cfi_return_column 5\n"
        "    addi sp, sp, -528\n"
        EACH_TEMPORARY("sd", "fsd")
        "    .irp n, 0,3,4,8,9,18,19,20,21,22,23,24,25,26,27\n"
        "    sd x\\n, 8 * \\n(sp)\n"
        "    .endr\n"
        "    sd s0, 512(sp)\n"
        "    sd t0, 520(sp)\n"
        "    .cfi_def_cfa sp, 544\n"
        "    .cfi_offset 1, -536\n"
        "    .cfi_offset 8, -32\n"
        "    .cfi_offset 5, -24\n"
        "    addi s0, sp, 528\n"
        "    addi a0, sp, 544\n"
        "    ld a1, 528(sp)\n"
        "    ld a2, 536(sp)\n"
        "    sd a0, 8 * 2(sp)\n"
        "    sd a1, 8 * 5(sp)\n"
        "    sd a2, 8 * 6(sp)\n"
        "    lhu a0, 12(t0)\n"
        "    lhu a1, 14(t0)\n"
        "    slliw a1, a1, 16\n"
        "    or a0, a0, a1\n"
        "    mv a1, sp\n"
        "    call check_instruction\n"
        EACH_TEMPORARY("ld", "fld")
        "    ld s0, 512(sp)\n"
        "    ld t0, 520(sp)\n"
        "    addi sp, sp, 528\n"
        "    jr t0\n"
        "    .cfi_endproc\n"
        ".popsection");
#endif
