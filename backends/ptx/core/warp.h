/* What the handler of an instruction sees. */
enum { LANES = 32, MOST_WARPS = 32, NO_OPERAND = 0xffffffff };

/* Shared and local memory have windows among the generic addresses, where the host has nothing. */
#define SHARED_WINDOW ((u64)1 << 60)
#define LOCAL_WINDOW ((u64)2 << 60)

/* An access by one lane: the number of its event, times 32, and the lane. Stamps grow with time, and 0 is none. */
typedef u32 Stamp;
/* A node of the graph in order.c, or 0. */
typedef u32 Knowledge;

typedef struct Warp Warp;
typedef struct Instruction Instruction;

enum Flow { ONWARD, BRANCH, EXIT, MEETING, BARRIER };

struct Instruction {
    void (*run)(Warp *warp, const Instruction *instruction, u32 lanes);
    /* Each is an offset among the registers or, if it is odd, among the constants. */
    const u32 *operands;
    u32 guard, negation, target;
    /* The operand that names the lanes of a meeting. Without one, all must come. */
    u32 members;
    u16 flow, outputs, operand_count;
    /* Of a comparison: the bytes in each of the two operands that follow its results. */
    u16 compared;
};

/* Asynchronous work that a thread waits for in groups. */
enum Queue { COPIES, BULK_READS, BULK_WRITES, MATRIX_READS, QUEUES };

struct Warp {
    u8 *files[2];
    struct Block *block;
    const u32 *block_index;
    u32 number, pcs[LANES];
    /* The instruction of the meeting that is being held. */
    const Instruction *meeting;
    /* Masks of lanes: not exited; at a meeting; at a barrier; done for this round; with the carry flag set. */
    u32 live, parked, waiting, resting, carry;
    /* Backward branches in this round, and whether it has looked for another thread's signal since the last. */
    u32 trips, has_polled;
    /* Of the barrier that it is at. */
    u32 barrier, expected, only_arrives, has_arrived, is_released, votes, voters;
    /* What its lanes did before `synced` is ordered for all of them. */
    Stamp synced;
    Knowledge known, lanes_know[LANES];
    u32 knowing_lanes;
    struct {
        u32 first, last, groups[LANES];
    } queues[QUEUES];
};

enum Manner {
    /* Atomic or volatile; and only among the threads of one block; and it both reads and writes. */
    STRONG = 1,
    BLOCK_SCOPE = 2,
    UPDATE = 4,
    ACQUIRES = 8,
    RELEASES = 16,
    ASYNCHRONOUS = 32,
    /* An mbarrier tells of its end. */
    SIGNALLED = 64,
};

/* The accesses that the lanes of a warp make in one instruction. */
typedef struct Access {
    Warp *warp;
    const Instruction *instruction;
    u32 manner;
    Stamp stamp;
    Area *area;
    /* It has read bytes that nothing wrote, and is to invert them. */
    u8 is_noted, inversion;
} Access;

#define ACCESS(manner) (&(Access){warp, instruction, manner})
#define FOR_LANES(lane, mask) \
    for (u32 left_ = (mask), lane; left_ && (lane = __builtin_ctz(left_), 1); left_ &= left_ - 1)
#define FOR_ALL_LANES(lane) _Pragma("GCC ivdep") for (int lane = 0; lane < LANES; lane++)

INLINE u64 *operand(const Warp *warp, u32 code) { return (u64 *)(warp->files[code & 1] + (code & ~1u)); }

extern Shape ptx_shape;
extern u64 ptx_thread_index[3][MOST_WARPS * LANES];

/* One aligned value of `size` bytes for each lane. */
void ptx_load(Access *access, u32 lanes, const u64 *addresses, u32 size, void *values);
void ptx_store(Access *access, u32 lanes, const u64 *addresses, u32 size, const void *values);
/* Any number of bytes, for one lane. */
void ptx_read(Access *access, int lane, u64 address, u64 size, void *bytes);
void ptx_write(Access *access, int lane, u64 address, u64 size, const void *bytes);
/* The old value for an atomic update, whose write is what gets checked. */
void ptx_peek(Access *access, int lane, u64 address, u32 size, void *value);
void ptx_require_alignment(Access *access, int lane, u64 address, u32 alignment);
/* A value that PTX leaves undefined. */
u64 ptx_undefined(Access *access, int lane);
u64 ptx_clock(void);
/* Constants and parameters have the host's addresses, of which a compiler may keep only the low half. */
u64 ptx_widened(u32 address);
static inline u64 constant_address(u64 address) { return address >> 32 ? address : ptx_widened(address); }
__attribute__((noreturn, format(printf, 4, 5))) void ptx_stop(Access *access, int lane, int sort, const char *format,
                                                              ...);
__attribute__((noreturn)) void ptx_assertion_failed(Access *access, int lane, u64 message);

void ptx_synchronise_warp(Warp *warp);
/* `expected` is 0 for all threads of the block. */
void ptx_come_to_barrier(Access *access, u32 lanes, u32 barrier, u32 expected, int only_arrives);
enum { BARRIERS = 16, WARPGROUP_BARRIERS = 8 };

/* Makes what `access` does next part of the open group of `lanes`. Returns those that have one group with the first. */
u32 ptx_begin_flight(Access *access, enum Queue queue, u32 lanes);
void ptx_commit(Warp *warp, enum Queue queue, u32 lanes);
/* Ends all but the `kept` latest groups. -1 ends the open one too. */
void ptx_wait(Warp *warp, enum Queue queue, u32 lanes, int kept);

void ptx_mbarrier_init(Access *access, int lane, u64 address, u32 count);
/* Returns the parity of the phase before it. */
u32 ptx_mbarrier_update(Access *access, int lane, u64 address, s32 arrivals, s32 bytes, s32 dropped);
u32 ptx_mbarrier_test(Access *access, int lane, u64 address, u32 parity);

/* Between shared memory and a run of bytes, or with `origin` a box of the tensor whose map is at `global`. */
void ptx_bulk_load(Access *access, int lane, u64 shared, u64 global, const s32 *origin, u32 size_or_rank, u64 barrier);
void ptx_bulk_store(Access *access, int lane, u64 shared, u64 global, const s32 *origin, u32 size_or_rank);
/* The rows of a matrix of `wgmma`, 32 bytes each, as its descriptor lays them out in shared memory. */
void ptx_read_matrix(Access *access, u64 descriptor, int is_transposed, u32 first_row, u32 rows, u8 (*bytes)[32]);
