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
