/*
 * Checks every load and store of a kernel, byte for byte. Built with -fsanitize=kernel-address and a call
 * threshold of 0, gcc and clang call the __asan_ functions below in place of consulting a shadow map.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <execinfo.h>
#include <stdint.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

/* checks.py has the same numbers and the same records. */
enum { READ = 1, WRITE = 2, MOST_FRAMES = 16, MOST_STRAYS = 16, NEAR = 16 << 20 };

struct sf_area {
    uintptr_t start, size;
    /* READ and WRITE bits for all bytes, or else for each one. */
    uintptr_t everywhere;
    const uint8_t *mask;
};

struct sf_rules {
    /* The kernel's own code and statics. Both are 0 if it uses libraries, whose memory is not known. */
    uintptr_t image_start, image_end;
    void (*invoke)(void *);
    uintptr_t count;
    /* The arguments of `invoke` follow the last one. */
    struct sf_area areas[];
};

struct sf_stray {
    /* The nearest area, or -1 with the address for an offset. */
    int64_t area, offset, size, is_write, depth;
    void *frames[MOST_FRAMES];
};

struct sf_stray sf_strays[MOST_STRAYS];
int64_t sf_stray_count;
static const struct sf_rules no_rules, *rules = &no_rules;
static uintptr_t stack_top;

void sf_leave(void);

static void record(int64_t area, int64_t offset, uintptr_t size, int access)
{
    for (int i = 0; i < sf_stray_count && i < MOST_STRAYS; i++)
        if (sf_strays[i].area == area && sf_strays[i].is_write == (access == WRITE))
            return;
    int slot = __atomic_fetch_add(&sf_stray_count, 1, __ATOMIC_RELAXED);
    if (slot < MOST_STRAYS) {
        sf_strays[slot] = (struct sf_stray){area, offset, size, access == WRITE};
        sf_strays[slot].depth = backtrace(sf_strays[slot].frames, MOST_FRAMES);
    }
}

/* Whether there is no memory at `address`. Pages that were found are remembered, since asking is slow. */
static int is_unmapped(uintptr_t address)
{
    static uintptr_t found[1024];
    uintptr_t page = address >> 12;
    if (page && found[page % 1024] == page)
        return 0;
    char byte;
    int kept = errno;
    struct iovec to = {&byte, 1}, from = {(void *)address, 1};
    int is_missing = process_vm_readv(getpid(), &to, 1, &from, 1, 0) < 0 && errno == EFAULT;
    errno = kept;
    found[page % 1024] = is_missing ? 0 : page;
    return is_missing;
}

static __attribute__((noinline)) void check_closely(uintptr_t address, uintptr_t size, int access)
{
    if (!size || ((uintptr_t)__builtin_frame_address(0) <= address && address < stack_top) ||
        (rules->image_start <= address && address < rules->image_end))
        return;
    int64_t nearest = -1;
    uintptr_t least = NEAR;
    for (uintptr_t i = 0; i < rules->count; i++) {
        const struct sf_area *area = &rules->areas[i];
        uintptr_t offset = address - area->start;
        if (area->mask && offset < area->size && size <= area->size - offset) {
            uintptr_t byte = 0;
            while (byte < size && area->mask[offset + byte] & access)
                byte++;
            if (byte == size)
                return;
        }
        uintptr_t distance = address < area->start ? -offset : offset < area->size ? 0 : offset - area->size + 1;
        if (distance < least)
            nearest = i, least = distance;
    }
    if (nearest >= 0)
        record(nearest, address - rules->areas[nearest].start, size, access);
    else if (rules->count && (rules->image_end || is_unmapped(address))) {
        /* It could land on anything, the checker included. */
        record(-1, address, size, access);
        sf_leave();
    }
}

static inline void check(const void *pointer, uintptr_t size, int access)
{
    for (const struct sf_area *area = rules->areas, *end = area + rules->count; area < end; area++) {
        uintptr_t offset = (uintptr_t)pointer - area->start;
        if (offset < area->size && size <= area->size - offset && area->everywhere & access)
            return;
    }
    check_closely((uintptr_t)pointer, size, access);
}

void sf_checked_call(struct sf_rules *given)
{
    stack_top = (uintptr_t)__builtin_frame_address(0);
    sf_stray_count = 0;
    rules = given;
    given->invoke(given->areas + given->count);
}

/* A library's constructors and destructors run between calls, when the latest rules are gone. */
void sf_forget_rules(void) { rules = &no_rules; }

#define HOOKS(size)                                                                                                  \
    void __asan_load##size##_noabort(const void *address) { check(address, size, READ); }                            \
    void __asan_store##size##_noabort(const void *address) { check(address, size, WRITE); }
HOOKS(1) HOOKS(2) HOOKS(4) HOOKS(8) HOOKS(16)
void __asan_loadN_noabort(const void *address, uintptr_t size) { check(address, size, READ); }
void __asan_storeN_noabort(const void *address, uintptr_t size) { check(address, size, WRITE); }
void __asan_handle_no_return(void) {}
void __asan_before_dynamic_init(const char *module) {}
void __asan_after_dynamic_init(void) {}

/* These stay library calls, so kernels are linked with --wrap for each. */
void *__wrap_memmove(void *to, const void *from, size_t size)
{
    check(from, size, READ);
    check(to, size, WRITE);
    return memmove(to, from, size);
}

void *__wrap_memcpy(void *to, const void *from, size_t size) { return __wrap_memmove(to, from, size); }

void *__wrap_memset(void *to, int byte, size_t size)
{
    check(to, size, WRITE);
    return memset(to, byte, size);
}

int __wrap_memcmp(const void *left, const void *right, size_t size)
{
    check(left, size, READ);
    check(right, size, READ);
    return memcmp(left, right, size);
}
