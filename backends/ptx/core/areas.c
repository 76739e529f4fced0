/* Finds the area of an address, and keeps the global memory that is no buffer of a case. */

enum { RED_ZONE = 4096, NEAR = 16 << 10, MOST_FREED = 256 << 20 };
#define MOST_ALLOCATED ((u64)4 << 30)

/* By address. One that is freed stays until the next call, so that a use of it can be told. */
static Area **allocations;
static u64 allocation_count, allocated_bytes, freed_bytes;

/* How many start at or before this address. */
static u64 allocations_up_to(u64 address)
{
    u64 low = 0, high = allocation_count;
    while (low < high) {
        u64 middle = (low + high) / 2;
        if (allocations[middle]->start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void drop_freed(void)
{
    u64 kept = 0;
    for (u64 at = 0; freed_bytes && at < allocation_count; at++) {
        if (allocations[at]->allowed)
            allocations[kept++] = allocations[at];
        else
            free(allocations[at]);
    }
    allocation_count = freed_bytes ? kept : allocation_count, freed_bytes = 0;
}

/* Makes room to list one more. */
static int grow_allocations(void)
{
    if (freed_bytes > MOST_FREED && !ptx_status.records)
        drop_freed();
    Area **grown = realloc(allocations, (allocation_count + 1) * sizeof *grown);
    allocations = grown ?: allocations;
    return !!grown;
}

static void list_allocation(Area *area)
{
    u64 at = allocations_up_to(area->start);
    memmove(allocations + at + 1, allocations + at, (allocation_count++ - at) * sizeof area);
    allocations[at] = area, allocated_bytes += area->size;
}

/* A copy that is never freed, since an area may outlive whoever made it, and a record may outlive the area. */
static const char *kept_name(const char *name)
{
    static struct Name { struct Name *next; char text[]; } *names;
    for (struct Name *each = names; each; each = each->next)
        if (!strcmp(each->text, name))
            return each->text;
    struct Name *added = malloc(sizeof *added + strlen(name) + 1);
    if (!added)
        return "an allocation";
    added->next = names, names = added;
    return strcpy(added->text, name);
}

void *ptx_allocate(u64 size, u64 allowed, const char *name, int is_shared_with_host)
{
    u64 traced = !is_shared_with_host && call->options & TRACE_UNWRITTEN_READS ? size : 0;
    Area *area;
    if (!grow_allocations() || size > MOST_ALLOCATED - MIN(allocated_bytes, MOST_ALLOCATED) ||
        posix_memalign((void **)&area, RED_ZONE, size + 3 * RED_ZONE + traced))
        return 0;
    u64 start = (u64)area + 2 * RED_ZONE;
    *area = (Area){start, size, allowed, 0, start - RED_ZONE, start + size + RED_ZONE, kept_name(name), GLOBAL, (u8 *)start};
    area->is_written = traced ? memset((void *)area->high, 0, traced) : 0;
    fill_with_poison((void *)area->low, area->high - area->low, size);
    list_allocation(area);
    return area->bytes;
}

/* For bytes that another allocator owns. Kernels see them at `start`, where nothing is mapped, until `ptx_free`. */
Area *ptx_adopt(u64 start, u64 size, u8 *bytes, const char *name)
{
    Area *area = grow_allocations() ? malloc(sizeof *area) : 0;
    if (area)
        *area = (Area){start, size, MAY_READ | MAY_WRITE, 0, 0, 0, kept_name(name), GLOBAL, bytes}, list_allocation(area);
    return area;
}

int ptx_free(void *start)
{
    u64 at = allocations_up_to((u64)start);
    Area *area = at ? allocations[at - 1] : 0;
    if (!area || area->start != (u64)start || !area->allowed)
        return 0;
    area->allowed = 0, area->name = "memory that was freed";
    allocated_bytes -= area->size, freed_bytes += area->size + 3 * RED_ZONE;
    return 1;
}

INLINE u64 gap_to(const Area *area, u64 address)
{
    return address < area->start                ? area->start - address
           : address - area->start < area->size ? 0
                                                : address - area->start - area->size + 1;
}

/* The one that holds the address, or else one nearby, or else `nowhere`. `block` is null for the host. */
static Area *nearest_area(const Block *block, u64 address)
{
    static Area nowhere = {.name = ""};
    Area *best = &nowhere;
    int is_global = address < SHARED_WINDOW - NEAR || address >= LOCAL_WINDOW + ((u64)1 << 33);
    u64 least = is_global ? NEAR : (u64)1 << 33;
#define CONSIDER(area)                                       \
    if (gap_to(area, address) < least) {                     \
        if (!(least = gap_to(best = area, address)))         \
            return best;                                     \
    }
    if (!is_global) {
        for (u64 at = 0; block && at < kernel->variable_count; at++)
            CONSIDER(&block->variables[at]);
        return best;
    }
    for (u64 at = 0; at < call->buffer_count; at++)
        CONSIDER(&call->buffers[at]);
    if (block)
        CONSIDER(&kernel->parameters);
    for (u64 after = allocations_up_to(address), at = after - !!after; at <= after && at < allocation_count; at++)
        CONSIDER(allocations[at]);
#undef CONSIDER
    return best;
}

u64 ptx_widened(u32 address)
{
    u64 best = kernel->parameters.start + (s32)(address - kernel->parameters.start);
    u64 least = gap_to(&kernel->parameters, best);
    for (u64 at = 0; least && at < allocation_count; at++) {
        u64 whole = allocations[at]->start + (s32)(address - allocations[at]->start);
        if (allocations[at]->allowed == MAY_READ && gap_to(allocations[at], whole) < least)
            least = gap_to(allocations[at], best = whole);
    }
    return best;
}

INLINE int allows(const Area *area, u64 address, u64 size, int need)
{
    u64 offset = address - area->start;
    if (offset >= area->size || size > area->size - offset)
        return 0;
    if (!area->mask)
        return area->allowed & need;
    for (u64 at = 0; at < size; at++)
        need &= area->mask[offset + at];
    return need;
}

/* An instruction gets one record for each side of each area, which grows while the strays are neighbours. */
static void report_stray(Party party, const Area *area, u64 address, u64 size)
{
    for (Record *old = ptx_records + ptx_status.records; old-- > ptx_records;) {
        if (old->sort != STRAY || old->party.pc != party.pc || old->party.kernel != party.kernel ||
            old->area.start != area->start || (old->address < area->start) != (address < area->start))
            continue;
        if (address == old->address + old->size || address + size == old->address)
            old->address = MIN(old->address, address), old->size += size;
        return;
    }
    Record *record = add_record(STRAY, party);
    record->address = address, record->size = size, record->area = *area;
}

void ptx_check_host_access(const void *start, u64 size, int need, int is_device, void *caller)
{
    u64 address = (u64)start;
    const Area *area = nearest_area(0, address);
    int is_ours = area->low <= address && address < area->high;
    int is_allowed = allows(area, address, size, need);
    if (is_allowed && need == MAY_WRITE && area->is_written)
        memset(area->is_written + (address - area->start), 1, size);
    if (!size || is_allowed || !(is_device || is_ours))
        return;
    report_stray((Party){.pc = (u64)caller, .is_write = need == MAY_WRITE}, area, address, size);
    if (!is_ours || size > area->high - address)
        cut_short();
}
