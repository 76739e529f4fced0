#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { GUARD = 16 << 20 };

/* The elements from `start` up to `stop` may hold any bit pattern from `low` to `high`. A list ends with {0}. */
struct span {
    long start, stop;
    uint64_t low, high;
};

/* `length` stored bytes from `stored` on lie at `at` for the kernel. A list ends with {0}. */
struct piece {
    long stored, at, length;
};

/* `length` bytes at byte `start` of `size` bytes of poison, between guard pages. */
struct buffer {
    const char *name;
    long bits, size, start, length;
    unsigned char *before, *after;
    const struct span *also_right, *right_after_refusal;
    /* Of a sparse buffer, which has no memory between them. */
    const struct piece *pieces;
    /* What is stored, and the same pages as the kernel sees them. */
    unsigned char *memory, *seen;
    int slot;
};

/* Some bytes, followed by `count` that repeat what began `back` bytes earlier. A list ends with {0}. */
struct step {
    const char *hex;
    long back, count;
};

static int failed, may_refuse, refused;
static sigjmp_buf refusal;

static void unfold(void *data, const struct step *step)
{
    for (unsigned char *at = data; step->hex; step++) {
        for (const char *hex = step->hex; *hex; hex += 2)
            *at++ = strtol((char[]){hex[0], hex[1], 0}, 0, 16);
        for (long i = 0; i < step->count; i++, at++)
            *at = at[-step->back];
    }
}

/* For elements of `width` bytes that each count from the one before. */
static void accumulate(unsigned char *at, long size, int width)
{
    for (uint64_t sum = 0, step = 0; size > 0; size -= width, at += width)
        memcpy(&step, at, width), sum += step, memcpy(at, &sum, width);
}

static void load(void *data, long size, const char *name)
{
    char path[8192];
    snprintf(path, sizeof path, "%s/%s", getenv("REPRO_FOLDER") ?: ".", name);
    FILE *file = fopen(path, "rb");
    if (!file || fread(data, size, 1, file) != 1)
        printf("cannot read %s\n", path), exit(3);
    fclose(file);
}

/* For spans whose starts each count from the one before, and whose stops from their starts. */
static void add_up(struct span *span)
{
    for (long start = 0; span->stop; span++)
        span->stop += span->start = start += span->start;
}

static void on_signal(int number)
{
    if (may_refuse && (number == SIGABRT || number == SIGILL || number == SIGTRAP)) {
        puts("the case was refused, as it may be");
        refused = 1;
        siglongjmp(refusal, 1);
    }
    printf("FAILED: %s\n", number == SIGSEGV   ? "an access hit a guard page, or no memory at all"
                           : number == SIGALRM ? "the kernel did not return"
                                               : strsignal(number));
    fflush(stdout);
    _exit(1);
}

static void watch_signals(int seconds)
{
    static const int numbers[] = {SIGSEGV, SIGBUS, SIGFPE, SIGABRT, SIGILL, SIGTRAP, SIGALRM};
    for (unsigned i = 0; i < sizeof numbers / sizeof *numbers; i++)
        signal(numbers[i], on_signal);
    alarm(seconds);
}

static unsigned char poison(const struct buffer *buffer, long at) { return 1 + (at * 37 + buffer->slot * 101) % 251; }

/* Address space with no memory, and so much of it round the pieces that an offset which wraps stays inside. */
static unsigned char *reserve(const struct piece *piece, int protection)
{
    while (piece[1].length)
        piece++;
    long guard = 1L << 36, size = piece->at + piece->length + 2 * guard;
    unsigned char *low = mmap(0, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (low == MAP_FAILED)
        puts("there is too little address space; lift `ulimit -v`"), exit(3);
    return low + guard;
}

/* Maps the pages of a sparse buffer a second time, as the kernel sees them. */
static unsigned char *spread(const struct buffer *buffer)
{
    unsigned char *seen = reserve(buffer->pieces, PROT_NONE);
    int file = fileno(tmpfile()), flags = MAP_SHARED | MAP_FIXED;
    ftruncate(file, buffer->size);
    mmap(buffer->memory, buffer->size, PROT_READ | PROT_WRITE, flags, file, 0);
    for (const struct piece *piece = buffer->pieces; piece->length; piece++)
        mmap(seen + piece->at, piece->length, PROT_READ | PROT_WRITE, flags, file, piece->stored);
    return seen;
}

/* A copy of something that has a byte for each stored one of a sparse buffer, with zeros in the holes. */
static const unsigned char *with_holes(const struct buffer *buffer, const unsigned char *stored)
{
    unsigned char *copy = reserve(buffer->pieces, PROT_READ | PROT_WRITE);
    for (const struct piece *piece = buffer->pieces; piece->length; piece++)
        memcpy(copy + piece->at, stored + piece->stored, piece[1].length ? piece->length : buffer->length - piece->stored);
    return copy;
}

/* Makes the eight bytes from `at` on hold an address, which must then stay there. */
static void point(struct buffer *buffer, long at, const void *address)
{
    memcpy(buffer->memory + buffer->start + at, &address, 8), memcpy(buffer->after + at, &address, 8);
}

static unsigned char *place(struct buffer *buffer)
{
    static int placed;
    if (!buffer->memory) {
        buffer->slot = placed++;
        unsigned char *guarded = mmap(0, buffer->size + 2 * GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        mprotect(buffer->memory = guarded + GUARD, buffer->size, PROT_READ | PROT_WRITE);
        buffer->seen = buffer->pieces ? spread(buffer) : buffer->memory;
    }
    for (long at = 0; at < buffer->size; at++)
        buffer->memory[at] = poison(buffer, at);
    memcpy(buffer->memory + buffer->start, buffer->before, buffer->length);
    return buffer->seen + buffer->start;
}

/* For a struct, a string or a tuple that the kernel is given. */
static void *guarded_copy(struct buffer *own, const void *content, long size)
{
    own->size = size + 2 * 4096, own->start = 4096, own->length = size, own->before = (unsigned char *)content;
    return place(own);
}

static uint64_t pattern_at(const unsigned char *content, long bits, long element)
{
    uint64_t pattern = 0;
    memcpy(&pattern, content + element * bits / 8, (bits + 7) / 8);
    return bits == 4 ? pattern >> element % 2 * 4 & 15 : pattern;
}

static void excuse(const struct buffer *buffer, const struct span *span, char *is_right)
{
    for (; span && span->stop; span++)
        for (long element = span->start; element < span->stop; element++) {
            uint64_t got = pattern_at(buffer->memory + buffer->start, buffer->bits, element);
            is_right[element] |= span->low <= got && got <= span->high;
        }
}

static void compare(const struct buffer *buffer)
{
    long count = buffer->length * 8 / buffer->bits, strays = 0, wrong = 0;
    for (long at = 0, offset = -buffer->start; at < buffer->size; at++, offset++)
        if ((offset < 0 || offset >= buffer->length) && buffer->memory[at] != poison(buffer, at) && strays++ < 8)
            printf("%s: byte %ld (outside the buffer) became 0x%02x\n", buffer->name, offset, buffer->memory[at]);
    char *is_right = calloc(count + 1, 1);
    excuse(buffer, buffer->also_right, is_right);
    excuse(buffer, refused ? buffer->right_after_refusal : 0, is_right);
    for (long element = 0; element < count; element++) {
        unsigned long long got = pattern_at(buffer->memory + buffer->start, buffer->bits, element),
                           want = pattern_at(buffer->after, buffer->bits, element);
        if (got == want || is_right[element] || wrong++ >= 8)
            continue;
        long seen = element;
        for (const struct piece *piece = buffer->pieces; piece && piece->length; piece++)
            if (piece->stored <= buffer->start + element * buffer->bits / 8)
                seen = element + (piece->at - piece->stored) * 8 / buffer->bits;
        printf("%s: element %ld is %#llx, expected %#llx\n", buffer->name, seen, got, want);
    }
    free(is_right);
    if (strays || wrong)
        printf("%s: %ld bytes changed outside it, and %ld elements are wrong\n", buffer->name, strays, wrong), failed = 1;
}

/* For a returned value. The expected one is first rounded to the kernel's type, if that is a float. */
#define EQUALS(got, want) ((__typeof__(got))0.5 ? (got) == (__typeof__(got))(want) : (got) == (want))
#define DOUBLE_BITS(got) (union { double value; uint64_t bits; }){got}.bits

void sf_broken_promise(const char *text, int64_t promised, int64_t actual, const char *file, int line)
{
    if (file)
        printf("%s:%d: ", file, line);
    printf(text, (int)promised, (int)actual);
    printf("\n");
    failed = 1;
}
