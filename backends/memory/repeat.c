/* Runs a call that has passed again and again, with other data and at other placements. */
#include <stdint.h>
#include <string.h>

/* A row of bytes for each run. With a step of 0, all share one. */
struct rows {
    uint8_t *first;
    int64_t step;
};

struct buffer {
    uint8_t *arena;
    uint64_t size, length, last_start;
    /* The arena as the run that passed found it, and where the buffer lay then. */
    const uint8_t *before;
    uint64_t old_start;
    struct rows initial;
    /* If there are any, they are XORed onto that. */
    const uint8_t *flips;
    /* Where it lies now. */
    uint64_t start;
};

/* A word of the arguments that holds a buffer's address. */
struct pointer {
    uint64_t word, buffer, offset;
};

/* What a call leaves at `address`, or else in its buffer. If that is not as `wanted`, it is kept or stops the runs. */
struct result {
    uint8_t *address;
    uint64_t length;
    struct rows wanted, kept;
    /* For each run, whether it was kept. */
    uint8_t *is_kept;
};

/* Its arguments, pointers and results follow it. The first results are those of the buffers. */
struct build {
    void (*entry)(void *);
    uint64_t argument_count, pointer_count, result_count;
};

/* repeat.py writes it as an array of 64-bit words. The builds follow the last buffer. */
struct plan {
    uint64_t buffer_count, build_count;
    const int64_t *placements;
    /* The run that is under way, and how many records it logged. */
    uint64_t row, logged;
    /* Is stepped before each run. */
    volatile int64_t *counter;
    struct buffer buffers[];
};

enum { END = -1 };

int sf_call(void (*entry)(void *), void *arguments);

static uint64_t *arguments(struct build *build) { return (uint64_t *)(build + 1); }
static struct pointer *pointers(struct build *build) { return (void *)(arguments(build) + build->argument_count); }
static struct result *results(struct build *build) { return (void *)(pointers(build) + build->pointer_count); }
static struct build *next(struct build *build) { return (void *)(results(build) + build->result_count); }
static struct build *first_build(struct plan *plan) { return (void *)(plan->buffers + plan->buffer_count); }
static uint8_t *row_of(struct rows rows, const struct plan *plan) { return rows.first + plan->row * rows.step; }

/*
 * The red zones hold one run of poison, which the buffer interrupts. So moving the buffer leaves the poison before
 * both starts and after both ends in place, and moves what lay between the starts to the buffer's other side.
 */
struct piece {
    uint64_t at, from, length;
};

static void cut_red_zones(const struct buffer *buffer, struct piece pieces[3])
{
    uint64_t start = buffer->start, old = buffer->old_start, length = buffer->length;
    uint64_t low = start < old ? start : old, high = start < old ? old : start;
    pieces[0] = (struct piece){0, 0, low};
    pieces[1] = start < old ? (struct piece){low + length, low, high - low} : (struct piece){low, low + length, high - low};
    pieces[2] = (struct piece){high + length, high + length, buffer->size - high - length};
}

static void place(struct plan *plan)
{
    const int64_t *placement = plan->placements + plan->row * plan->buffer_count;
    ++*plan->counter;
    for (struct buffer *buffer = plan->buffers; buffer < plan->buffers + plan->buffer_count; buffer++, placement++) {
        uint64_t was = buffer->start;
        buffer->start = *placement == END ? buffer->last_start : *placement;
        /* The run before has left the red zones whole, so only what lay between its start and this one moves. */
        uint64_t low = was < buffer->start ? was : buffer->start, high = was + buffer->start - low + buffer->length;
        if (!plan->row)
            low = 0, high = buffer->size;
        struct piece pieces[3];
        cut_red_zones(buffer, pieces);
        for (struct piece *piece = pieces; piece < pieces + 3; piece++) {
            uint64_t from = piece->at > low ? piece->at : low, end = piece->at + piece->length;
            if (from < (end = end < high ? end : high))
                memcpy(buffer->arena + from, buffer->before + piece->from + from - piece->at, end - from);
        }
    }
}

static void copy_flipped(uint8_t *to, const uint8_t *from, const uint8_t *flips, uint64_t length)
{
    typedef uint8_t vector __attribute__((vector_size(16), aligned(1), may_alias));
    uint64_t at = 0;
    for (; at + sizeof(vector) <= length; at += sizeof(vector))
        *(vector *)(to + at) = *(const vector *)(from + at) ^ *(const vector *)(flips + at);
    for (; at < length; at++)
        to[at] = from[at] ^ flips[at];
}

static void fill(struct plan *plan)
{
    for (struct buffer *buffer = plan->buffers; buffer < plan->buffers + plan->buffer_count; buffer++)
        if (buffer->flips)
            copy_flipped(buffer->arena + buffer->start, row_of(buffer->initial, plan), buffer->flips, buffer->length);
        else
            memcpy(buffer->arena + buffer->start, row_of(buffer->initial, plan), buffer->length);
}

static int take_results(struct plan *plan, struct build *build)
{
    for (uint64_t i = 0; i < build->result_count; i++) {
        struct result result = results(build)[i];
        uint8_t *left = i < plan->buffer_count ? plan->buffers[i].arena + plan->buffers[i].start : result.address;
        if (result.wanted.first && !memcmp(row_of(result.wanted, plan), left, result.length))
            continue;
        if (!result.is_kept)
            return 0;
        memcpy(row_of(result.kept, plan), left, result.length), result.is_kept[plan->row] = 1;
    }
    return 1;
}

static int are_red_zones_whole(struct plan *plan)
{
    for (struct buffer *buffer = plan->buffers; buffer < plan->buffers + plan->buffer_count; buffer++) {
        struct piece pieces[3];
        cut_red_zones(buffer, pieces);
        for (struct piece *piece = pieces; piece < pieces + 3; piece++)
            if (memcmp(buffer->arena + piece->at, buffer->before + piece->from, piece->length))
                return 0;
    }
    return 1;
}

/* Goes on up to row `stop`, or to a run that goes wrong. What one build does to a red zone outlasts the others. */
static void run_rows(struct plan *plan, uint64_t stop, int minds_red_zones)
{
    for (; plan->row < stop; plan->row++) {
        place(plan);
        struct build *build = first_build(plan);
        for (uint64_t i = 0; i < plan->build_count; i++, build = next(build)) {
            for (struct pointer *pointer = pointers(build); pointer < pointers(build) + build->pointer_count; pointer++) {
                struct buffer *buffer = &plan->buffers[pointer->buffer];
                arguments(build)[pointer->word] = (uint64_t)buffer->arena + buffer->start + pointer->offset;
            }
            fill(plan);
            if ((plan->logged = sf_call(build->entry, arguments(build))) || !take_results(plan, build))
                return;
        }
        if (minds_red_zones && !are_red_zones_whole(plan))
            return;
    }
}

void sf_repeat(struct plan *plan, uint64_t stop) { run_rows(plan, stop, 1); }

/* The buffers of a reference never move, so one look at its red zones will do, unless that finds a change. */
void sf_repeat_reference(struct plan *plan, uint64_t stop)
{
    run_rows(plan, stop, 0);
    if (stop && !are_red_zones_whole(plan))
        plan->row = 0, run_rows(plan, stop, 1);
}

/* For one build that is not native, and is called between these two. */
void sf_begin_row(struct plan *plan) { place(plan), fill(plan); }
int sf_end_row(struct plan *plan) { return take_results(plan, first_build(plan)) && are_red_zones_whole(plan) && ++plan->row; }
