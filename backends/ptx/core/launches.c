/* Runs a grid. Blocks go one after another, in the order that a card starts them, unless they wait for later ones. */

/* Of an H100. */
enum { PROCESSORS = 132, BLOCKS_ON_EACH = 32, THREADS_ON_EACH = 2048 };
enum { MOST_THREADS = 1 << 30, ROUNDS_BEFORE_COMPANY = 256, ROUNDS_BETWEEN_HASHES = 16 };

static Block blocks[PROCESSORS * BLOCKS_ON_EACH];
static u32 blocks_used;

static void require_launchable(u64 most_shared)
{
    const u64 *grid = ptx_shape.grid, *block = ptx_shape.block, *required = kernel->required_block;
    u64 fixed = 0, most_threads = MIN(kernel->most_threads ?: 1024, 1024);
    for (u64 at = 0; at < kernel->variable_count; at++)
        fixed += kernel->variables[at].space == SHARED ? kernel->variables[at].size : 0;
#define REFUSE(format, ...) ptx_stop_host(REFUSED, 0, "a card refuses " format, __VA_ARGS__)
    if (grid[0] - 1 >= INT32_MAX || grid[1] - 1 >= 65535 || grid[2] - 1 >= 65535)
        REFUSE("a grid of (%lu, %lu, %lu): each size is at least 1, and the last two are at most 65535", grid[0],
               grid[1], grid[2]);
    if (block[0] - 1 >= 1024 || block[1] - 1 >= 1024 || block[2] - 1 >= 64 ||
        block[0] * block[1] * block[2] > most_threads)
        REFUSE("a block of (%lu, %lu, %lu): this kernel takes 1 to %lu threads, and at most 64 along z", block[0],
               block[1], block[2], most_threads);
    if (required[0] && memcmp(required, block, sizeof ptx_shape.block))
        REFUSE("any other block than the (%lu, %lu, %lu) that the kernel requires", required[0], required[1],
               required[2]);
    if (fixed > DEFAULT_SHARED || ptx_shape.shared > most_shared || fixed + ptx_shape.shared > most_shared)
        REFUSE("%lu bytes of static and %lu of dynamic shared memory: the limits are %d, and %lu in all", fixed,
               ptx_shape.shared, DEFAULT_SHARED, most_shared);
#undef REFUSE
    if (grid[0] * grid[1] * grid[2] > MOST_THREADS / (block[0] * block[1] * block[2]))
        ptx_stop_host(UNSUPPORTED, 0, "a launch of over %d threads", MOST_THREADS);
}

static void prepare_launch(void)
{
    const u64 *block = ptx_shape.block;
    threads = block[0] * block[1] * block[2], warp_count = (threads + LANES - 1) / LANES;
    for (u32 thread = 0, x = 0, y = 0, z = 0; thread < threads; thread++) {
        ptx_thread_index[0][thread] = x, ptx_thread_index[1][thread] = y, ptx_thread_index[2][thread] = z;
        if (++x == block[0] && (x = 0, ++y == block[1]))
            y = 0, z++;
    }
    u64 tracked = tracking_bytes(allocated_bytes) + allocation_count * tracking_bytes(0);
    for (u64 at = 0; at < call->buffer_count; at++)
        tracked += tracking_bytes(call->buffers[at].size);
    empty_pool(&global_pool, tracked);
    for (; blocks_used > 1; blocks_used--)
        blocks[blocks_used - 1].pool.used = ~(u64)0, empty_pool(&blocks[blocks_used - 1].pool, 0);
    forget_order();
    launch_number++, launches_in_call++, is_interleaved = 0, widest_target = ~0u;
    ptx_status.loop = (Party){0};
}

/* Since memory last changed. A state that comes twice in that time will come for ever. */
typedef struct Quiet {
    u64 rounds, hash;
} Quiet;

static int is_stuck(Quiet *quiet, Block **resident, u32 count)
{
    if (++quiet->rounds % ROUNDS_BETWEEN_HASHES)
        return 0;
    u64 hash = 1;
    for (u32 at = 0; at < count; at++)
        hash = hash_block(hash, resident[at]);
    if (hash == quiet->hash)
        return 1;
    if (!(quiet->rounds & (quiet->rounds - 1)))
        quiet->hash = hash;
    return 0;
}

static void run_grid(void)
{
    static Block *resident[PROCESSORS * BLOCKS_ON_EACH];
    u64 total = ptx_shape.grid[0] * ptx_shape.grid[1] * ptx_shape.grid[2], begun = 0, rounds = 0;
    u32 count = 0, placed = 0, room = PROCESSORS * MIN(BLOCKS_ON_EACH, THREADS_ON_EACH / (warp_count * LANES));
    Quiet quiet = {0};
    while (count || begun < total) {
        int wants_company = has_polled && (quiet.rounds || rounds >= ROUNDS_BEFORE_COMPANY);
        if (begun < total && count < room && (!count || wants_company)) {
            if (count == placed)
                resident[placed++] = &blocks[count], blocks_used = placed;
            begin_block(resident[count++], begun++), changes++, rounds = 0, quiet = (Quiet){0};
        }
        u64 earlier_changes = changes;
        u32 kept = 0;
        has_polled = 0;
        for (u32 at = 0; at < count; at++) {
            Block *block = resident[at];
            run_block(block);
            if (block->live_warps)
                resident[at] = resident[kept], resident[kept++] = block;
        }
        count = kept;
        /* Each stretch is twice as long as the one before, so in the end it holds the endless loop and no other. */
        if (rounds++, !(rounds & (rounds - 1)) && widest_target != ~0u)
            ptx_status.loop = widest_loop, widest_target = ~0u;
        if (changes != earlier_changes)
            quiet = (Quiet){0};
        else if (is_stuck(&quiet, resident, count)) {
            snprintf(add_record(DEADLOCK, ptx_status.loop)->text, sizeof ptx_records->text,
                     "a loop never ends, and no other thread can end it");
            cut_short();
        }
    }
}

/* For a recording. It is told of each launch before it starts, and with no kernel once it has come to its end. */
void (*ptx_observer)(Kernel *, const Shape *, u64 most_shared, Call *, Area **allocations, u64 allocation_count);

void ptx_launch(Kernel *launched, const Shape *shape, u64 most_shared)
{
    kernel = launched, ptx_shape = *shape;
    if (ptx_observer)
        ptx_observer(kernel, shape, most_shared, call, allocations, allocation_count);
    require_launchable(most_shared);
    ptx_status.is_in_kernel = 1;
    prepare_launch();
    run_grid();
    ptx_status.is_in_kernel = 0;
    if (ptx_observer)
        ptx_observer(0, shape, most_shared, call, allocations, allocation_count);
}

/* `given` must last for the whole call. */
void ptx_begin(Call *given)
{
    tracer.edge = 0, call = given, launches_in_call = stray_count = 0;
    memset(&ptx_status, 0, sizeof ptx_status);
    make_poison();
    drop_freed();
}

typedef struct Launch {
    Kernel *kernel;
    Shape shape;
} Launch;

/* For `sf_call`. */
void ptx_run(Launch *launch) { ptx_launch(launch->kernel, &launch->shape, MOST_SHARED); }

typedef struct TracedCall {
    struct Tracer tracer;
    Call *call;
    void (*entry)(void *);
    u64 arguments[];
} TracedCall;

/* For `sf_call`. */
void ptx_run_traced(TracedCall *traced)
{
    ptx_begin(traced->call);
    tracer = traced->tracer;
    traced->entry(traced->arguments);
}
