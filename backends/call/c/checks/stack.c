/*
 * Variables on the stack. The compiler puts red zones between them, and marks those in a shadow map that has one byte
 * for each 8 of memory: 0 if all 8 are in use, 1 to 7 if only so many are, or one of these.
 */
enum { FRAME_LEFT = 0xf1, FRAME_RIGHT = 0xf3, ALLOCA_LEFT = 0xca, ALLOCA_RIGHT = 0xcb };
enum { FRAME_MAGIC = 0x41b58ab3, ALLOCA_MAGIC = 0x41b58ab4, ALLOCA_ZONE = 32, LARGEST_FRAME = 64 << 20 };

/* What a left red zone starts with. A layout reads "count", then "offset size length name" for each variable. */
struct frame_header {
    uintptr_t magic;
    union {
        const char *layout;
        uintptr_t alloca_size;
    };
    char *code;
};

/* Frames may have been left without returning, as by longjmp or an exception, so that their marks remain. */
static int has_jumped;
static const struct frame_header *known_live;

/* Whether this is the thread that made the call, and `address` is in one of the kernel's frames. */
static inline int is_on_call_stack(uintptr_t address)
{
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    return here <= address && address < stack_top && is_calling_thread;
}

/* The first byte from `address` up to `end` that is marked as a red zone, or else `end`. */
static inline uintptr_t first_marked(uintptr_t address, uintptr_t end)
{
    for (uintptr_t at = address & -8; at < end; at += 8) {
        int8_t used = sf_shadow[at / 8];
        uintptr_t first = at + (used > 0 ? used : 0);
        if (used && first < end)
            return first < address ? address : first;
    }
    return end;
}

static const struct frame_header *header_before(uintptr_t marked)
{
    const uint8_t *mark = sf_shadow + marked / 8, *const lowest = mark - LARGEST_FRAME / 8;
    for (uint8_t own = *mark; (own == FRAME_RIGHT || own == ALLOCA_RIGHT) && *mark == own;)
        mark--;
    for (; *mark != FRAME_LEFT && *mark != ALLOCA_LEFT; mark--)
        if (*mark == FRAME_RIGHT || *mark == ALLOCA_RIGHT || mark == lowest || mark == sf_shadow)
            return 0;
    for (uint8_t left = *mark; *mark == left; mark--) {
        const struct frame_header *header = (void *)(8 * (mark - sf_shadow));
        if (!is_unmapped((uintptr_t)header) && header->magic == (left == FRAME_LEFT ? FRAME_MAGIC : ALLOCA_MAGIC))
            return is_in_image((uintptr_t)header->code) ? header : 0;
    }
    return 0;
}

struct frame_search {
    uintptr_t address, function, end;
};

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *context, void *given)
{
    struct frame_search *search = given;
    if (_Unwind_GetCFA(context) > search->address) {
        search->end = search->function ? _Unwind_GetCFA(context) : 0;
        return _URC_END_OF_STACK;
    }
    search->function = _Unwind_GetRegionStart(context);
    return _URC_NO_REASON;
}

/* Whether the function that made a header is running there. Another thread's stack cannot be walked. */
static int is_live(const struct frame_header *header, uintptr_t marked)
{
    struct frame_search search = {(uintptr_t)header};
    _Unwind_Backtrace(visit_frame, &search);
    if (!search.end)
        return !has_jumped;
    return marked < search.end && search.function == (uintptr_t)_Unwind_FindEnclosingFunction(header->code + 1);
}

static uintptr_t distance(uintptr_t address, uintptr_t start, uintptr_t size)
{
    return address < start ? start - address : address - start < size ? 0 : address - start - size + 1;
}

static struct object nearest_variable(const struct frame_header *header, uintptr_t address)
{
    uintptr_t base = (uintptr_t)header;
    if (header->magic == ALLOCA_MAGIC)
        return (struct object){base + ALLOCA_ZONE, header->alloca_size, 0, "a variable-length array or alloca block",
                               ""};
    struct object nearest = {0};
    char *next;
    for (long left = strtol(header->layout, &next, 10); left--;) {
        uintptr_t start = base + strtol(next, &next, 10), size = strtol(next, &next, 10);
        int length = strtol(next, &next, 10), own_length = strcspn(++next, ": ");
        if (distance(address, start, size) < distance(address, nearest.start, nearest.size)) {
            int is_named = *next != '<' && own_length;
            const char *noun = is_named ? "the stack variable " : "a temporary on the stack";
            nearest = (struct object){start, size, 0, noun, next, is_named * own_length};
        }
        next += length;
    }
    return nearest;
}

/*
 * Whether a mark may be of a dead frame that an exception from a library has left, and only happens to follow the last
 * red zone of a live one. Both compilers give a variable at least the room that is worked out here.
 */
static int may_be_left_over(const struct frame_header *header, const struct object *last, uintptr_t marked)
{
    uintptr_t size = last->size, zone = size <= 128 ? 32 : size <= 512 ? 64 : size <= 4096 ? 128 : 256;
    uintptr_t end = last->start - (uintptr_t)header + (size <= 4 ? 16 : size <= 16 ? 32 : size + zone);
    return !rules->is_self_contained && sf_shadow[marked / 8] == FRAME_RIGHT &&
           marked - (uintptr_t)header >= ((end + 31) & -32);
}

/* Whether an access touches a red zone on some thread's stack. Marks that a dead frame has left are wiped. */
static int strays_on_stack(uintptr_t address, uintptr_t size, struct object *object)
{
    uintptr_t end = address + (size < LARGEST_FRAME ? size : LARGEST_FRAME);
    for (uintptr_t marked = address; end <= address_space && (marked = first_marked(marked, end)) < end;) {
        const struct frame_header *header = header_before(marked);
        if (header && (header == known_live || is_live(header, marked))) {
            *object = nearest_variable(header, address);
            if (distance(marked, object->start, object->size) && !may_be_left_over(header, object, marked)) {
                for (object->limit = (object->start + object->size + 7) & -8; sf_shadow[object->limit / 8] > 7;)
                    object->limit += 8;
                known_live = header;
                return 1;
            }
        }
        sf_shadow[marked / 8] = 0;
    }
    return 0;
}

void __asan_alloca_poison(uintptr_t start, uintptr_t size)
{
    uintptr_t end = start + size, limit = ((end + ALLOCA_ZONE - 1) & -ALLOCA_ZONE) + ALLOCA_ZONE;
    *(struct frame_header *)(start - ALLOCA_ZONE) =
        (struct frame_header){ALLOCA_MAGIC, {.alloca_size = size}, __builtin_return_address(0)};
    memset(sf_shadow + (start - ALLOCA_ZONE) / 8, ALLOCA_LEFT, ALLOCA_ZONE / 8);
    memset(sf_shadow + start / 8, 0, size / 8);
    memset(sf_shadow + end / 8, ALLOCA_RIGHT, limit / 8 - end / 8);
    if (end % 8)
        sf_shadow[end / 8] = end % 8;
}

void __asan_allocas_unpoison(uintptr_t low, uintptr_t high)
{
    if (low && low < high)
        memset(sf_shadow + low / 8, 0, (high - low) / 8);
}

/* clang marks long stretches with these. */
#define SET_SHADOW(mark) void __asan_set_shadow_##mark(void *at, uintptr_t count) { memset(at, 0x##mark, count); }
SET_SHADOW(00) SET_SHADOW(f1) SET_SHADOW(f2) SET_SHADOW(f3)
