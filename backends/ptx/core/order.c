/*
 * Which accesses happen before which. Barriers of a whole block or warp only move a time. All other order, as through
 * atomics, mbarriers and partial barriers, is a graph that is searched only when two accesses would race without it.
 */

/* One instruction of one warp that touches memory which can be written. */
typedef struct Event {
    u32 block, pc;
    /* When it ended, and the lanes for which it has not. */
    Stamp time;
    u32 pending;
    /* Of asynchronous work: what follows it in its list, and its group. */
    u32 next, group;
    u8 warp, manner;
} Event;

/* Whoever holds a node comes after the accesses that it covers, and after those of its parents. */
typedef struct Node {
    Stamp time;
    Knowledge parents[2];
    /* It covers `lanes` up to `time`, their warp to `warp_time` and their block to `block_time`; or a bulk load. */
    u32 block, warp, lanes;
    Stamp warp_time, block_time;
    u32 load;
    /* The last search that came to it, and the node which that had found before with the same hash. */
    u32 search;
    Knowledge next_found;
} Node;

enum { MOST_EVENTS = 1 << 26, MOST_NODES = 1 << 25, HASHES = 1 << 14, NO_BLOCK = 0xffffffff };

static Pool event_pool, node_pool, frontier_pool;
static Event *events;
static Node *nodes;
static u32 event_count, node_count;

/* A thread only ever learns more, so its search goes on from where it stopped. */
static struct {
    u32 number, block, thread;
    Knowledge roots[3];
    /* A heap of the nodes still to look at, the latest first. */
    Knowledge *frontier;
    u32 frontier_size;
    struct {
        u32 search;
        Knowledge node;
    } found[HASHES];
} search;

static void forget_order(void)
{
    event_pool.used = event_count * sizeof(Event), node_pool.used = node_count * sizeof(Node);
    empty_pool(&event_pool, MOST_EVENTS * sizeof(Event));
    empty_pool(&node_pool, MOST_NODES * sizeof(Node));
    empty_pool(&frontier_pool, MOST_NODES * sizeof(Knowledge));
    events = (Event *)event_pool.start, nodes = (Node *)node_pool.start,
    search.frontier = (Knowledge *)frontier_pool.start;
    event_count = node_count = 1;
    search.block = NO_BLOCK, search.roots[0] = -1;
}

INLINE Stamp now(void) { return event_count * LANES; }
INLINE Event *event_of(Stamp stamp) { return &events[stamp / LANES]; }

static Stamp tick(void)
{
    if (event_count == MOST_EVENTS)
        ptx_stop_host(UNSUPPORTED, 0, "a launch whose warps run over %d million instructions on memory",
                      MOST_EVENTS >> 20);
    return event_count++ * LANES;
}

static void add_event(Access *access)
{
    const Warp *warp = access->warp;
    Stamp stamp = access->stamp = tick();
    *event_of(stamp) =
        (Event){warp->block->number, pc_of(access), stamp, .warp = warp->number, .manner = access->manner};
}

static Knowledge add_node(Node node)
{
    if (node_count == MOST_NODES)
        ptx_stop_host(UNSUPPORTED, 0, "a launch whose threads signal each other over %d million times",
                      MOST_NODES >> 20);
    node.time = now();
    nodes[node_count] = node;
    return node_count++;
}

static Knowledge join(Knowledge one, Knowledge other)
{
    Knowledge older = MIN(one, other), newer = MAX(one, other);
    if (!older || older == newer || nodes[newer].parents[0] == older || nodes[newer].parents[1] == older)
        return newer;
    return add_node((Node){.parents = {older, newer}, .block = NO_BLOCK});
}

static Knowledge known_to_lanes(const Warp *warp, u32 lanes)
{
    Knowledge known = 0;
    FOR_LANES(lane, lanes & warp->knowing_lanes)
        known = join(known, warp->lanes_know[lane]);
    return known;
}

/* All that these lanes have done and know, and all that `earlier` stands for. */
static Knowledge release(const Warp *warp, u32 lanes, Knowledge earlier)
{
    const Block *block = warp->block;
    Knowledge known = join(join(block->known, warp->known), known_to_lanes(warp, lanes));
    return add_node((Node){0, {known, earlier}, block->number, warp->number, lanes, warp->synced, block->synced});
}

static void acquire(Warp *warp, u32 lanes, Knowledge node)
{
    FOR_LANES(lane, node ? lanes : 0)
        warp->lanes_know[lane] = join(known_to_lanes(warp, 1u << lane), node), warp->knowing_lanes |= 1u << lane;
}

static void synchronise_lanes(Warp *warp, u32 lanes)
{
    if (warp->live & ~lanes) {
        Knowledge node = release(warp, lanes, 0);
        FOR_LANES(lane, lanes)
            warp->lanes_know[lane] = node;
        warp->knowing_lanes |= lanes;
    } else {
        warp->known = join(warp->known, known_to_lanes(warp, ~0u));
        warp->synced = now(), warp->knowing_lanes = 0;
    }
}

void ptx_synchronise_warp(Warp *warp) { synchronise_lanes(warp, warp->live); }

static void push(Knowledge node)
{
    if (!node || nodes[node].search == search.number)
        return;
    nodes[node].search = search.number;
    u32 at = search.frontier_size++;
    for (; at && search.frontier[(at - 1) / 2] < node; at = (at - 1) / 2)
        search.frontier[at] = search.frontier[(at - 1) / 2];
    search.frontier[at] = node;
}

static Knowledge pop(void)
{
    Knowledge *heap = search.frontier, latest = heap[0], last = heap[--search.frontier_size];
    u32 at = 0;
    for (u32 child; (child = 2 * at + 1) < search.frontier_size; at = child) {
        child += child + 1 < search.frontier_size && heap[child + 1] > heap[child];
        if (heap[child] < last)
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return latest;
}

static int covers(const Node *node, Stamp stamp)
{
    const Event *event = event_of(stamp);
    if (event->manner & SIGNALLED)
        return node->load == stamp / LANES;
    Stamp until = node->warp != event->warp ? 0 : node->lanes >> stamp % LANES & 1 ? node->time : node->warp_time;
    return node->block == event->block && event->time < MAX(until, node->block_time);
}

/* Whether the graph puts an access before what this lane does now. */
static int knows_of(const Warp *warp, int lane, Stamp stamp)
{
    const Event *event = event_of(stamp);
    Knowledge roots[3] = {warp->block->known, warp->known, known_to_lanes(warp, 1u << lane)};
    if (!(roots[0] | roots[1] | roots[2]) || (event->pending >> stamp % LANES & 1 && !(event->manner & SIGNALLED)))
        return 0;
    u32 block = warp->block->number, thread = warp->number * LANES + lane;
    if ((block != search.block || thread != search.thread) && memcmp(roots, search.roots, sizeof roots))
        search.number++, search.frontier_size = 0;
    search.block = block, search.thread = thread;
    for (int at = 0; at < 3; at++)
        push(search.roots[at] = roots[at]);
    while (search.frontier_size && nodes[search.frontier[0]].time > event->time) {
        Knowledge number = pop();
        Node *node = &nodes[number];
        push(node->parents[0]), push(node->parents[1]);
        __auto_type found = &search.found[(node->load ?: node->block) % HASHES];
        node->next_found = found->search == search.number ? found->node : 0;
        found->search = search.number, found->node = number;
        if (covers(node, stamp))
            return 1;
    }
    __auto_type found = &search.found[(event->manner & SIGNALLED ? stamp / LANES : event->block) % HASHES];
    for (Knowledge at = found->search == search.number ? found->node : 0; at; at = nodes[at].next_found)
        if (covers(&nodes[at], stamp))
            return 1;
    return 0;
}

static void synchronise_block(Block *block)
{
    Stamp floor = now();
    for (Warp *warp = block->warps; warp < block->warps + warp_count; warp++) {
        block->known = join(block->known, join(warp->known, known_to_lanes(warp, ~0u)));
        warp->known = warp->knowing_lanes = 0;
        for (int queue = 0; queue < QUEUES; queue++)
            if (warp->queues[queue].first)
                floor = MIN(floor, warp->queues[queue].first * LANES);
    }
    while (block->first_load && knows_of(block->warps, 0, block->first_load * LANES))
        block->first_load = events[block->first_load].next;
    block->synced = now(), block->floor = block->first_load ? MIN(floor, block->first_load * LANES) : floor;
}
