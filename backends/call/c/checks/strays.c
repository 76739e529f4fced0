/*
 * Checks every load and store of a kernel, byte for byte. Built with -fsanitize=kernel-address and a call
 * threshold of 0, gcc and clang call a function of this library at each one.
 *
 * The library is the C files of its folder, joined in the order that library.py gives. This is the first: the rules
 * of a call, and the records of the accesses that break them.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <link.h>
#include <linux/futex.h>
#include <malloc.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#include <unwind.h>
#include <wchar.h>

/* library.py has the same numbers and the same records. */
enum { READ = 1, WRITE = 2, MOST_FRAMES = 32, MOST_STRAYS = 512 };
enum { NEAR_BUFFER, FAR_AWAY, OWN_MEMORY, BAD_FREE, OVERLAP };

struct sf_area {
    uintptr_t start, size;
    /* READ and WRITE bits for all bytes, or else for each one. */
    uintptr_t everywhere;
    const uint8_t *mask;
};

/* pad_statics.py puts these two into each kernel's library. */
struct sf_static {
    /* A thread-local starts at an offset in its thread's block. */
    uintptr_t is_thread_local, start, size;
    const char *name;
};

struct sf_image {
    uintptr_t start, end;
    struct sf_static *statics, *statics_end;
    uintptr_t is_sorted;
};

struct sf_rules {
    struct sf_image *image;
    /* It calls no library that could hand it memory, so all memory that is not known here is off limits. */
    uintptr_t is_self_contained;
    void (*invoke)(void *);
    uintptr_t count;
    /* The arguments of `invoke` follow the last one. */
    struct sf_area areas[];
};

struct sf_stray {
    /* For NEAR_BUFFER, the area and the offset in it. For FAR_AWAY, the offset is the address. */
    int64_t sort, area, offset, size, is_write;
    /* Where a heap block was allocated. */
    const void *origin;
    void *frames[MOST_FRAMES];
    char text[256];
};

/* A variable or a heap block of the kernel's own. */
struct object {
    uintptr_t start, size;
    /* The end of the red zone after it. */
    uintptr_t limit;
    const char *noun, *name;
    int name_length, is_freed;
    const void *origin;
};

struct sf_stray sf_strays[MOST_STRAYS];
int64_t sf_stray_count;
/* Whether the call was ended before a stray access, and so has left its outputs unfinished. */
int64_t sf_was_cut_short;
static uint64_t stray_keys[MOST_STRAYS];
static const struct sf_rules no_rules, *rules = &no_rules;
static uintptr_t stack_top;
static __thread __attribute__((tls_model("initial-exec"))) int is_calling_thread;

/* Ends the call, if this is the thread that made it. */
void sf_leave(void);
static void announce(const struct sf_stray *stray);
/* Whether the call that is running is the one that has these rules. */
static int is_checking(void);

static int is_in_image(uintptr_t address) { return rules->image->start <= address && address < rules->image->end; }
static const char *plural(uintptr_t count) { return count == 1 ? "" : "s"; }

static void cut_short(void)
{
    sf_was_cut_short |= is_calling_thread;
    sf_leave();
}

/* Whether there is no memory at `address`. Pages that were found are remembered, since asking is slow. */
static int is_unmapped(uintptr_t address)
{
    static uintptr_t found[1024];
    uintptr_t page = address >> 12;
    if (page && found[page % 1024] == page)
        return 0;
    int kept = errno;
    /* This reads the word and returns at once, also under qemu, which has no process_vm_readv. */
    int is_missing =
        syscall(SYS_futex, address & -4, FUTEX_WAIT_PRIVATE, 0x5f5f5f5f, &(struct timespec){0}) && errno == EFAULT;
    errno = kept;
    found[page % 1024] = is_missing ? 0 : page;
    return is_missing;
}

/* A frame pointer points to the one before and a return address, or on RISC-V just past them. */
#ifdef __riscv
enum { FRAME_RECORD = -2 };
#else
enum { FRAME_RECORD = 0 };
#endif

/* The kernel's return addresses, each of them once. Following frame pointers is far quicker than unwinding. */
static int quick_frames(void **found)
{
    int count = 0;
    void **frame = (void **)__builtin_frame_address(0) + FRAME_RECORD;
    for (int depth = 0; depth < MOST_FRAMES && (uintptr_t)(frame - FRAME_RECORD) != stack_top; depth++) {
        int is_new = is_in_image((uintptr_t)frame[1]);
        if (count && !is_new)
            break;
        for (int i = 0; i < count; i++)
            is_new &= found[i] != frame[1];
        if (is_new)
            found[count++] = frame[1];
        void **next = (void **)frame[0] + FRAME_RECORD;
        if (next <= frame || (uintptr_t)next % 8 || is_unmapped((uintptr_t)(next + 1)) || is_unmapped((uintptr_t)next))
            break;
        frame = next;
    }
    return count;
}

/* Stands for the instruction that is being checked, with the calls that led to it. */
static uint64_t call_path(void)
{
    void *frames[MOST_FRAMES];
    uint64_t hash = 0;
    for (int i = quick_frames(frames); i--;)
        hash = (hash ^ (uintptr_t)frames[i]) * 0x9e3779b97f4a7c15;
    return hash;
}

/* A record to fill in and announce, or none if this path has strayed in the same way before. */
static struct sf_stray *new_stray(int sort, uintptr_t target, int access)
{
    uint64_t key = call_path() + (target << 8 | sort << 2 | access);
    for (int i = 0; i < sf_stray_count && i < MOST_STRAYS; i++)
        if (stray_keys[i] == key)
            return 0;
    int64_t slot = __atomic_fetch_add(&sf_stray_count, 1, __ATOMIC_RELAXED);
    if (slot >= MOST_STRAYS) {
        /* Harmless reads must not leave a write, or what ends the call, without a record. */
        if (sort == NEAR_BUFFER && access == READ)
            return 0;
        slot = MOST_STRAYS - 1;
    }
    stray_keys[slot] = key;
    sf_strays[slot] = (struct sf_stray){.sort = sort, .is_write = access == WRITE};
    backtrace(sf_strays[slot].frames, MOST_FRAMES);
    return &sf_strays[slot];
}

static void record_access(int sort, int64_t area, int64_t offset, uintptr_t size, int access)
{
    struct sf_stray *stray = new_stray(sort, area, access);
    if (stray) {
        stray->area = area, stray->offset = offset, stray->size = size;
        announce(stray);
    }
}

static __attribute__((format(printf, 2, 3))) void record_misuse(int sort, const char *format, ...)
{
    struct sf_stray *stray = rules->image ? new_stray(sort, 0, WRITE) : 0;
    if (stray) {
        va_list values;
        va_start(values, format);
        vsnprintf(stray->text, sizeof stray->text, format, values);
        va_end(values);
        announce(stray);
    }
}

static void record_own_memory(const struct object *object, uintptr_t address, uintptr_t size, int access)
{
    /* A loop that runs on through several variables is told of once. */
    struct sf_stray *stray = new_stray(OWN_MEMORY, 0, access);
    if (!stray)
        return;
    char how[64];
    int is_before = address < object->start;
    uintptr_t by = is_before ? object->start - address : address + size - object->start - object->size;
    if (object->is_freed)
        snprintf(how, sizeof how, "goes to byte %ld of", (long)(address - object->start));
    else
        snprintf(how, sizeof how, is_before ? "starts %lu byte%s before" : "ends %lu byte%s past the end of", by,
                 plural(by));
    snprintf(stray->text, sizeof stray->text, "a %s of %lu byte%s %s %s%.*s (%lu byte%s long)",
             access == WRITE ? "write" : "read", size, plural(size), how, object->noun, object->name_length,
             object->name, object->size, plural(object->size));
    stray->origin = object->origin;
    announce(stray);
}
