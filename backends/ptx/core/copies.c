/* Asynchronous copies and mbarriers. Bytes move at once, but count as in flight until something has waited for them. */

static void append(u32 *first, u32 *last, Stamp stamp)
{
    *(*first ? &events[*last].next : first) = stamp / LANES;
    *last = stamp / LANES;
}

u32 ptx_begin_flight(Access *access, enum Queue number, u32 lanes)
{
    __auto_type queue = &access->warp->queues[number];
    access->manner = ASYNCHRONOUS;
    add_event(access);
    Event *event = event_of(access->stamp);
    event->group = queue->groups[__builtin_ctz(lanes)];
    FOR_LANES(lane, lanes)
        event->pending |= (u32)(queue->groups[lane] == event->group) << lane;
    append(&queue->first, &queue->last, access->stamp);
    return event->pending;
}

void ptx_commit(Warp *warp, enum Queue queue, u32 lanes)
{
    FOR_LANES(lane, lanes)
        warp->queues[queue].groups[lane]++;
}

void ptx_wait(Warp *warp, enum Queue number, u32 lanes, int kept)
{
    __auto_type queue = &warp->queues[number];
    for (u32 *link = &queue->first; *link;) {
        Event *event = &events[*link];
        u32 pending = event->pending;
        FOR_LANES(lane, lanes & pending)
            if ((int)(queue->groups[lane] - event->group) > kept)
                event->pending &= ~(1u << lane);
        /* An event has one time. Where its lanes wait apart, the earliest raises no false alarm. */
        if (event->pending != pending && event->time == *link * LANES)
            event->time = tick();
        if (event->pending)
            queue->last = *link, link = &event->next;
        else
            *link = event->next;
    }
}

/* It is opaque, so its layout is ours. */
typedef struct MBarrier {
    u64 expected : 20, pending : 20;
    s64 bytes : 23;
    u64 phase : 1;
} MBarrier;

/* What its arrivals have released so far, and after that what its last finished phase did. */
static Knowledge *mbarrier_knowledge(Access *access, int lane, u64 address)
{
    ptx_require_alignment(access, lane, address, sizeof(MBarrier));
    Area *area = nearest_area(access->warp->block, address);
    if (area->space != SHARED || !allows(area, address, sizeof(MBarrier), MAY_WRITE))
        ptx_stop(access, lane, FAULT, "an mbarrier lies outside shared memory");
    return released_at(access, area, address);
}

void ptx_mbarrier_init(Access *access, int lane, u64 address, u32 count)
{
    memset(mbarrier_knowledge(access, lane, address), 0, 2 * sizeof(Knowledge));
    if (!count || count >> 20)
        ptx_stop(access, lane, FAULT, "an mbarrier cannot expect %u arrivals", count);
    ptx_write(access, lane, address, sizeof(MBarrier), &(MBarrier){count, count});
}

static MBarrier read_mbarrier(Access *access, int lane, u64 address)
{
    MBarrier barrier;
    Access reading = {access->warp, access->instruction, STRONG};
    ptx_read(&reading, lane, address, sizeof barrier, &barrier);
    if (reading.is_noted)
        ptx_stop(access, lane, FAULT, "an mbarrier is used before it is initialised");
    return barrier;
}

static u32 update_mbarrier(Access *access, int lane, u64 address, s32 arrivals, s32 bytes, s32 dropped,
                           Knowledge landed)
{
    Knowledge *knowledge = mbarrier_knowledge(access, lane, address);
    MBarrier barrier = read_mbarrier(access, lane, address);
    u32 phase = barrier.phase;
    if (arrivals > (s32)barrier.pending)
        ptx_stop(access, lane, FAULT, "more threads arrive at an mbarrier than it expects");
    barrier.pending -= arrivals, barrier.bytes += bytes, barrier.expected -= dropped;
    if (!barrier.pending && !barrier.bytes)
        barrier.pending = barrier.expected, barrier.phase = !phase;
    ptx_write(&(Access){access->warp, access->instruction, STRONG | UPDATE}, lane, address, sizeof barrier, &barrier);
    knowledge[0] = release(access->warp, 1u << lane, join(knowledge[0], landed));
    if (barrier.phase != phase)
        knowledge[1] = knowledge[0];
    return phase;
}

u32 ptx_mbarrier_update(Access *access, int lane, u64 address, s32 arrivals, s32 bytes, s32 dropped)
{
    return update_mbarrier(access, lane, address, arrivals, bytes, dropped, 0);
}

u32 ptx_mbarrier_test(Access *access, int lane, u64 address, u32 parity)
{
    Knowledge *knowledge = mbarrier_knowledge(access, lane, address);
    u32 has_ended = read_mbarrier(access, lane, address).phase != parity % 2;
    if (has_ended)
        acquire(access->warp, 1u << lane, knowledge[1]);
    else
        access->warp->has_polled = 1;
    return has_ended;
}

/* Bulk copies and the matrices of `wgmma` go in pieces of this many bytes. */
enum { PIECE = 16 };

/* Rows of 32, 64 or 128 bytes, for a `mode` of 1, 2 or 3. */
INLINE u64 swizzled(u64 address, int mode) { return address ^ (address >> 7 & ones(mode)) << 4; }

typedef struct Bulk {
    Access *from, *to;
    int lane, is_load;
} Bulk;

/* Only the first `inside` bytes of a piece lie in the tensor. A load fills the others from `fill`. */
static void copy_piece(const Bulk *bulk, u64 shared, u64 global, u32 inside, u16 fill)
{
    u16 piece[PIECE / 2] = {fill, fill, fill, fill, fill, fill, fill, fill};
    ptx_read(bulk->from, bulk->lane, bulk->is_load ? global : shared, inside, piece);
    ptx_write(bulk->to, bulk->lane, bulk->is_load ? shared : global, bulk->is_load ? PIECE : inside, piece);
}

static u32 copy_run(const Bulk *bulk, u64 shared, u64 global, u32 size)
{
    ptx_require_alignment(bulk->from, bulk->lane, shared | global | size, PIECE);
    for (u32 at = 0; at < size; at += PIECE)
        copy_piece(bulk, shared + at, global + at, PIECE, 0);
    return size;
}

static u32 copy_box(const Bulk *bulk, u64 shared, u64 map_address, const s32 *origin, u32 rank)
{
    static const u8 widths[] = {1, 2, 4, 4, 8, 8, 2, 4, 4, 8, 2};
    /* Repeated, it is a NaN in every float type. */
    enum { NAN_FILL = 0x7ff7, FIRST_FLOAT = 6, MOST_IN_BOX = 256 };
    Access *access = &(Access){bulk->from->warp, bulk->from->instruction};
    TensorMap map;
    int lane = bulk->lane;
    ptx_require_alignment(access, lane, map_address, 64);
    ptx_require_alignment(access, lane, shared, 128);
    ptx_read(access, lane, map_address, sizeof map, &map);
    u64 size = 1, misfit = map.global_address;
    for (u32 axis = 0; axis < rank; axis++) {
        if (map.rank + 1 != rank || map.box_dim[axis] - 1 >= MOST_IN_BOX || !map.global_dim[axis])
            ptx_stop(access, lane, FAULT, "a tensor descriptor is misused: its rank, shape or box is not valid");
        if (map.element_stride[axis] > 1 || map.interleave_layout || map.swizzle_mode > 3 ||
            map.elemtype >= sizeof widths)
            ptx_stop(access, lane, UNSUPPORTED,
                     "a tensor map with element strides, interleaving, tf32 or packed elements");
        size *= map.box_dim[axis], misfit |= axis ? map.global_stride[axis - 1] : 0;
    }
    if (map.fill_mode && map.elemtype < FIRST_FLOAT)
        ptx_stop(access, lane, FAULT,
                 "a tensor descriptor is misused: only floats of 16 bits or more can be filled with NaN");
    u32 width = widths[map.elemtype], row_bytes = map.box_dim[0] * width;
    if ((misfit | row_bytes | (s64)origin[0] * width) % PIECE || (size *= width) > MOST_SHARED)
        ptx_stop(access, lane, FAULT,
                 "a tensor descriptor is misused: its address, strides, rows and first column must be aligned to %d "
                 "bytes, and its box fit in shared memory",
                 PIECE);
    for (u32 at = 0; at < size; at += PIECE) {
        s64 column = (s64)origin[0] * width + at % row_bytes, global = map.global_address + column;
        s64 inside = column < 0 ? 0 : MAX(MIN((s64)map.global_dim[0] * width - column, PIECE), 0);
        for (u32 axis = 1, rest = at / row_bytes; axis < rank; rest /= map.box_dim[axis++]) {
            s64 index = (s64)origin[axis] + rest % map.box_dim[axis];
            inside = index < 0 || index >= map.global_dim[axis] ? 0 : inside;
            global += index * map.global_stride[axis - 1];
        }
        copy_piece(bulk, swizzled(shared + at, map.swizzle_mode), global, inside, map.fill_mode ? NAN_FILL : 0);
    }
    return size;
}

static u32 copy_bulk(const Bulk *bulk, u64 shared, u64 global, const s32 *origin, u32 size_or_rank)
{
    return origin ? copy_box(bulk, shared, global, origin, size_or_rank) : copy_run(bulk, shared, global, size_or_rank);
}

void ptx_bulk_load(Access *access, int lane, u64 shared, u64 global, const s32 *origin, u32 size_or_rank, u64 barrier)
{
    Block *block = access->warp->block;
    Access from = {access->warp, access->instruction},
           to = {access->warp, access->instruction, ASYNCHRONOUS | SIGNALLED};
    add_event(&to);
    event_of(to.stamp)->pending = ~0u;
    append(&block->first_load, &block->last_load, to.stamp);
    s32 size = copy_bulk(&(Bulk){&from, &to, lane, 1}, shared, global, origin, size_or_rank);
    update_mbarrier(access, lane, barrier, 0, -size, 0, add_node((Node){.block = NO_BLOCK, .load = to.stamp / LANES}));
}

void ptx_bulk_store(Access *access, int lane, u64 shared, u64 global, const s32 *origin, u32 size_or_rank)
{
    Access from = {access->warp, access->instruction}, to = from;
    ptx_begin_flight(&from, BULK_READS, 1u << lane), ptx_begin_flight(&to, BULK_WRITES, 1u << lane);
    copy_bulk(&(Bulk){&from, &to, lane, 0}, shared, global, origin, size_or_rank);
}

/* As "Shared Memory Matrix Layout" in the PTX manual has it. Only 16-bit elements can be transposed. */
void ptx_read_matrix(Access *access, u64 descriptor, int is_transposed, u32 first_row, u32 rows, u8 (*bytes)[32])
{
    u64 start = SHARED_WINDOW + (descriptor & 0x3fff) * PIECE;
    u32 leading = (descriptor >> 16 & 0x3fff) * PIECE, stride = (descriptor >> 32 & 0x3fff) * PIECE;
    u32 mode = -(descriptor >> 62) & 3, row_bytes = PIECE << mode;
    if (descriptor >> 49 & 7)
        ptx_stop(access, 0, UNSUPPORTED, "a matrix descriptor with a base offset");
    for (u32 piece = 0; piece < 2 * rows; piece++) {
        u16 elements[PIECE / 2];
        u32 row = is_transposed ? piece / 16 * 8 : piece / 2, k = is_transposed ? piece % 16 : piece % 2,
            at = first_row + row;
        u32 offset = !is_transposed ? at % 8 * row_bytes + at / 8 * stride + k * (mode ? PIECE : leading)
                     : mode ? 2 * at % row_bytes + 2 * at / row_bytes * leading + k % 8 * row_bytes + k / 8 * stride
                            : at / 8 * stride + k % 8 * PIECE + k / 8 * leading;
        ptx_read(access, 0, swizzled(start + offset, mode), PIECE,
                 is_transposed ? (u8 *)elements : bytes[row] + k * PIECE);
        for (int element = 0; is_transposed && element < PIECE / 2; element++)
            memcpy(bytes[row + element] + 2 * k, &elements[element], 2);
    }
}
