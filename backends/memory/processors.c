/* What runtime.c needs to know of each processor. */
#if defined(__x86_64__)
static uintptr_t pc_of(const ucontext_t *context) { return context->uc_mcontext.gregs[REG_RIP]; }
static int is_write(const ucontext_t *context) { return (context->uc_mcontext.gregs[REG_ERR] & 2) != 0; }

/* ud2, which __builtin_trap gives, and the ud1 of clang's -fsanitize-trap. */
static int is_trap(const uint8_t *code)
{
    code += code[0] == 0x67;
    return code[0] == 0x0f && (code[1] == 0x0b || code[1] == 0xb9);
}

static void reset_float_mode(void)
{
    enum { DEFAULT_MXCSR = 0x1f80, STICKY_FLAGS = 0x3f, DEFAULT_X87 = 0x37f };
    uint16_t x87;
    if ((__builtin_ia32_stmxcsr() & ~STICKY_FLAGS) != DEFAULT_MXCSR)
        __builtin_ia32_ldmxcsr(DEFAULT_MXCSR);
    __asm__ volatile("fnstcw %0" : "=m"(x87));
    if (x87 != DEFAULT_X87)
        __asm__ volatile("fninit");
    /* After MMX code that lacks this, every long double is a NaN. */
    __asm__ volatile("emms");
}
#elif defined(__aarch64__)
static uintptr_t pc_of(const ucontext_t *context) { return context->uc_mcontext.pc; }

/* By the encodings in the Arm Architecture Reference Manual. */
static int is_store(uint32_t code)
{
    int is_sve = (code >> 25 & 15) == 2, is_sme = code >> 25 == 0x70, is_dc_zva = code >> 5 == 0xd50b7420 >> 5;
    if (is_sve || is_sme || is_dc_zva)
        return is_sve ? code >> 29 == 7 : is_dc_zva || code >> 21 & 1;
    int is_one_integer = (code >> 26 & 15) == 14;
    return !(code >> 22 & (is_one_integer ? 3 : 1));
}

static int is_write(const ucontext_t *context)
{
    /* The frame is a list of (magic, size) records; the one with magic "ESR\1" holds the fault's syndrome. */
    const uint32_t *record = (const uint32_t *)context->uc_mcontext.__reserved;
    for (; record[0]; record += record[1] / 4)
        if (record[0] == 0x45535201)
            return record[2] >> 6 & 1;
    /* qemu has no such record. */
    return is_readable(pc_of(context)) && is_store(*(uint32_t *)pc_of(context));
}

/* udf. A compiler's own trap raises SIGTRAP here. */
static int is_trap(const uint8_t *code) { return !code[2] && !code[3]; }
static void reset_float_mode(void) { __asm__ volatile("msr fpcr, xzr"); }
#elif defined(__riscv) && __riscv_xlen == 64
static uintptr_t pc_of(const ucontext_t *context) { return context->uc_mcontext.__gregs[REG_PC]; }

/* Linux does not say, so this goes by the opcode: STORE, STORE-FP (which has the vectors), AMO or a compressed store. */
static int is_write(const ucontext_t *context)
{
    unsigned code = is_readable(pc_of(context)) ? *(uint16_t *)pc_of(context) : 0, opcode = code & 0x7f;
    if ((code & 3) == 3)
        return opcode == 0x23 || opcode == 0x27 || opcode == 0x2f;
    return code >> 13 > 4 || (code >> 13 == 4 && code >> 11 & 1);
}

/* unimp, in its short and its long form. */
static int is_trap(const uint8_t *code) { return !(code[0] | code[1]) || !memcmp(code, "\x73\x10\x00\xc0", 4); }
static void reset_float_mode(void) { __asm__ volatile("fsrm zero"); }
#else
#error "stridefuzz runs native code on x86-64, AArch64 and 64-bit RISC-V only"
#endif
