/*
 * Build and run: cc -O0 repro.c -o repro && ./repro
 * The kernel has the planted fault 'stride'.
 * 
 * copy src as (2,1,1):(2,4,4) to dst as (2,1,1):(1,2,2)
 * src: input, 3 x i32 (12 bytes), 0 bytes after a page boundary
 * dst: output, 2 x i32 (8 bytes), 0 bytes after a page boundary
 * knobs: vector=0, unroll=1, peel=False, tail=scalar, staged=False, opt=O0
 */

#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGES = 1 << 16, GUARD = 1 << 20 };
static unsigned char *zone[64];
static long zone_size[64];
static int failed;

static unsigned char poison(int slot, long at) { return (unsigned char)(1 + (at * 37 + slot * 101) % 251); }

static void on_fault(int number)
{
    puts("FAILED: an access hit a guard page, or no memory at all");
    fflush(stdout);
    _exit(1);
}

/* Puts a buffer among poison, `offset` bytes after a guard page; or, for -1, just before one. */
static unsigned char *place(int slot, const unsigned char *content, long size, long offset, long align)
{
    long room = zone_size[slot] = (size / PAGES + 2) * PAGES;
    zone[slot] = (unsigned char *)mmap(0, room + 2 * GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + GUARD;
    mprotect(zone[slot], room, PROT_READ | PROT_WRITE);
    signal(SIGSEGV, on_fault);
    for (long at = 0; at < room; at++)
        zone[slot][at] = poison(slot, at);
    return (unsigned char *)memcpy(zone[slot] + (offset < 0 ? (room - size) & -align : offset), content, size);
}

/* Compares a buffer and all the poison around it. With `exact`, only the bits that it has are compared. */
static void compare(int slot, const char *name, const unsigned char *buffer, const unsigned char *expected,
                    const unsigned char *exact, long size)
{
    long wrong = 0;
    for (long at = 0; at < zone_size[slot]; at++) {
        long offset = zone[slot] + at - buffer;
        int inside = offset >= 0 && offset < size;
        unsigned char want = inside ? expected[offset] : poison(slot, at);
        if ((zone[slot][at] ^ want) & (inside && exact ? exact[offset] : 0xff) && wrong++ < 8)
            printf("%s: byte %ld%s is 0x%02x, expected 0x%02x\n", name, offset, inside ? "" : " (outside the buffer)",
                   zone[slot][at], want);
    }
    if (wrong)
        printf("%s: %ld wrong bytes\n", name, wrong);
    failed |= wrong > 0;
}

void sf_broken_promise(const char *text, int64_t promised, int64_t actual, const char *file, int line)
{
    if (file)
        printf("%s:%d: ", file, line);
    printf(text, (int)promised, (int)actual);
    printf("\n");
    failed = 1;
}

typedef __INT64_TYPE__ int64_t;
typedef __UINTPTR_TYPE__ uintptr_t;
typedef __UINT8_TYPE__ uint8_t;
typedef __UINT16_TYPE__ uint16_t;
typedef __UINT32_TYPE__ uint32_t;
typedef __UINT64_TYPE__ uint64_t;
void sf_broken_promise(const char *text, int64_t promised, int64_t actual, const char *file, int line);

/* As on an accelerator, an aligned access ignores the low bits of its address. */
static inline void *aligned(const void *address, uintptr_t bytes)
{
    if ((uintptr_t)address % bytes)
        sf_broken_promise("an access promises %d-byte alignment, but its address is %d past that",
                          bytes, (uintptr_t)address % bytes, 0, 0);
    return (void *)((uintptr_t)address & -bytes);
}

static void copy_row(uint8_t *dst, const uint8_t *src, int64_t count)
{
    typedef uint8_t vector __attribute__((vector_size(4), aligned(1), may_alias));
    int64_t bytes = count * 4, done = 0;
    int64_t trips = (bytes - done) / (int64_t)(1 * sizeof(vector));
    if (trips >= 2) {
        if (trips < 2)
            sf_broken_promise("a loop promises at least %d trips, but runs %d", 2, trips, 0, 0);
        for (; trips > 0; trips--, done += 1 * sizeof(vector)) {
            *(vector *)(dst + done + 0 * sizeof(vector)) =
                *(const vector *)(src + done + 0 * sizeof(vector));
        }
    }
    for (; done + 4 <= bytes; done += 4)
        __builtin_memcpy(dst + done, src + done, 4);
    int64_t end = bytes;
    for (; done < end; done++)
        dst[done] = src[done];
}

void copy(const int64_t *arguments)
{
    uint32_t *dst = (uint32_t *)arguments[0];
    const uint32_t *src = (const uint32_t *)arguments[1];
    const int64_t *size = arguments + 7, *dst_stride = size + 3, *src_stride = dst_stride + 3;
    for (int64_t i2 = 0; i2 < size[2]; i2++) {
        for (int64_t i1 = 0; i1 < size[1]; i1++) {
            int64_t dst_row = i1 * dst_stride[1] + i2 * dst_stride[2];
            int64_t src_row = i1 * src_stride[1] + i2 * src_stride[2];
            int64_t first = 0;
            if (src_stride[0] >= 1 && dst_stride[0] == 1) {
                int64_t to = arguments[4] + dst_row, from = arguments[5] + src_row;
                copy_row((uint8_t *)(dst + to), (const uint8_t *)(src + from), size[0]);
                first = size[0];
            }
            for (int64_t i = first; i < size[0]; i++) {
                int64_t to = dst_row + i * dst_stride[0], from = src_row + i * src_stride[0];
                to += arguments[4];
                from += arguments[5];
                uint32_t value = src[from];
                dst[to] = value;
            }
        }
    }
}


static const unsigned char src_before[] = {
    0xff, 0xff, 0x00, 0x00, 0xe6, 0xb8, 0x8a, 0x5b, 0x00, 0x00, 0x00, 0x00,
};

static const unsigned char dst_before[] = {
    0xdb, 0x2d, 0xb3, 0x7f, 0x4e, 0x86, 0x33, 0xab,
};

static const unsigned char dst_after[] = {
    0xff, 0xff, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00,
};

int main(void)
{
    unsigned char *src_at = place(0, src_before, 12, 0, 4);
    unsigned char *dst_at = place(1, dst_before, 8, 0, 4);
    int64_t arguments[] = {(int64_t)dst_at, (int64_t)src_at, (int64_t)src_at, (int64_t)"", 0, 0, 0, 2, 1, 1, 1, 2, 2, 2, 4, 4};
    copy(arguments);
    compare(0, "src", src_at, src_before, 0, 12);
    compare(1, "dst", dst_at, dst_after, 0, 8);
    puts(failed ? "FAILED" : "passed");
    return failed;
}
