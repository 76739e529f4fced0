/*
 * What one run of a kernel reaches: its edges, how often it takes each, and the operands that it compares.
 *
 * gcc and clang call the hooks at the end of this file, given -fsanitize-coverage=trace-pc,trace-cmp, and the PTX
 * engine calls the two functions behind them. The library is this file and then mutate.c.
 */
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

typedef uint8_t u8;
typedef uint32_t u32;
typedef uint64_t u64;

enum { EDGES = 1 << 16, SITES = 1 << 12 };
/* What is new about a run. tracer.py has the same names, and the same structures. */
enum { CLOSER = 1, TRIPS = 2, EQUAL = 4, EDGE = 8, FAILURE = 16, ENDLESS = 32 };

struct comparison {
    u64 left, right;
    /* In bytes. */
    u32 width;
    /* No run has found the two equal. */
    u32 is_open;
};

static struct site {
    struct comparison sample;
    u32 visits;
    /* How near the operands have come: 64 less the bits that differ, and 64 less the bits of their difference. */
    u8 alike, near;
} sites[SITES];

static u32 trips[EDGES], previous, news, sampled_visit, taken_count, visited_count;
static uint16_t taken[EDGES], visited[SITES];
/* A bit for each class of trip count that an edge has had, and one for a failure just after it. */
static u32 classes[EDGES];
static const u32 FAILED_HERE = 1u << 31;

struct {
    /* Edges and instructions so far, and the number at which the running call is ended. */
    u64 steps, most_steps;
    /* Of the traced library, so that sites are the same in every process. */
    u64 base;
    u64 edges;
} sf_trace;

void sf_leave(void);

static inline u32 site_of(u64 place) { return place * 0x9e3779b97f4a7c15 >> 48; }

static inline void edge(u64 place)
{
    u32 here = site_of(place), at = here ^ previous;
    previous = here >> 1;
    if (!trips[at]++)
        taken[taken_count++ % EDGES] = at;
    if (++sf_trace.steps > sf_trace.most_steps)
        news |= ENDLESS, sf_leave();
}

static inline void compare(u64 place, u64 left, u64 right, u32 width)
{
    /* Addresses differ from one process to the next. */
    if (width == 8 && ((left >> 40) - 1 < 255 || (right >> 40) - 1 < 255))
        return;
    struct site *site = &sites[site_of(place) % SITES];
    if (site->visits++ <= sampled_visit) {
        if (site->visits == 1)
            visited[visited_count++ % SITES] = site - sites;
        site->sample = (struct comparison){left, right, width};
    }
    /* Code without branches has no other sign of two conditions that hold at once. */
    if (left == right)
        edge(~place);
    if (site->near == 64)
        return;
    u64 difference = left > right ? left - right : right - left;
    u8 alike = 64 - __builtin_popcountll(left ^ right), near = difference ? __builtin_clzll(difference) : 64;
    if (alike > site->alike || near > site->near) {
        news |= difference ? CLOSER : EQUAL;
        site->alike = alike > site->alike ? alike : site->alike, site->near = near > site->near ? near : site->near;
    }
}

/* Of each site's visits, the one with this number is kept, or else the last. */
static void begin_trace(u32 visit)
{
    while (visited_count)
        sites[visited[--visited_count % SITES]].visits = 0;
    previous = news = 0, sampled_visit = visit;
}

static u32 end_trace(int has_failed)
{
    while (taken_count) {
        u32 at = taken[--taken_count % EDGES], count = trips[at];
        u32 class = 1u << (count < 8 ? count - 1 : count < 1 << 16 ? 35 - __builtin_clz(count) : 20);
        if (!(classes[at] & class))
            news |= classes[at] & ~FAILED_HERE ? TRIPS : (sf_trace.edges++, EDGE);
        classes[at] |= class, trips[at] = 0;
    }
    if (has_failed && (!(classes[previous] & FAILED_HERE) || news & EDGE))
        classes[previous] |= FAILED_HERE, news |= FAILURE;
    return news;
}

void sf_trace_edge(u64 place) { edge(place); }
void sf_trace_compare(u64 place, u64 left, u64 right, u32 width) { compare(place, left, right, width); }

#define CALLER ((u64)__builtin_return_address(0) - sf_trace.base)
#define COMPARE(width, type)                                                                                         \
    void __sanitizer_cov_trace_cmp##width(type left, type right) { compare(CALLER, left, right, width); }            \
    void __sanitizer_cov_trace_const_cmp##width(type left, type right) { compare(CALLER, right, left, width); }
COMPARE(1, u8) COMPARE(2, uint16_t) COMPARE(4, u32) COMPARE(8, u64)

void __sanitizer_cov_trace_pc(void) { edge(CALLER); }

#define BITS(type, number) (((union { __typeof__(number) value; type bits; }){number}).bits)
void __sanitizer_cov_trace_cmpf(float left, float right) { compare(CALLER, BITS(u32, left), BITS(u32, right), 4); }
void __sanitizer_cov_trace_cmpd(double left, double right) { compare(CALLER, BITS(u64, left), BITS(u64, right), 8); }

/* The number of cases, their width in bits, and the cases. */
void __sanitizer_cov_trace_switch(u64 value, u64 *cases)
{
    for (u64 at = 0; at < cases[0]; at++)
        compare(CALLER + (at << 32), value, cases[2 + at], cases[1] / 8);
}

/* Comes before memcmp and its kin. Each word that is equal makes an edge, and the first that is not a comparison. */
void sf_trace_memory(const u8 *left, const u8 *right, u64 size, int is_text, void *caller)
{
    enum { LONGEST = 64 };
    u64 place = (u64)caller - sf_trace.base, words[2] = {0}, same = 0, width = 0;
    for (; same + width < size && same < LONGEST; ) {
        u8 one = left[same + width], other = right[same + width];
        words[0] |= (u64)one << 8 * width, words[1] |= (u64)other << 8 * width;
        int has_ended = ++width == size - same || (is_text && !(one && other));
        if (width < 4 && !has_ended)
            continue;
        compare(place + (same << 32), words[0], words[1], width);
        if (words[0] != words[1] || has_ended)
            return;
        same += width, words[0] = words[1] = width = 0;
    }
}
