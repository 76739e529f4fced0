/* Changes the data of a call, within what each buffer may hold, and runs it until a run reaches something new. */

enum Order { UNSIGNED, SIGNED, SIGN_AND_MAGNITUDE };

struct input {
    /* Where the kernel finds it, what it is changed from and to, and other data that it may hold. */
    u8 *address;
    const u8 *parent;
    u8 *data;
    const u8 *donor;
    /* Elements, and the bytes of each. A width of 0 is for bytes that must stay as they are. */
    u64 count, width;
    /* With a step, an element's rank in this order is one of `low`, `low + step` and so on up to `high`. */
    u64 order, low, high, step;
    /* The byte at which the parent was last changed, and the same for the data. */
    u64 parent_focus, focus;
};

struct search {
    void (*entry)(void *);
    void *arguments;
    /* Not 0 after a call with a stray access. */
    const u64 *strays;
    u64 dice, most_steps, comparison_count, input_count;
    struct comparison comparisons[SITES];
    struct input inputs[];
};

int sf_call(void (*entry)(void *), void *arguments);

static struct search *search;

/* In seconds. A call that blocks, or loops in code that is not traced, takes no steps, so only the clock can end it. */
enum { BLOCKED = 3 };
static volatile time_t call_started;

static u64 below(u64 bound)
{
    u64 x = search->dice += 0x9e3779b97f4a7c15;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9, x = (x ^ x >> 27) * 0x94d049bb133111eb, x ^= x >> 31;
    return bound ? (unsigned __int128)x * bound >> 64 : x;
}

/* From 1 to `most`, with short lengths as likely as long ones are together. */
static u64 any_length(u64 most) { return 1 + below(1 + ((most - 1) >> below(64 - __builtin_clzll(most)))); }

/* In units of some bytes. Headers and tails matter most, and what follows a change that has led somewhere. */
static u64 any_place(const struct input *input, u64 count, u64 unit)
{
    u64 way = below(8), near = any_length(count) - 1;
    u64 beside = input->parent_focus / unit + (below(4) ? any_length(8) : 1 - any_length(8));
    return way < 3 && beside < count ? beside : way < 5 ? near : way == 5 ? count - 1 - near : below(count);
}

static u64 load(const u8 *at, u64 width)
{
    u64 value = 0;
    switch (width) {
    case 1: return *at;
    case 2: memcpy(&value, at, 2); return value;
    case 4: memcpy(&value, at, 4); return value;
    default: memcpy(&value, at, width); return value;
    }
}

static int may_hold(const struct input *input, u64 value)
{
    u64 sign = 1ull << (8 * input->width - 1), rank = input->order == SIGNED ? value ^ sign : value;
    if (input->order == SIGN_AND_MAGNITUDE)
        rank = value & sign ? sign - (value ^ sign) : sign + value;
    return input->low <= rank && rank <= input->high && (rank - input->low) % input->step == 0;
}

/* Writes bytes at a byte offset. An element that comes out as what the buffer may not hold takes the donor's value. */
static void put(struct input *input, u64 at, u64 value, u64 width)
{
    memcpy(input->data + at, &value, width);
    for (u64 byte = at - at % input->width; input->step && byte < at + width; byte += input->width)
        if (!may_hold(input, load(input->data + byte, input->width)))
            memcpy(input->data + byte, input->donor + byte, input->width);
}

/* The fewest bytes that give back a value of `width` bytes, when widened with zeros or with its sign. */
static u64 least_width(u64 value, u64 width)
{
    u64 least = 1, ones = ~0ull >> (64 - 8 * width);
    while (least < width && value >> 8 * least && (value ^ ones) >> (8 * least - 1))
        least *= 2;
    return least < width ? least : width;
}

/* Where the data holds one operand of a comparison, it gets the other. */
static void take_operand(struct input *input)
{
    struct comparison *chosen = 0;
    for (int tries = 0; tries < 4 && search->comparison_count && !(chosen && chosen->is_open); tries++)
        chosen = &search->comparisons[below(search->comparison_count)];
    if (!chosen)
        return;
    int is_swapped = below(4) == 0;
    u64 old = is_swapped ? chosen->right : chosen->left, new = is_swapped ? chosen->left : chosen->right;
    u64 width = chosen->width, size = input->count * input->width, unit = input->width;
    if (below(4))
        width = least_width(old, width) > least_width(new, width) ? least_width(old, width) : least_width(new, width);
    if (width < unit && unit <= chosen->width)
        width = unit;
    if (width > size)
        return;
    unit = width < unit ? width : unit, new += below(4) ? 0 : below(3) - 1;
    if (width > input->width && below(4) == 0)
        old = __builtin_bswap64(old) >> (64 - 8 * width), new = __builtin_bswap64(new) >> (64 - 8 * width);
    old &= ~0ull >> (64 - 8 * width);
    u64 places = (size - width) / unit + 1, start = below(3) ? any_place(input, places, unit) : 0;
    u64 wanted = below(4) ? below(2) ? 1 : places : 0, found = 0;
    for (u64 left = places, at = start; left-- && found < wanted; at = at + 1 < places ? at + 1 : 0)
        if (load(input->data + at * unit, width) == old)
            put(input, input->focus = at * unit, new, width), found++;
    if (found)
        return;
    /* The operand may be computed, perhaps as a sum, or as the exclusive or of some elements. */
    u64 at = input->focus = start * unit, was = load(input->data + at, width), way = wanted ? below(3) : 0;
    put(input, at, way == 0 ? new : way == 1 ? was + new - old : was ^ new ^ old, width);
}

static void mutate(struct input *input)
{
    u64 width = input->width, count = input->count, at = any_place(input, count, width);
    u64 length = any_length(count - at);
    u8 *place = input->data + at * width;
    u64 value = load(place, width), from = below(count - length + 1);
    struct input *other = &search->inputs[below(search->input_count)];
    if (input->focus == input->parent_focus)
        input->focus = at * width;
    switch (below(14)) {
    case 0: put(input, at * width, value ^ 1ull << below(8 * width), width); break;
    case 1: put(input, at * width, below(2) ? value + any_length(32) : value - any_length(32), width); break;
    case 2: put(input, at * width, below(0) >> below(2) * below(64), width); break;
    case 3: memcpy(place, input->donor + from * width, width); break;
    case 4: memcpy(place, input->donor + from * width, length * width); break;
    case 5: memmove(place, input->data + from * width, length * width); break;
    case 6: memmove(place + length * width, place, (count - at - length) * width); break;
    case 7: memmove(place, place + length * width, (count - at - length) * width); break;
    case 8:
        value = below(2) ? value : below(2) ? 0 : -1;
        for (u64 each = at; each < at + length; each++)
            put(input, each * width, value, width);
        break;
    case 9:
        /* A copy that overlaps itself repeats what lies just before it. */
        for (u64 distance = at ? any_length(at) * width : 0, byte = 0; byte < length * width; byte++)
            place[byte] = place[byte - distance];
        break;
    case 10:
        for (u64 each = at; other != input && other->width == width && each < at + length && each < other->count; each++)
            put(input, each * width, load(other->data + each * width, width), width);
        /* fallthrough */
    default: take_operand(input);
    }
}

static u32 run(int is_changed)
{
    struct input *inputs = search->inputs, *end = inputs + search->input_count;
    for (struct input *input = inputs; input < end; input++)
        memcpy(input->data, input->parent, input->count * (input->width ?: 1)), input->focus = input->parent_focus;
    for (int left = is_changed ? 1 << below(3) : 0, tries = 0; left && tries < 64; tries++) {
        struct input *input = &inputs[below(search->input_count)];
        if (input->width && input->count)
            mutate(input), left--;
    }
    for (struct input *input = inputs; input < end; input++)
        memcpy(input->address, input->data, input->count * (input->width ?: 1));
    begin_trace(below(3) ? below(2) ? below(4) : any_length(1 << 12) : ~0u);
    sf_trace.most_steps = sf_trace.steps + search->most_steps;
    call_started = time(0);
    int logged = sf_call(search->entry, search->arguments);
    sf_trace.most_steps = -1;
    if (!is_changed) {
        search->comparison_count = visited_count < SITES ? visited_count : SITES;
        for (u32 at = 0; at < search->comparison_count; at++) {
            search->comparisons[at] = sites[visited[at]].sample;
            search->comparisons[at].is_open = sites[visited[at]].near < 64;
        }
    }
    return end_trace(logged || *search->strays);
}

/* Makes runs `first` up to `stop`. Every sixteenth has the parent's own data. Returns the last, and above it its news. */
u64 sf_search(struct search *given, u32 first, u32 stop)
{
    u64 found = 0;
    call_started = time(0), alarm(BLOCKED + 1);
    for (search = given; first < stop && !found; first++)
        found = run(first % 16);
    alarm(0);
    return found << 32 | (first - 1);
}

/* A kernel that ends the process has failed too. */
static void on_exit_of_kernel(void) { news |= FAILURE, sf_leave(); }

static void on_alarm(int number)
{
    if (time(0) - call_started >= BLOCKED)
        news |= ENDLESS, sf_leave();
    alarm(BLOCKED);
}

void sf_begin_search(void)
{
    atexit(on_exit_of_kernel);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_NODEFER | SA_RESTART}, 0);
}

/* The constructors of a traced library run outside any search. */
static __attribute__((constructor)) void allow_all_steps(void) { sf_trace.most_steps = -1; }
