/* The state of a call and of its running launch, and the records of what went wrong. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

void sf_leave(void);

enum Option {
    REVERSED_WARPS = 1,
    OTHER_POISON = 2,
    /*
     * For Triton, whose warps never diverge round an access to global memory, and whose threads often load copies of
     * a value and drop all but one. So a race there between a read and a write of one block is only suspected.
     */
    TILED = 4,
    INVERT_SUSPECTED_READS = 8,
    /* Also in global memory, where that costs a byte for each byte. */
    TRACE_UNWRITTEN_READS = 16,
};

/* The words that start a call. An `Area` for each buffer follows them. */
typedef struct Call {
    u64 seed, options;
    /* A bit for each of `ptx_unwritten_reads` whose value is to be inverted. */
    u64 inverted_reads;
    /* Tells the watchdog of progress. */
    volatile s64 *heartbeat;
    u64 buffer_count;
    Area buffers[];
} Call;

/* Address space that is handed out in order, and taken back all at once. */
typedef struct Pool {
    u8 *start;
    u64 size, used;
} Pool;

typedef struct Block {
    u32 number, index[3], live_warps;
    /* What its threads did before `synced` is ordered for all of them. Before `floor`, so is what they set off. */
    Stamp synced, floor;
    Knowledge known;
    /* Of the bulk loads that a barrier has not yet made known to all. */
    u32 first_load, last_load;
    struct Barrier {
        u32 warps, arrivals, expected, votes, voters;
        Knowledge known;
    } barriers[BARRIERS + WARPGROUP_BARRIERS];
    u32 barriers_opened;
    Area *variables;
    Warp *warps;
    Pool pool;
} Block;

/* One thread at one instruction. For the host, `pc` is a return address and there is no kernel. */
typedef struct Party {
    const Kernel *kernel;
    u64 pc, block[3], thread[3], is_write, manner;
} Party;

typedef struct Record {
    u64 sort;
    /* `other` is the earlier side of a race. */
    Party party, other;
    u64 address, size;
    /* The nearest, if any. */
    Area area;
    char text[256];
} Record;

enum { MOST_RECORDS = 128, MOST_UNWRITTEN_READS = 64, POISON_BYTES = 4096, KEPT_POOL = 64 << 20 };

Record ptx_records[MOST_RECORDS];
Party ptx_unwritten_reads[MOST_UNWRITTEN_READS];
struct {
    u64 records, unwritten_reads, is_cut_short, is_in_kernel;
    /* The widest loop that has been running of late. */
    Party loop;
} ptx_status;

Shape ptx_shape;
u64 ptx_thread_index[3][MOST_WARPS * LANES];

/* Variables are allocated before the first call too. */
static Call *call = &(Call){0};
static Kernel *kernel;
static u64 launch_number, launches_in_call;
static u32 threads, warp_count;
/* Counts what a spinning thread could be waiting for. */
static u64 changes;
/* Some warp has had to pause elsewhere than at a barrier of its whole block. */
static int is_interleaved;
static u8 poison[POISON_BYTES];

static Party party_of(u32 block, u32 thread, u32 pc, int is_write, u32 manner)
{
    const u64 *grid = ptx_shape.grid;
    return (Party){kernel, pc, {block % grid[0], block / grid[0] % grid[1], block / grid[0] / grid[1]},
                   {ptx_thread_index[0][thread], ptx_thread_index[1][thread], ptx_thread_index[2][thread]},
                   is_write, manner};
}

INLINE u32 pc_of(const Access *access) { return access->instruction - kernel->code; }

static Party party_in(const Access *access, int lane, int is_write)
{
    const Warp *warp = access->warp;
    return party_of(warp->block->number, warp->number * LANES + lane, pc_of(access), is_write, access->manner);
}

static __attribute__((noreturn)) void cut_short(void)
{
    ptx_status.is_cut_short = 1, ptx_status.is_in_kernel = 0;
    sf_leave();
    abort();
}

static Record *add_record(int sort, Party party)
{
    if (ptx_status.records == MOST_RECORDS)
        cut_short();
    Record *record = &ptx_records[ptx_status.records];
    *record = (Record){sort, party};
    ptx_status.records++;
    return record;
}

#define STOP_WITH(sort, party, format)                                          \
    va_list values;                                                             \
    va_start(values, format);                                                   \
    vsnprintf(add_record(sort, party)->text, sizeof ptx_records->text, format, values); \
    cut_short()

void ptx_stop(Access *access, int lane, int sort, const char *format, ...)
{
    STOP_WITH(sort, party_in(access, lane, 0), format);
}

void ptx_stop_host(int sort, void *caller, const char *format, ...)
{
    STOP_WITH(sort, (Party){.pc = (u64)caller}, format);
}

/* Only for progress that cannot go on for ever, and so not for a host that launches without end. */
static void beat(void) { *call->heartbeat += launches_in_call < 10000; }

static void empty_pool(Pool *pool, u64 least_size)
{
    if (pool->start && (pool->size < least_size || pool->used > KEPT_POOL))
        munmap(pool->start, pool->size), pool->start = 0;
    if (!pool->start && least_size) {
        u64 size = MAX(least_size, 1 << 22);
        u8 *start = mmap(0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (start == MAP_FAILED)
            ptx_stop_host(UNSUPPORTED, 0, "a launch for whose checks %lu MiB of address space cannot be had",
                          size >> 20);
        pool->size = size, pool->start = start;
    }
    pool->used = 0;
}

INLINE void *take(Pool *pool, u64 size)
{
    u8 *start = pool->start + pool->used;
    pool->used += (size + 63) & -64;
    return start;
}

/* The table of a huge area is mostly left alone, so its pages are given back, to come again as zeros if touched. */
static void *take_zeros(Pool *pool, u64 size)
{
    enum { ALIGNMENT = 64 << 10 };
    u8 *start = take(pool, size);
    u64 head = -(u64)start % ALIGNMENT, whole = size > (1 << 20) ? (size - head) & -(u64)ALIGNMENT : 0;
    if (!whole || madvise(start + head, whole, MADV_DONTNEED))
        return memset(start, 0, size);
    memset(start + head + whole, 0, size - head - whole);
    return memset(start, 0, head);
}

static void make_poison(void)
{
    for (u64 at = 0, state = call->seed; at < POISON_BYTES; at += sizeof state) {
        u64 word = state += 0x9e3779b97f4a7c15;
        word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
        word = (word ^ word >> 27) * 0x94d049bb133111eb;
        word ^= word >> 31 ^ (call->options & OTHER_POISON ? ~(u64)0 : 0);
        memcpy(poison + at, &word, sizeof word);
    }
}

/* Each `turn` gives other bytes. */
static void fill_with_poison(void *start, u64 size, u64 turn)
{
    for (u64 done = 0, from = turn * 1021 % POISON_BYTES, part; done < size; done += part, from = 0)
        memcpy((u8 *)start + done, poison + from, part = MIN(size - done, POISON_BYTES - from));
}

/* Reading what nothing wrote is no fault unless it reaches a result. Returns what to XOR the bytes with. */
static u8 note_unwritten_read(Access *access, int lane)
{
    if (!access->is_noted) {
        u32 at = 0, count = ptx_status.unwritten_reads;
        while (at < count && (ptx_unwritten_reads[at].pc != pc_of(access) || ptx_unwritten_reads[at].kernel != kernel))
            at++;
        if (at == count && count < MOST_UNWRITTEN_READS)
            ptx_unwritten_reads[ptx_status.unwritten_reads++] = party_in(access, lane, 0);
        access->is_noted = 1, access->inversion = at < MOST_UNWRITTEN_READS && call->inverted_reads >> at & 1 ? 255 : 0;
    }
    return access->inversion;
}

u64 ptx_undefined(Access *access, int lane)
{
    u64 value;
    memcpy(&value, poison + (pc_of(access) * 40 + lane * 8) % POISON_BYTES, sizeof value);
    return note_unwritten_read(access, lane) ? ~value : value;
}

/* A thread that watches the clock is not stuck. */
u64 ptx_clock(void) { return 1000 * ++changes; }
