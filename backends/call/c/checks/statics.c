/* Static, global and thread-local variables, and string literals. pad_statics.py has put this many bytes round each. */
enum { STATIC_ZONE = 128 };

static int compare_statics(const void *left, const void *right)
{
    const struct sf_static *a = left, *b = right;
    return a->is_thread_local != b->is_thread_local ? (a->is_thread_local ? 1 : -1)
                                                    : (a->start > b->start) - (a->start < b->start);
}

static void sort_statics(struct sf_image *image)
{
    if (!image->is_sorted)
        qsort(image->statics, image->statics_end - image->statics, sizeof *image->statics, compare_statics);
    image->is_sorted = 1;
}

/* `base` is where the thread's block lies, or 0 for the variables that all threads share. */
static int strays_from_static(uintptr_t base, uintptr_t address, uintptr_t size, struct object *object)
{
    const struct sf_static wanted = {base != 0, address - base + STATIC_ZONE};
    const struct sf_static *low = rules->image->statics, *high = rules->image->statics_end;
    while (low < high) {
        const struct sf_static *middle = low + (high - low) / 2;
        if (compare_statics(middle, &wanted) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    if (low-- == rules->image->statics || low->is_thread_local != wanted.is_thread_local)
        return 0;
    uintptr_t start = base + low->start, end = start + low->size;
    if (address >= end + STATIC_ZONE || (start <= address && address < end && size <= end - address))
        return 0;
    const char *noun = base ? "the thread-local variable " : *low->name ? "the static variable " : "a string literal";
    *object = (struct object){start, low->size, end + STATIC_ZONE, noun, low->name, strlen(low->name)};
    return 1;
}

void *__tls_get_addr(const size_t module_and_offset[2]);

static int find_thread_block(struct dl_phdr_info *library, size_t size, void *block)
{
    if (library->dlpi_addr == rules->image->start)
        *(void **)block = __tls_get_addr((size_t[]){library->dlpi_tls_modid, 0});
    return library->dlpi_addr == rules->image->start;
}

/* Where this thread has the kernel's thread-locals, if `address` is among them. */
static uintptr_t thread_block_of(uintptr_t address, uint64_t call)
{
    static __thread uintptr_t block, found_in;
    const struct sf_static *last = rules->image->statics_end - 1;
    if (rules->image->statics == rules->image->statics_end || !last->is_thread_local)
        return 0;
    if (found_in != call)
        dl_iterate_phdr(find_thread_block, &block), found_in = call;
    return address - block < last->start + last->size + STATIC_ZONE ? block : 0;
}
