/* Whether one access is allowed. */

/* An access within this of a buffer is charged to it. The buffer's guard pages reach at least as far. */
static uintptr_t near = 16 << 20;
static uint64_t calls;

/* A path that has written into a red zone, and the stretch in which its writes can harm nothing else. */
static struct {
    uint64_t path;
    uintptr_t start, limit;
} spill;

/* A write into a red zone is let through, so that the rest of the call is checked too. Any other ends the call. */
static void stray_from(const struct object *object, uintptr_t address, uintptr_t size, int access)
{
    record_own_memory(object, address, size, access);
    if (access == READ)
        return;
    if (address < object->start || address > object->limit || size > object->limit - address)
        cut_short();
    spill.path = call_path(), spill.start = object->start, spill.limit = object->limit;
}

/* It could land on anything, the checker included. */
static void stray_far(uintptr_t address, uintptr_t size, int access)
{
    record_access(FAR_AWAY, 0, address, size, access);
    cut_short();
}

/* In a buffer that has gaps: how many bytes from `address` on allow the access, up to `most`. */
static inline uintptr_t bytes_before_gap(uintptr_t address, uintptr_t most, int access)
{
    typedef uint64_t word __attribute__((aligned(1), may_alias));
    const uint64_t in_each_byte = 0x0101010101010101 * access;
    for (const struct sf_area *area = rules->areas, *end = area + rules->count; area < end; area++) {
        uintptr_t offset = address - area->start, count = 0;
        if (area->mask && offset < area->size) {
            const uint8_t *mask = area->mask + offset;
            most = most < area->size - offset ? most : area->size - offset;
            while (count + 8 <= most && (*(const word *)(mask + count) & in_each_byte) == in_each_byte)
                count += 8;
            while (count < most && mask[count] & access)
                count++;
            return count;
        }
    }
    return 0;
}

static inline int is_between_gaps(uintptr_t address, uintptr_t size, int access)
{
    return bytes_before_gap(address, size, access) == size;
}

/* Whether the access is near a buffer, and so has been dealt with. */
static int check_buffers(uintptr_t address, uintptr_t size, int access)
{
    if (is_between_gaps(address, size, access))
        return 1;
    int64_t nearest = -1;
    uintptr_t least = near;
    for (uintptr_t i = 0; i < rules->count; i++) {
        const struct sf_area *area = &rules->areas[i];
        if (distance(address, area->start, area->size) < least)
            nearest = i, least = distance(address, area->start, area->size);
    }
    if (nearest >= 0)
        record_access(NEAR_BUFFER, nearest, address - rules->areas[nearest].start, size, access);
    return nearest >= 0;
}

static __attribute__((noinline)) void check_closely(uintptr_t address, uintptr_t size, int access)
{
    if (!size || !rules->image)
        return;
    struct object object;
    uintptr_t thread_block;
    int strays;
    if (is_on_call_stack(address))
        strays = strays_on_stack(address, size, &object);
    else if (is_in_heap(address))
        strays = strays_on_heap(address, size, &object);
    else if (is_in_image(address))
        strays = strays_from_static(0, address, size, &object);
    else if (check_buffers(address, size, access))
        return;
    else if ((thread_block = thread_block_of(address, calls)))
        strays = strays_from_static(thread_block, address, size, &object);
    else if (rules->is_self_contained || is_in_shadow(address) || is_unmapped(address))
        strays = 1, object.start = 0;
    else
        strays = strays_on_stack(address, size, &object);
    if (strays && object.start)
        stray_from(&object, address, size, access);
    else if (strays)
        stray_far(address, size, access);
    /* A loop that has gone on beyond the red zone is about to write over another variable. */
    else if (spill.limit && access == WRITE && (address < spill.start || address >= spill.limit) &&
             call_path() == spill.path)
        cut_short();
}

/* In a buffer whose bytes all allow it. */
static inline const struct sf_area *area_with(uintptr_t address, uintptr_t size, int access)
{
    for (const struct sf_area *area = rules->areas, *end = area + rules->count; area < end; area++) {
        uintptr_t offset = address - area->start;
        if (offset < area->size && size <= area->size - offset && area->everywhere & access)
            return area;
    }
    return 0;
}

static inline void check(const void *pointer, uintptr_t size, int access)
{
    if (!area_with((uintptr_t)pointer, size, access))
        check_closely((uintptr_t)pointer, size, access);
}

/*
 * A call takes longer than the access, and an emulator as long as dozens of instructions. So call_checks.py has each
 * access first try a range of addresses at which one like it was allowed in this call, and come here if it is outside.
 */
enum { RANGES_OF_A_KIND = 8, KINDS = 10 };
struct allowed_range {
    volatile uintptr_t start, count;
} sf_allowed[KINDS * RANGES_OF_A_KIND];

void __asan_outside_range(uintptr_t address, struct allowed_range *range, uintptr_t size, int access)
{
    enum { LOOK_AHEAD = 4096 };
    const struct sf_area *area = area_with(address, size, access);
    /* Between gaps, a look ahead pays only for a loop that walks along a row. */
    int is_next = address - range->start - range->count < size;
    uintptr_t length = area ? area->size : bytes_before_gap(address, is_next ? LOOK_AHEAD : size, access);
    if (length < size)
        check_closely(address, size, access);
    else if (is_calling_thread)
        range->count = 0, range->start = area ? area->start : address, range->count = length - size + 1;
}

static void forget_ranges(void)
{
    for (int i = 0; i < KINDS * RANGES_OF_A_KIND; i++)
        sf_allowed[i].count = 0;
}

/* The kernel's frames lie below `frame`. */
static void begin_checks(const struct sf_rules *given, void *frame)
{
    if (has_jumped)
        clear_shadow();
    sort_statics(given->image);
    forget_ranges();
    has_jumped = sf_stray_count = sf_was_cut_short = spill.limit = 0, known_live = 0;
    rules = given, stack_top = (uintptr_t)frame, is_calling_thread = 1, calls++;
}

/* A library's constructors and destructors run between calls, when the latest rules are gone. */
void sf_forget_rules(void) { rules = &no_rules; }

#define HOOKS(size)                                                                                                  \
    void __asan_load##size##_noabort(const void *address) { check(address, size, READ); }                            \
    void __asan_store##size##_noabort(const void *address) { check(address, size, WRITE); }
HOOKS(1) HOOKS(2) HOOKS(4) HOOKS(8) HOOKS(16)
void __asan_loadN_noabort(const void *address, uintptr_t size) { check(address, size, READ); }
void __asan_storeN_noabort(const void *address, uintptr_t size) { check(address, size, WRITE); }

/* Where to keep the frames of the latest throw, if anywhere. */
static void **thrown_from;

/* Comes before a throw, a longjmp and the like. */
void __asan_handle_no_return(void)
{
    has_jumped = 1, known_live = 0;
    if (rules->image && thrown_from)
        thrown_from[quick_frames(thrown_from)] = 0;
}

void __asan_before_dynamic_init(const char *module) {}
void __asan_after_dynamic_init(void) {}
/* Allocators that see a sanitizer in the build call these. */
void __asan_poison_memory_region(const void *start, size_t size) {}
void __asan_unpoison_memory_region(const void *start, size_t size) {}
