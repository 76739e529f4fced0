/* What code outside a kernel asks of the engine. library.py has the same names and structures. */
#include <stdint.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int8_t s8;
typedef int16_t s16;
typedef int32_t s32;
typedef int64_t s64;

enum { MAY_READ = 1, MAY_WRITE = 2 };
enum Space { GLOBAL, SHARED, LOCAL };

/* A buffer, an allocation or a variable. */
typedef struct Area {
    u64 start, size;
    /* What may be done with every byte, unless a mask says it of each. */
    u64 allowed;
    const u8 *mask;
    /* Global memory is there from `low` up to `high`, so a stray access between them can go ahead. */
    u64 low, high;
    /* A case's buffer has none. */
    const char *name;
    u64 space;
    u8 *bytes;
    /* Where it starts as poison and reads of that are traced: whether each byte has been written. */
    u8 *is_written;
    /* Who has touched it, if `launch` is the running one. */
    struct Page *pages;
    u64 launch;
} Area;

typedef struct Kernel {
    const struct Instruction *code;
    const u8 *constants;
    /* Of a warp's registers. The first of them may be read before they are written. */
    u64 register_bytes, poisoned_bytes;
    /* The variables of a block and of a thread. Dynamic shared memory has no size. */
    const Area *variables;
    u64 variable_count;
    Area parameters;
    /* An offset and a size for each. */
    const u64 *parameter_places;
    u64 parameter_count;
    u64 most_threads, required_block[3];
    /* Some instruction can learn of another thread's progress by reading memory. */
    u64 acquires;
    /* For each instruction: 1 once a lane has run it, and 2 once its guard has kept one from that. */
    u8 *marks;
} Kernel;

typedef struct Shape {
    u64 grid[3], block[3], shared;
} Shape;

/* A tensor map is opaque, so its layout is ours. The codes are those of `tensormap.replace`. */
typedef struct TensorMap {
    u64 global_address, global_stride[4];
    u32 global_dim[5], box_dim[5], element_stride[5];
    u8 rank, elemtype, interleave_layout, swizzle_mode, fill_mode, unused[23];
} TensorMap;

enum Sort { STRAY, RACE, SUSPECTED_RACE, FAULT, TRAP, ASSERTION, PROMISE, DEADLOCK, REFUSED, UNSUPPORTED };
/* Of an H100: what a block gets unasked, and at most. */
enum { DEFAULT_SHARED = 48 << 10, MOST_SHARED = 227 << 10 };

void ptx_launch(Kernel *kernel, const Shape *shape, u64 most_shared);
/* Poisoned global memory. With `is_shared_with_host`, the host may write it unseen. */
void *ptx_allocate(u64 size, u64 allowed, const char *name, int is_shared_with_host);
/* Returns whether an allocation starts there. */
int ptx_free(void *start);
/* Ends the call unless the host can go on to copy these bytes. With `is_device` unset, unknown memory passes. */
void ptx_check_host_access(const void *start, u64 size, int need, int is_device, void *caller);
/* Ends the protected call. */
__attribute__((noreturn, format(printf, 3, 4))) void ptx_stop_host(int sort, void *caller, const char *format, ...);
