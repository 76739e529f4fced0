/* Runs one call at many placements, for as long as it leaves exactly what a run that was judged right left. */
#include <stdint.h>
#include <string.h>

/* repeat.py writes these as rows of 64-bit words. */
struct buffer {
    uint8_t *arena;
    uint64_t size, length;
    const uint8_t *content, *poison;
};

/* A word of the arguments that holds a buffer's address. */
struct pointer {
    uint64_t word, buffer, offset;
};

struct build {
    void (*entry)(void *);
    uint64_t *arguments;
    const struct pointer *pointers;
    uint64_t pointer_count;
    /* Words that the call sets, such as its result, with what each must be. */
    struct { uint64_t *address, value; } *signs;
    uint64_t sign_count;
    /* What each buffer must hold afterwards. */
    const uint8_t *const *after;
};

int sf_call(void (*entry)(void *), void *arguments);

/* How many records the run that differed logged. */
int sf_differing_records;

static int is_same(const struct build *build, const struct buffer *buffers, int count, const uint64_t *starts)
{
    for (uint64_t i = 0; i < build->pointer_count; i++) {
        struct pointer pointer = build->pointers[i];
        build->arguments[pointer.word] = (uint64_t)buffers[pointer.buffer].arena + starts[pointer.buffer] + pointer.offset;
    }
    for (int i = 0; i < count; i++)
        memcpy(buffers[i].arena + starts[i], buffers[i].content, buffers[i].length);
    if ((sf_differing_records = sf_call(build->entry, build->arguments)))
        return 0;
    for (uint64_t i = 0; i < build->sign_count; i++)
        if (*build->signs[i].address != build->signs[i].value)
            return 0;
    for (int i = 0; i < count; i++) {
        struct buffer buffer = buffers[i];
        uint64_t start = starts[i], end = start + buffer.length;
        if (memcmp(buffer.arena, buffer.poison, start) || memcmp(buffer.arena + start, build->after[i], buffer.length) ||
            memcmp(buffer.arena + end, buffer.poison + start, buffer.size - end))
            return 0;
    }
    return 1;
}

/* `starts` has a row for each placement. `counter` is stepped before each. Returns how many were the same. */
int sf_repeat(const struct buffer *buffers, int count, const struct build *builds, int build_count,
              const uint64_t *starts, int placements, volatile int64_t *counter)
{
    for (int done = 0; done < placements; done++, starts += count) {
        ++*counter;
        for (int i = 0; i < count; i++) {
            struct buffer buffer = buffers[i];
            uint64_t start = starts[i], end = start + buffer.length;
            memcpy(buffer.arena, buffer.poison, start);
            memcpy(buffer.arena + end, buffer.poison + start, buffer.size - end);
        }
        for (int i = 0; i < build_count; i++)
            if (!is_same(&builds[i], buffers, count, starts))
                return done;
    }
    return placements;
}
