/*
 * The kernel's heap. Each block lies in the middle of a slot of over twice its size, and slots of one size have an
 * address range to themselves. So an address gives its block, and nothing that a stray write can reach is bookkeeping.
 */
enum { RANGES = 32, SMALLEST_SLOT = 9, LEAST_MARGIN = 256, MOST_FILLED = 256 << 10, MOST_WAITING = 256, FILLER = 0xbe };

struct block {
    uintptr_t start, size;
    /* Less than the size where a std::vector has capacity to spare. */
    uintptr_t used;
    const void *origin;
    struct block *next_freed;
    uintptr_t is_freed;
};

/* A freed slot waits in a queue before it is used again, so that a use after free is seen. */
static struct size_class {
    uintptr_t slots, waiting;
    struct block *oldest, *newest;
} size_classes[RANGES];

static char heap_lock;

static uintptr_t heap_start(void) { return (uintptr_t)sf_shadow + address_space / 8; }
static uintptr_t range_size(void) { return address_space / 64 / RANGES; }
static int is_in_heap(uintptr_t address) { return address - heap_start() < RANGES * range_size(); }
static struct block *blocks_of(int range) { return (void *)(heap_start() + (RANGES + range) * range_size()); }
static uintptr_t slot_size(int range) { return 1ul << (SMALLEST_SLOT + range); }
static int range_of(uintptr_t address) { return (address - heap_start()) >> __builtin_ctzl(range_size()); }

static struct block *block_at(uintptr_t address)
{
    int range = range_of(address);
    return blocks_of(range) + ((address & (range_size() - 1)) >> (SMALLEST_SLOT + range));
}

static void lock_heap(void)
{
    while (__atomic_test_and_set(&heap_lock, __ATOMIC_ACQUIRE))
        sched_yield();
}

static void unlock_heap(void) { __atomic_clear(&heap_lock, __ATOMIC_RELEASE); }

static inline int is_in_use(const struct block *block, uintptr_t address, uintptr_t size)
{
    uintptr_t offset = address - block->start;
    return !block->is_freed && offset < block->used && size <= block->used - offset;
}

/* The object has no start if its slot was never used. */
static int strays_on_heap(uintptr_t address, uintptr_t size, struct object *object)
{
    const struct block *block = block_at(address);
    if (is_in_use(block, address, size))
        return 0;
    const char *noun = block->is_freed             ? "a freed heap block"
                       : block->used < block->size ? "a std::vector"
                                                   : "a heap block";
    uintptr_t limit = (address | (slot_size(range_of(address)) - 1)) + 1;
    *object = (struct object){block->start, block->used, limit, noun, "", 0, block->is_freed, block->origin};
    return 1;
}

static struct block *take_slot(int range)
{
    struct size_class *class = &size_classes[range];
    struct block *block = class->oldest;
    if (class->waiting > MOST_WAITING || (class->waiting > 2 && class->waiting * slot_size(range) > 4 << 20)) {
        class->waiting--, class->oldest = block->next_freed;
        return block;
    }
    return (class->slots + 1) * slot_size(range) <= range_size() ? blocks_of(range) + class->slots++ : 0;
}

void sf_redirect_imports(void);

/* What is too large for a slot comes from the C library, unchecked. */
static void *allocate(size_t size, size_t alignment, const void *origin)
{
    sf_redirect_imports();
    if (size >= range_size() / 8 || alignment >= range_size() / 8)
        return memalign(alignment, size);
    alignment = alignment <= 16 ? 16 : 1ul << (64 - __builtin_clzl(alignment - 1));
    int range = 64 - __builtin_clzl(2 * (size + alignment + LEAST_MARGIN) - 1) - SMALLEST_SLOT;
    lock_heap();
    struct block *block = take_slot(range);
    unlock_heap();
    if (!block)
        return memalign(alignment, size);
    uintptr_t slot = heap_start() + range * range_size() + (block - blocks_of(range)) * slot_size(range);
    *block = (struct block){(slot + (slot_size(range) - size) / 2) & -alignment, size, size, origin};
    commit(block->start, size);
    memset((char *)block->start - LEAST_MARGIN, FILLER, LEAST_MARGIN);
    memset((char *)block->start + size, FILLER, LEAST_MARGIN);
    /* A kernel that reads what it has not written gets the same in each run, and not zeros. */
    return memset((void *)block->start, FILLER, size < MOST_FILLED ? size : MOST_FILLED);
}

/* Code that has no checks leaves its stray writes in the margins. */
static void check_margins(const struct block *block)
{
    const uint8_t *const start = (void *)block->start, *const margins[] = {start + block->size, start - LEAST_MARGIN};
    for (int i = 0; i < sf_stray_count && i < MOST_STRAYS; i++)
        if (sf_strays[i].sort == OWN_MEMORY && sf_strays[i].is_write)
            return;
    for (int side = 0; side < 2; side++) {
        const uint8_t *first = margins[side], *end = first + LEAST_MARGIN;
        if (*first == FILLER && !memcmp(first, first + 1, LEAST_MARGIN - 1))
            continue;
        while (*first == FILLER)
            first++;
        while (end[-1] == FILLER)
            end--;
        struct object object = {block->start, block->size, 0, "a heap block", "", 0, 0, block->origin};
        return record_own_memory(&object, (uintptr_t)first, end - first, WRITE);
    }
}

/* Whether a pointer is one that the C library must free. If it is not, `block` is ours, or null after a misuse. */
static int is_foreign(void *pointer, struct block **block)
{
    uintptr_t address = (uintptr_t)pointer;
    *block = is_in_heap(address) ? block_at(address) : 0;
    if (!*block)
        return 1;
    if ((*block)->start != address)
        record_misuse(BAD_FREE, "a pointer that is not the start of its heap block is freed");
    else if ((*block)->is_freed)
        record_misuse(BAD_FREE, "a heap block (%lu byte%s long) is freed twice", (*block)->size,
                      plural((*block)->size));
    else
        return 0;
    *block = 0;
    return 0;
}

static void free_any(void *pointer)
{
    struct block *block;
    if (is_foreign(pointer, &block))
        free(pointer);
    if (!block)
        return;
    if (is_checking())
        check_margins(block);
    struct size_class *class = &size_classes[range_of(block->start)];
    block->is_freed = 1, block->used = block->size;
    lock_heap();
    *(class->waiting ? &class->newest->next_freed : &class->oldest) = block;
    class->newest = block, class->waiting++;
    unlock_heap();
}

/* The block always moves, so that a pointer to the old one is seen. */
static void *realloc_any(void *pointer, size_t size)
{
    struct block *block;
    if (is_foreign(pointer, &block))
        return realloc(pointer, size);
    void *moved = size ? allocate(size, 0, block ? block->origin : 0) : 0;
    if (block && moved)
        memcpy(moved, pointer, size < block->size ? size : block->size);
    if (block && (moved || !size))
        free_any(pointer);
    return moved;
}

size_t __wrap_malloc_usable_size(void *pointer)
{
    return is_in_heap((uintptr_t)pointer) ? block_at((uintptr_t)pointer)->size : malloc_usable_size(pointer);
}

/* The C library would abort on these, or damage its heap. */
static int is_never_freed(void *pointer)
{
    uintptr_t address = (uintptr_t)pointer;
    int is_other = rules->image && (is_in_image(address) || is_on_call_stack(address));
    for (uintptr_t i = 0; i < rules->count; i++)
        is_other |= address - rules->areas[i].start <= rules->areas[i].size;
    if (is_other)
        record_misuse(BAD_FREE, "a pointer that is not to the heap is freed");
    return is_other;
}

#define CALLER __builtin_return_address(0)

void __wrap_free(void *pointer) { free_any(is_never_freed(pointer) ? 0 : pointer); }
void *__wrap_malloc(size_t size) { return allocate(size, 0, CALLER); }
void *__wrap_memalign(size_t alignment, size_t size) { return allocate(size, alignment, CALLER); }
void *__wrap_aligned_alloc(size_t alignment, size_t size) { return allocate(size, alignment, CALLER); }
void *__wrap_valloc(size_t size) { return allocate(size, getpagesize(), CALLER); }

void *__wrap_realloc(void *pointer, size_t size)
{
    return !pointer || is_never_freed(pointer) ? allocate(size, 0, CALLER) : realloc_any(pointer, size);
}

void *__wrap_reallocarray(void *pointer, size_t count, size_t size)
{
    return __wrap_realloc(pointer, __builtin_mul_overflow(count, size, &size) ? SIZE_MAX : size);
}

void *__wrap_calloc(size_t count, size_t size)
{
    void *block = allocate(__builtin_mul_overflow(count, size, &size) ? SIZE_MAX : size, 0, CALLER);
    return block ? memset(block, 0, size) : 0;
}

int __wrap_posix_memalign(void **pointer, size_t alignment, size_t size)
{
    if (alignment < sizeof(void *) || alignment & (alignment - 1))
        return EINVAL;
    void *block = allocate(size, alignment, CALLER);
    return block ? (*pointer = block, 0) : ENOMEM;
}

static void *allocate_or_throw(size_t size, size_t alignment, const void *caller)
{
    Dl_info kernel;
    void *block = allocate(size, alignment, caller);
    /* std::__throw_bad_alloc, of whichever C++ library the kernel has. */
    if (!block && dladdr(caller, &kernel)) {
        void (*throw)(void) = dlsym(dlopen(kernel.dli_fname, RTLD_LAZY | RTLD_NOLOAD), "_ZSt17__throw_bad_allocv");
        throw ? throw() : abort();
    }
    return block;
}

/* operator new and new[], plain and aligned, each also as nothrow; then every operator delete and delete[]. */
void *__wrap__Znwm(size_t size) { return allocate_or_throw(size, 0, CALLER); }
void *__wrap__ZnwmSt11align_val_t(size_t size, size_t alignment) { return allocate_or_throw(size, alignment, CALLER); }
void *__wrap__ZnwmSt11align_val_tRKSt9nothrow_t(size_t size, size_t alignment)
{
    return allocate(size, alignment, CALLER);
}
#define SAME_AS(other) __attribute__((alias("__wrap_" #other)))
void *__wrap__Znam(size_t) SAME_AS(_Znwm);
void *__wrap__ZnamSt11align_val_t(size_t, size_t) SAME_AS(_ZnwmSt11align_val_t);
void *__wrap__ZnamSt11align_val_tRKSt9nothrow_t(size_t, size_t) SAME_AS(_ZnwmSt11align_val_tRKSt9nothrow_t);
void *__wrap__ZnwmRKSt9nothrow_t(size_t) SAME_AS(malloc), *__wrap__ZnamRKSt9nothrow_t(size_t) SAME_AS(malloc);
void __wrap__ZdlPv(void *) SAME_AS(free), __wrap__ZdaPv(void *) SAME_AS(free);
void __wrap__ZdlPvm(void *) SAME_AS(free), __wrap__ZdaPvm(void *) SAME_AS(free);
void __wrap__ZdlPvSt11align_val_t(void *) SAME_AS(free), __wrap__ZdaPvSt11align_val_t(void *) SAME_AS(free);
void __wrap__ZdlPvmSt11align_val_t(void *) SAME_AS(free), __wrap__ZdaPvmSt11align_val_t(void *) SAME_AS(free);
void __wrap__ZdlPvRKSt9nothrow_t(void *) SAME_AS(free), __wrap__ZdaPvRKSt9nothrow_t(void *) SAME_AS(free);

/* With _GLIBCXX_SANITIZE_VECTOR, a std::vector says where its elements end. */
void __sanitizer_annotate_contiguous_container(uintptr_t start, uintptr_t end, uintptr_t old_used_end,
                                               uintptr_t used_end)
{
    if (is_in_heap(start) && block_at(start)->start == start && block_at(start)->size == end - start)
        block_at(start)->used = used_end - start;
}
