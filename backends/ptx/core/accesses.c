/* Loads and stores. Each is checked for alignment, against its area, and for races. */

/* A kernel that has lost its way may never end. */
enum { MOST_STRAYS = 1 << 18 };
static u64 stray_count;

void ptx_require_alignment(Access *access, int lane, u64 address, u32 alignment)
{
    if (address % alignment)
        ptx_stop(access, lane, FAULT, "an access that must be aligned to %u bytes is misaligned, which faults on a GPU",
                 alignment);
}

/* One in a red zone goes ahead, and so does the part of any other that is inside, so the report shows its effect. */
static void stray(Access *access, int lane, u64 address, u32 size, u8 *value, int is_write)
{
    const Area *area = access->area;
    report_stray(party_in(access, lane, is_write), area, address, size);
    if (++stray_count > MOST_STRAYS)
        cut_short();
    int is_there = area->low <= address && address < area->high && size <= area->high - address;
    if (is_there && is_write)
        memcpy(area->bytes + (address - area->start), value, size);
    else if (is_there)
        memcpy(value, area->bytes + (address - area->start), size);
    else if (!is_write)
        fill_with_poison(value, size, address);
    for (u32 at = 0; !is_there && at < size; at++) {
        if (allows(area, address + at, 1, MAY_WRITE))
            is_write ? ptx_write(access, lane, address + at, 1, value + at)
                     : ptx_read(access, lane, address + at, 1, value + at);
    }
}

INLINE void invert(u8 *bytes, u32 size, u8 inversion)
{
    for (u32 at = 0; at < size; at++)
        bytes[at] ^= inversion;
}

INLINE void trace(Access *access, int lane, u8 *is_written, u32 size, u8 *value, int is_write)
{
    for (u32 at = 0; at < size; at++) {
        if (is_write)
            is_written[at] = 1;
        else if (!is_written[at])
            value[at] ^= note_unwritten_read(access, lane);
    }
}

/* Each thread has its own bytes, and after them one for each that says whether it has been written. */
INLINE void move_local(Access *access, int lane, u64 offset, u32 size, u8 *value, int is_write)
{
    const Area *area = access->area;
    u8 *bytes = area->bytes + 2 * area->size * (access->warp->number * LANES + lane) + offset;
    changes += is_write && memcmp(bytes, value, size);
    memcpy(is_write ? bytes : value, is_write ? value : bytes, size);
    trace(access, lane, bytes + area->size, size, value, is_write);
}

static void signal_through(Access *access, int lane, u64 address)
{
    Warp *warp = access->warp;
    Knowledge *released = released_at(access, access->area, address);
    if (access->manner & ACQUIRES)
        acquire(warp, 1u << lane, *released), warp->has_polled = 1;
    if (access->manner & RELEASES)
        *released = release(warp, 1u << lane, *released);
}

/* `size` is a power of two, at most that of the widest cell. */
INLINE void move(Access *access, int lane, u64 address, u32 size, u8 *value, int is_write)
{
    int need = is_write ? MAY_WRITE : MAY_READ;
    Area *area = access->area;
    if (!area || !allows(area, address, size, need)) {
        area = access->area = nearest_area(access->warp->block, address);
        if (!allows(area, address, size, need))
            return stray(access, lane, address, size, value, is_write);
    }
    if (area->space == LOCAL)
        return move_local(access, lane, address - area->start, size, value, is_write);
    u8 *bytes = area->bytes + (address - area->start);
    if (!is_write)
        memcpy(value, bytes, size);
    if (!(area->allowed & MAY_WRITE))
        return;
    if (area->is_written)
        trace(access, lane, area->is_written + (address - area->start), size, value, is_write);
    if (!access->stamp)
        add_event(access);
    Page *page = page_at(access, area, address, size);
    u32 width = 1 << page->shift;
    Cell *cell = &page->cells[address % PAGE_BYTES >> page->shift];
    if (is_write) {
        int is_same = !memcmp(bytes, value, size);
        for (u32 at = 0; at < size; at += width, cell++) {
            int is_same_here = is_same || (width < size && cell->write && !memcmp(bytes + at, value + at, width));
            track_write(access, lane, area, address + at, cell, is_same_here);
        }
        memcpy(bytes, value, size);
        changes += !is_same;
    } else {
        for (u32 at = 0; at < size; at += width, cell++)
            if (track_read(access, lane, area, address + at, cell))
                invert(value + at, width, 255);
    }
    if (access->manner & (ACQUIRES | RELEASES) && kernel->acquires)
        signal_through(access, lane, address);
}

INLINE void move_lanes(Access *access, u32 lanes, const u64 *addresses, u32 size, u8 *values, int is_write)
{
    FOR_LANES(lane, lanes) {
        if (addresses[lane] % size)
            ptx_require_alignment(access, lane, addresses[lane], size);
        for (u32 at = 0; at < size; at += WIDEST_CELL)
            move(access, lane, addresses[lane] + at, MIN(size, WIDEST_CELL), values + lane * size + at, is_write);
    }
}

/* With a constant size, each copy is one instruction. */
INLINE void move_lanes_by_size(Access *access, u32 lanes, const u64 *addresses, u32 size, u8 *values, int is_write)
{
    switch (size) {
    case 1: return move_lanes(access, lanes, addresses, 1, values, is_write);
    case 2: return move_lanes(access, lanes, addresses, 2, values, is_write);
    case 4: return move_lanes(access, lanes, addresses, 4, values, is_write);
    case 8: return move_lanes(access, lanes, addresses, 8, values, is_write);
    case 16: return move_lanes(access, lanes, addresses, 16, values, is_write);
    default: return move_lanes(access, lanes, addresses, size, values, is_write);
    }
}

void ptx_load(Access *access, u32 lanes, const u64 *addresses, u32 size, void *values)
{
    move_lanes_by_size(access, lanes, addresses, size, values, 0);
}

void ptx_store(Access *access, u32 lanes, const u64 *addresses, u32 size, const void *values)
{
    move_lanes_by_size(access, lanes, addresses, size, (u8 *)values, 1);
}

INLINE void move_bytes(Access *access, int lane, u64 address, u64 size, u8 *bytes, int is_write)
{
    for (u64 done = 0, part; done < size; done += part) {
        part = 1 << MIN(__builtin_ctzll((address + done) | WIDEST_CELL), top_bit(size - done));
        move(access, lane, address + done, part, bytes + done, is_write);
    }
}

void ptx_read(Access *access, int lane, u64 address, u64 size, void *bytes)
{
    move_bytes(access, lane, address, size, bytes, 0);
}

void ptx_write(Access *access, int lane, u64 address, u64 size, const void *bytes)
{
    move_bytes(access, lane, address, size, (u8 *)bytes, 1);
}

void ptx_peek(Access *access, int lane, u64 address, u32 size, void *value)
{
    ptx_require_alignment(access, lane, address, size);
    Area *area = nearest_area(access->warp->block, address);
    if (area->space == LOCAL)
        ptx_stop(access, lane, FAULT, "an atomic operation on local memory, which faults on a GPU");
    if (!allows(area, address, size, MAY_READ))
        return fill_with_poison(value, size, address);
    memcpy(value, area->bytes + (address - area->start), size);
    if (area->is_written)
        trace(access, lane, area->is_written + (address - area->start), size, value, 0);
    if (area->space == SHARED) {
        const Page *page = page_at(access, area, address, size);
        if (!page->cells[address % PAGE_BYTES >> page->shift].write)
            invert(value, size, note_unwritten_read(access, lane));
    }
}

void ptx_assertion_failed(Access *access, int lane, u64 message)
{
    const Area *area = nearest_area(0, message);
    int room = allows(area, message, 1, MAY_READ) ? MIN(area->start + area->size - message, 200) : 0;
    ptx_stop(access, lane, ASSERTION, "%.*s", room, room ? (char *)area->bytes + (message - area->start) : "");
}
