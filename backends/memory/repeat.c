/* Runs one call at many placements, for as long as it leaves exactly what a run that was judged right left. */
#include <stdint.h>
#include <string.h>

/* repeat.py writes one array of 64-bit words: the buffers, the builds, and a row of starts for each placement. */
struct buffer {
    uint8_t *arena;
    uint64_t size, length, last_start;
    /* The arena as the run that passed found it, and where the buffer lay then. */
    const uint8_t *before;
    uint64_t old_start;
};

/* A word of the arguments that holds a buffer's address. */
struct pointer {
    uint64_t word, buffer, offset;
};

/* A word that the call sets, such as its result, with what it must be. */
struct expected_word {
    uint64_t *address, value;
};

/* Its arguments, pointers and expected words follow it, and then each arena as the run that passed left it. */
struct build {
    void (*entry)(void *);
    uint64_t argument_count, pointer_count, expected_count;
};

static const uint64_t END = -1;

int sf_call(void (*entry)(void *), void *arguments);

/* How many records the run that differed logged. */
int sf_differing_records;

static struct pointer *pointers(struct build *build) { return (void *)((uint64_t *)(build + 1) + build->argument_count); }
static struct expected_word *expected(struct build *build) { return (void *)(pointers(build) + build->pointer_count); }
static const uint8_t **afters(struct build *build) { return (void *)(expected(build) + build->expected_count); }
static struct build *next(struct build *build, int count) { return (void *)(afters(build) + count); }

/*
 * The red zones hold one run of poison, which the buffer interrupts. So moving the buffer leaves the poison before
 * both starts and after both ends in place, and moves what lay between the starts to the buffer's other side.
 */
struct piece {
    uint64_t at, from, length;
};

static void cut_red_zones(const struct buffer *buffer, uint64_t start, struct piece pieces[3])
{
    uint64_t old = buffer->old_start, length = buffer->length;
    uint64_t low = start < old ? start : old, high = start < old ? old : start;
    pieces[0] = (struct piece){0, 0, low};
    pieces[1] = start < old ? (struct piece){low + length, low, high - low} : (struct piece){low, low + length, high - low};
    pieces[2] = (struct piece){high + length, high + length, buffer->size - high - length};
}

static int is_same(struct build *build, const struct buffer *buffers, int count, const uint64_t *starts,
                   struct piece red_zones[][3])
{
    uint64_t *arguments = (uint64_t *)(build + 1);
    for (struct pointer *pointer = pointers(build); pointer < pointers(build) + build->pointer_count; pointer++)
        arguments[pointer->word] = (uint64_t)buffers[pointer->buffer].arena + starts[pointer->buffer] + pointer->offset;
    for (int i = 0; i < count; i++)
        memcpy(buffers[i].arena + starts[i], buffers[i].before + buffers[i].old_start, buffers[i].length);
    if ((sf_differing_records = sf_call(build->entry, arguments)))
        return 0;
    for (struct expected_word *word = expected(build); word < expected(build) + build->expected_count; word++)
        if (*word->address != word->value)
            return 0;
    for (int i = 0; i < count; i++) {
        struct buffer buffer = buffers[i];
        if (memcmp(buffer.arena + starts[i], afters(build)[i] + buffer.old_start, buffer.length))
            return 0;
        for (struct piece *piece = red_zones[i]; piece < red_zones[i] + 3; piece++)
            if (memcmp(buffer.arena + piece->at, buffer.before + piece->from, piece->length))
                return 0;
    }
    return 1;
}

/* `counter` is stepped before each placement. Returns how many were the same. */
int sf_repeat(struct buffer *buffers, int count, int build_count, int placements, volatile int64_t *counter)
{
    struct build *const builds = (struct build *)(buffers + count), *build = builds;
    for (int i = 0; i < build_count; i++)
        build = next(build, count);
    uint64_t *starts = (uint64_t *)build;
    struct piece red_zones[count + 1][3];
    for (int done = 0; done < placements; done++, starts += count) {
        ++*counter;
        for (int i = 0; i < count; i++) {
            starts[i] = starts[i] == END ? buffers[i].last_start : starts[i];
            cut_red_zones(&buffers[i], starts[i], red_zones[i]);
            for (struct piece *piece = red_zones[i]; piece < red_zones[i] + 3; piece++)
                memcpy(buffers[i].arena + piece->at, buffers[i].before + piece->from, piece->length);
        }
        build = builds;
        for (int i = 0; i < build_count; i++, build = next(build, count))
            if (!is_same(build, buffers, count, starts, red_zones))
                return done;
    }
    return placements;
}
