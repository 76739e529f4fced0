/* What aarch64.c and riscv64.c share. Each decodes the instruction that call_checks.py has put a call before. */
#ifndef __x86_64__

#define BITS(code, high, low) ((code) >> (low) & ((2u << ((high) - (low))) - 1))
#define SIGNED_BITS(code, high, low) ((int64_t)((int32_t)((code) << (31 - (high))) >> (31 - (high) + (low))))

/* `count` accesses of `width` bytes, which lie `stride` bytes apart or else at the offsets in a vector. */
struct lanes {
    uintptr_t address, count, width, stride;
    int access;
    /* If there is a mask, bit `lane * mask_step` enables a lane. */
    const uint8_t *mask;
    uintptr_t mask_step;
    /* An offset is the first `offset_width` of each `offset_step` bytes, shifted left. */
    const uint8_t *offsets;
    uintptr_t offset_step, offset_width, are_signed, shift;
    /* The instruction stops without a fault at any lane but the first, and so may try them. */
    int is_first_only;
};

/* Does `check_closely`, which may call the C library, and leaves the vector registers as they were. */
static void check_keeping_vectors(uintptr_t address, uintptr_t size, int access);

static int is_plainly_allowed(uintptr_t address, uintptr_t size, int access)
{
    struct object object;
    if (area_with(address, size, access) || is_in_shadow(address) || !rules->image)
        return 1;
    if (spill.limit)
        return 0;
    return is_on_call_stack(address) ? first_marked(address, address + size) == address + size
           : is_in_heap(address)     ? is_in_use(block_at(address), address, size)
           : is_in_image(address)    ? !strays_from_static(0, address, size, &object)
                                     : is_between_gaps(address, size, access);
}

static void check_run(uintptr_t address, uintptr_t size, int access)
{
    if (size && !is_plainly_allowed(address, size, access))
        check_keeping_vectors(address, size, access);
}

static int is_enabled(const struct lanes *lanes, uintptr_t lane)
{
    return !lanes->mask || lanes->mask[lane * lanes->mask_step / 8] >> lane * lanes->mask_step % 8 & 1;
}

static uintptr_t offset_of(const struct lanes *lanes, uintptr_t lane)
{
    if (!lanes->offsets)
        return lane * lanes->stride;
    uint64_t offset = 0;
    for (uintptr_t byte = lanes->offset_width; byte--;)
        offset = offset << 8 | lanes->offsets[lane * lanes->offset_step + byte];
    return (lanes->are_signed ? (uint64_t)(int32_t)offset : offset) << lanes->shift;
}

/* Enabled lanes that lie side by side count as one access. */
static void check_lanes(const struct lanes *lanes)
{
    int is_contiguous = !lanes->offsets && lanes->stride == lanes->width;
    if (is_contiguous && area_with(lanes->address, lanes->count * lanes->width, lanes->access))
        return;
    for (uintptr_t lane = 0, run; lane < lanes->count; lane += run) {
        run = 1;
        if (!is_enabled(lanes, lane))
            continue;
        while (is_contiguous && !lanes->is_first_only && lane + run < lanes->count && is_enabled(lanes, lane + run))
            run++;
        check_run(lanes->address + offset_of(lanes, lane), run * lanes->width, lanes->access);
        if (lanes->is_first_only)
            return;
    }
}

/* A compiler would clear a struct by calling memset, which may use vector registers. */
static void set_contiguous(volatile struct lanes *lanes, uintptr_t address, uintptr_t count, uintptr_t width, int access)
{
    lanes->address = address, lanes->count = count, lanes->width = lanes->stride = width, lanes->access = access;
    lanes->mask = lanes->offsets = 0, lanes->are_signed = lanes->shift = lanes->is_first_only = 0;
}
#endif
