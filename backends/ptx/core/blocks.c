/* Runs a block: its warps in turn, and its barriers. */

void ptx_come_to_barrier(Access *access, u32 lanes, u32 barrier, u32 expected, int only_arrives)
{
    Warp *warp = access->warp;
    if (warp->waiting && warp->barrier != barrier)
        ptx_stop(access, __builtin_ctz(lanes), DEADLOCK, "the threads of one warp wait at different barriers");
    if (expected % LANES)
        ptx_stop(access, __builtin_ctz(lanes), FAULT, "a barrier counts %u threads, which is no multiple of 32",
                 expected);
    warp->barrier = barrier, warp->expected = expected, warp->only_arrives = only_arrives;
}

/* A barrier with a result runs once more, to take that. */
static void leave_barrier(Warp *warp)
{
    warp->is_released = 1;
    for (u32 left = warp->waiting, lanes; left; left &= ~lanes) {
        const Instruction *instruction = held_at(warp, __builtin_ctz(left));
        lanes = left & lanes_at(warp, warp->pcs[__builtin_ctz(left)]);
        if (instruction->outputs)
            instruction->run(warp, instruction, lanes);
    }
    warp->is_released = warp->waiting = warp->has_arrived = warp->votes = 0;
}

/* Threads that have exited hold up no barrier. */
static void open_if_complete(Block *block, u32 number)
{
    struct Barrier *barrier = &block->barriers[number];
    int have_all_come = !(block->live_warps & ~barrier->warps) && barrier->expected <= warp_count * LANES;
    if (!barrier->warps || !(have_all_come || (barrier->expected && barrier->arrivals * LANES >= barrier->expected)))
        return;
    u32 waiting = 0;
    FOR_LANES(at, barrier->warps)
        waiting |= (u32)(block->warps[at].has_arrived && block->warps[at].barrier == number) << at;
    if (waiting == block->live_warps && !barrier->expected) {
        synchronise_block(block);
    } else {
        FOR_LANES(at, waiting)
            barrier->known = release(&block->warps[at], ~0u, barrier->known);
        FOR_LANES(at, waiting)
            block->warps[at].known = barrier->known;
        if (waiting == block->live_warps && waiting == ones(warp_count))
            synchronise_block(block);
        else
            is_interleaved = 1;
    }
    FOR_LANES(at, waiting) {
        Warp *warp = &block->warps[at];
        warp->votes = barrier->votes, warp->voters = barrier->voters;
        ptx_synchronise_warp(warp);
        leave_barrier(warp);
    }
    *barrier = (struct Barrier){0}, block->barriers_opened++;
}

static void arrive(Warp *warp)
{
    Block *block = warp->block;
    struct Barrier *barrier = &block->barriers[warp->barrier];
    barrier->warps |= 1u << warp->number, barrier->arrivals++, barrier->expected = warp->expected;
    barrier->votes += warp->votes, barrier->voters += __builtin_popcount(warp->live);
    if (warp->only_arrives)
        barrier->known = release(warp, ~0u, barrier->known), leave_barrier(warp);
    else
        warp->has_arrived = 1;
    open_if_complete(block, warp->barrier);
}

static void take_turn(Warp *warp)
{
    Block *block = warp->block;
    run_warp(warp);
    if (!warp->live) {
        block->live_warps &= ~(1u << warp->number), changes++;
        beat();
        for (u32 number = 0; number < BARRIERS + WARPGROUP_BARRIERS; number++)
            if (block->barriers[number].warps)
                open_if_complete(block, number);
    } else if (warp->waiting == warp->live && !warp->has_arrived) {
        arrive(warp);
    }
}

/* The earliest instruction that a thread is held at is named, since that does not depend on the order of warps. */
static void report_deadlock(Block *block)
{
    Access first = {0};
    int first_lane = 0;
    FOR_LANES(at, block->live_warps) {
        Warp *warp = &block->warps[at];
        FOR_LANES(lane, warp->live)
            if (!first.warp || held_at(warp, lane) < first.instruction)
                first = (Access){warp, held_at(warp, lane)}, first_lane = lane;
    }
    const char *what = first.instruction->flow == BARRIER ? "a barrier" : "a warp-wide operation";
    ptx_stop(&first, first_lane, DEADLOCK, "%s cannot complete, since threads that it waits for never come", what);
}

/* Until each thread has exited, is held, or has had its share of the round. */
static void run_block(Block *block)
{
    u32 resting = 0;
    for (Warp *warp = block->warps; warp < block->warps + warp_count; warp++)
        warp->resting = warp->trips = 0;
    for (int has_run = 1; has_run;) {
        has_run = 0;
        for (u32 turn = 0; turn < warp_count; turn++) {
            Warp *warp = &block->warps[call->options & REVERSED_WARPS ? warp_count - 1 - turn : turn];
            u32 opened = block->barriers_opened;
            if (ready_lanes(warp))
                take_turn(warp), has_run = 1, resting |= warp->resting;
            /* Between two barriers the warps always go in the same order, so that the reverse swaps each pair. */
            if (opened != block->barriers_opened)
                break;
        }
    }
    if (block->live_warps && !resting)
        report_deadlock(block);
}

static u64 variable_size(const Area *variable)
{
    return variable->size ?: variable->space == SHARED ? ptx_shape.shared : 0;
}

static u64 warp_bytes(void) { return kernel->register_bytes + SPARE_REGISTERS * REGISTER_BYTES; }

static u64 block_bytes(void)
{
    u64 bytes = kernel->variable_count * sizeof(Area) + warp_count * (sizeof(Warp) + warp_bytes()) + 128;
    for (const Area *variable = kernel->variables; variable < kernel->variables + kernel->variable_count; variable++) {
        u64 size = variable_size(variable);
        bytes += 64 + (variable->space == SHARED ? size + tracking_bytes(size) : 2 * size * threads);
    }
    return bytes;
}

static void place_variable(Block *block, Area *variable)
{
    u64 size = variable->size = variable_size(variable);
    if (variable->space == SHARED)
        return fill_with_poison(variable->bytes = take(&block->pool, size), size, variable->start + block->number);
    variable->bytes = take(&block->pool, 2 * size * threads);
    for (u32 thread = 0; thread < threads; thread++) {
        u8 *bytes = variable->bytes + 2 * size * thread;
        fill_with_poison(bytes, size, thread), memset(bytes + size, 0, size);
    }
}

static void begin_block(Block *block, u32 number)
{
    Party place = party_of(number, 0, 0, 0, 0);
    *block = (Block){
        number, {place.block[0], place.block[1], place.block[2]}, ones(warp_count), now(), now(), .pool = block->pool};
    empty_pool(&block->pool, block_bytes());
    block->variables = take(&block->pool, kernel->variable_count * sizeof(Area));
    for (u64 at = 0; at < kernel->variable_count; at++)
        block->variables[at] = kernel->variables[at], place_variable(block, &block->variables[at]);
    block->warps = take_zeros(&block->pool, warp_count * sizeof(Warp));
    for (u32 at = 0; at < warp_count; at++) {
        Warp *warp = &block->warps[at];
        warp->files[0] = take(&block->pool, warp_bytes()), warp->files[1] = (u8 *)kernel->constants;
        warp->block = block, warp->block_index = block->index, warp->number = at,
        warp->live = ones(MIN(threads - at * LANES, LANES));
        fill_with_poison(warp->files[0], kernel->poisoned_bytes, at);
    }
}

static u64 hash_of(u64 hash, const void *start, u64 size)
{
    for (const u32 *word = start; size; size -= sizeof *word)
        hash = (hash ^ *word++) * 0x9e3779b97f4a7c15, hash ^= hash >> 32;
    return hash;
}

static u64 hash_block(u64 hash, const Block *block)
{
    FOR_LANES(at, block->live_warps) {
        const Warp *warp = &block->warps[at];
        hash =
            hash_of(hash_of(hash, warp->files[0], kernel->register_bytes), warp->pcs, sizeof warp->pcs) + warp->carry;
    }
    return hash;
}
