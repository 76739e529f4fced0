/* What runtime.c does with single pages. */

static int is_readable(uintptr_t address)
{
    return !syscall(SYS_futex, address & -4, FUTEX_WAIT_PRIVATE, 0x5f5f5f5f, &(struct timespec){0}) || errno != EFAULT;
}

/* No other thread can jump out of the call. So a guard page that one hits opens until the call is over. */
static uintptr_t lent_pages[MOST_OPENED_PAGES];
static int lent_count;

static int put_page(uintptr_t page, int protection)
{
    return mmap((void *)page, getpagesize(), protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
}

static int lend_page(uintptr_t address)
{
    static char lock;
    uintptr_t page = address & -(uintptr_t)getpagesize();
    while (__atomic_test_and_set(&lock, __ATOMIC_ACQUIRE))
        continue;
    int is_open = 0;
    for (int i = 0; i < lent_count; i++)
        is_open |= lent_pages[i] == page;
    if (!is_open && lent_count < MOST_OPENED_PAGES && !is_readable(page) && put_page(page, PROT_READ | PROT_WRITE))
        is_open = 1, lent_pages[lent_count++] = page;
    __atomic_clear(&lock, __ATOMIC_RELEASE);
    return is_open;
}

static void take_pages_back(void)
{
    while (lent_count)
        put_page(lent_pages[--lent_count], PROT_NONE);
}
