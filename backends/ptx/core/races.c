/* Remembers who has touched each piece of memory that can be written, and reports two accesses that nothing orders. */

/* The last write and the last read, each with an earlier one that may race with others than it does. */
typedef struct Cell {
    Stamp write, other_write, read, other_read;
} Cell;

/* A page has a cell for each 2^shift bytes, as many as the narrowest access to it so far. */
typedef struct Page {
    Cell *cells;
    /* By byte: what was released by writing there. */
    Knowledge *released;
    u32 shift;
} Page;

enum { PAGE_BYTES = 1024, WIDEST_CELL = 16 };
enum Distance { ORDERED, OTHER_LANE, OTHER_WARP, OTHER_BLOCK, IN_FLIGHT };

static Pool global_pool;

INLINE u64 page_count(u64 size) { return size / PAGE_BYTES + 2; }

/* The most that the pages of an area can take, with cells of each width in turn. */
static u64 tracking_bytes(u64 size)
{
    return page_count(size) * (sizeof(Page) + PAGE_BYTES * (2 * sizeof(Cell) + sizeof(Knowledge))) + 64;
}

static Pool *pool_of(const Access *access, const Area *area)
{
    return area->space == SHARED ? &access->warp->block->pool : &global_pool;
}

static void refine(Page *page, u32 shift, Pool *pool)
{
    u32 count = PAGE_BYTES >> shift;
    Cell *cells = take(pool, count * sizeof(Cell));
    if (page->cells) {
        for (u32 at = 0; at < count; at++)
            cells[at] = page->cells[at >> (page->shift - shift)];
    } else {
        memset(cells, 0, count * sizeof(Cell));
        beat();
    }
    page->cells = cells, page->shift = shift;
}

INLINE Page *page_at(const Access *access, Area *area, u64 address, u32 size)
{
    if (area->launch != launch_number)
        area->pages = take_zeros(pool_of(access, area), page_count(area->size) * sizeof(Page)),
        area->launch = launch_number;
    Page *page = &area->pages[address / PAGE_BYTES - area->start / PAGE_BYTES];
    if (!page->cells || 1u << page->shift > size)
        refine(page, __builtin_ctz(size), pool_of(access, area));
    return page;
}

static Knowledge *released_at(const Access *access, Area *area, u64 address)
{
    Page *page = page_at(access, area, address, WIDEST_CELL);
    if (!page->released)
        page->released = take_zeros(pool_of(access, area), PAGE_BYTES * sizeof(Knowledge));
    return &page->released[address % PAGE_BYTES];
}

/* As far as barriers of whole blocks and warps tell. */
INLINE enum Distance distance(const Access *access, int lane, const Area *area, Stamp stamp)
{
    const Warp *warp = access->warp;
    if (stamp < (area->space == SHARED ? warp->block->floor : 1))
        return ORDERED;
    const Event *event = event_of(stamp);
    if (event->pending >> stamp % LANES & 1)
        return IN_FLIGHT;
    if (event->block != warp->block->number)
        return OTHER_BLOCK;
    if (event->time < warp->block->synced)
        return ORDERED;
    if (event->warp != warp->number)
        return OTHER_WARP;
    int is_in_step = area->space == GLOBAL && call->options & TILED && stamp < access->stamp;
    return event->time < warp->synced || stamp % LANES == lane || is_in_step ? ORDERED : OTHER_LANE;
}

static int is_unordered(const Access *access, int lane, enum Distance distance, Stamp stamp)
{
    u32 theirs = event_of(stamp)->manner, ours = access->manner;
    int are_atomic = theirs & ours & STRONG && !(distance == OTHER_BLOCK && (theirs | ours) & BLOCK_SCOPE);
    return !are_atomic && !knows_of(access->warp, lane, stamp);
}

INLINE int races(const Access *access, int lane, const Area *area, Stamp stamp)
{
    enum Distance apart = distance(access, lane, area, stamp);
    return apart && is_unordered(access, lane, apart, stamp);
}

/* Returns its sort. */
static int report_race(const Access *access, int lane, int is_write, const Area *area, u64 address, Stamp other,
                       int other_is_write)
{
    const Event *event = event_of(other);
    int is_suspected = call->options & TILED && area->space == GLOBAL && !(is_write && other_is_write) &&
                       event->block == access->warp->block->number;
    int sort = is_suspected ? SUSPECTED_RACE : RACE, alike = 0;
    for (Record *old = ptx_records; old < ptx_records + ptx_status.records; old++) {
        alike += old->sort == sort;
        if (old->sort == sort && old->party.pc == pc_of(access) && old->other.pc == event->pc &&
            old->party.kernel == kernel)
            return sort;
    }
    /* Unrolled code has very many pairs of instructions. */
    if (alike < MOST_RECORDS / 4) {
        Record *record = add_record(sort, party_in(access, lane, is_write));
        u32 manner = event->manner & (event->pending >> other % LANES & 1 ? ~0u : ~(u32)ASYNCHRONOUS);
        record->other = party_of(event->block, event->warp * LANES + other % LANES, event->pc, other_is_write, manner);
        record->address = address, record->area = *area;
    }
    return sort;
}

INLINE void keep_farther(const Access *access, int lane, const Area *area, Stamp *kept, Stamp displaced)
{
    enum Distance apart = distance(access, lane, area, displaced);
    if (apart && (!*kept || apart >= distance(access, lane, area, *kept)))
        *kept = displaced;
}

INLINE int is_plain(Stamp stamp) { return stamp && !(event_of(stamp)->manner & STRONG); }

/* Returns the write that a read races with, or 0. */
static Stamp racing_write(const Access *access, int lane, const Area *area, const Cell *cell)
{
    int last = races(access, lane, area, cell->write), other = races(access, lane, area, cell->other_write);
    if (!is_plain(cell->write) || !cell->other_write)
        return last ? cell->write : other ? cell->other_write : 0;
    /* Several threads wrote this value, and one that the reader comes after is enough. Two of them are known. */
    enum Distance nearest =
        MIN(distance(access, lane, area, cell->write), distance(access, lane, area, cell->other_write));
    return last && other && nearest >= (is_interleaved ? IN_FLIGHT : OTHER_WARP) ? cell->write : 0;
}

/* Returns what to XOR the bytes with. */
INLINE u8 track_read(Access *access, int lane, const Area *area, u64 address, Cell *cell)
{
    u8 inversion = 0;
    Stamp write, displaced = cell->read;
    if (!cell->write) {
        inversion = area->space == SHARED ? note_unwritten_read(access, lane) : 0;
    } else if ((cell->other_write || distance(access, lane, area, cell->write)) &&
               (write = racing_write(access, lane, area, cell))) {
        int sort = report_race(access, lane, 0, area, address, write, 1);
        inversion = sort == SUSPECTED_RACE && call->options & INVERT_SUSPECTED_READS ? 255 : 0;
    }
    cell->read = access->stamp + lane;
    keep_farther(access, lane, area, &cell->other_read, displaced);
    return inversion;
}

static void track_later_write(const Access *access, int lane, const Area *area, u64 address, Cell *cell,
                              int is_same_value)
{
    Stamp last = cell->write, writes[] = {last, cell->other_write}, reads[] = {cell->read, cell->other_read};
    /* The copies that Triton's threads hold of a sum can differ in the last bit, and all are stored. Any will do. */
    is_same_value |= call->options & TILED && area->space == SHARED && last && event_of(last)->pc == pc_of(access);
    if (is_same_value && races(access, lane, area, last) && !((access->manner | event_of(last)->manner) & UPDATE)) {
        keep_farther(access, lane, area, &cell->other_write, last);
        return;
    }
    /* After a plain write, the other is one of the same value. Writing that once more changes nothing between them. */
    int is_repeated = is_same_value && is_plain(last) && !(access->manner & STRONG);
    for (int at = 0; at < 2; at++) {
        if (!is_repeated && races(access, lane, area, writes[at]))
            report_race(access, lane, 1, area, address, writes[at], 1);
        if (races(access, lane, area, reads[at]))
            report_race(access, lane, 1, area, address, reads[at], 0);
    }
    /* Atomics do not race with each other, so each of them must come after the last plain write by itself. */
    if (!(access->manner & STRONG))
        *cell = (Cell){.other_write = is_repeated ? cell->other_write : 0};
    else if (is_plain(last))
        cell->other_write = last;
    else if (!is_plain(cell->other_write) ||
             (area->space == SHARED && !distance(access, lane, area, cell->other_write)))
        keep_farther(access, lane, area, &cell->other_write, last);
}

INLINE void track_write(const Access *access, int lane, const Area *area, u64 address, Cell *cell, int is_same_value)
{
    if (cell->write | cell->read)
        track_later_write(access, lane, area, address, cell, is_same_value);
    cell->write = access->stamp + lane;
}
