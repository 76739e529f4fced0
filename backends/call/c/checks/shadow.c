/* The addresses of the stack's shadow map, and after it of the kernel's heap. */

/* 0 if there was no room for it. */
uint8_t *sf_shadow;
static uintptr_t address_space;

static int is_in_shadow(uintptr_t address) { return address - (uintptr_t)sf_shadow < address_space / 8; }
static uintptr_t reserved_size(void) { return address_space / 8 + address_space / 32; }

#ifndef SF_GUEST
/* Takes addresses only. Under each of Linux's layouts, nothing lies just above the middle of the address space. */
static __attribute__((constructor)) void reserve_shadow(void)
{
    address_space = 2ul << (63 - __builtin_clzl((uintptr_t)__builtin_frame_address(0)));
    void *wanted = (void *)(address_space / 2);
    /* As a stack, it does not count towards the limit on the process's data. */
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_GROWSDOWN;
    if (mmap(wanted, reserved_size(), PROT_READ | PROT_WRITE, flags, -1, 0) == wanted) {
        madvise(wanted, reserved_size(), MADV_NOHUGEPAGE), madvise(wanted, reserved_size(), MADV_DONTDUMP);
        sf_shadow = wanted;
    }
}

static void clear_shadow(void) { madvise(sf_shadow, address_space / 8, MADV_DONTNEED); }
static void fill_on_demand(void) {}
static void commit(uintptr_t start, uintptr_t size) {}
#else
/* qemu before 8.0 keeps a record of each page that is mapped, so here a piece is mapped when it is first touched. */
enum { PIECE = 1 << 16, MOST_SHADOW_PIECES = 1 << 14 };
static void *shadow_pieces[MOST_SHADOW_PIECES];
static int shadow_piece_count;
static struct sigaction other_handler;

static void on_missing_piece(int number, siginfo_t *info, void *context)
{
    static char lock;
    uintptr_t piece = (uintptr_t)info->si_addr & -PIECE;
    if (piece - (uintptr_t)sf_shadow >= reserved_size())
        return other_handler.sa_sigaction(number, info, context);
    while (__atomic_test_and_set(&lock, __ATOMIC_ACQUIRE))
        continue;
    if (is_unmapped(piece)) {
        mmap((void *)piece, PIECE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
        if (is_in_shadow(piece) && shadow_piece_count < MOST_SHADOW_PIECES)
            shadow_pieces[shadow_piece_count++] = (void *)piece;
    }
    __atomic_clear(&lock, __ATOMIC_RELEASE);
}

/* Comes after whatever else sets a handler. */
static void fill_on_demand(void)
{
    struct sigaction ours = {.sa_sigaction = on_missing_piece, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER}, old;
    sigaction(SIGSEGV, &ours, &old);
    if (old.sa_sigaction != on_missing_piece)
        other_handler = old;
}

/* Each release of qemu puts a program either below these addresses or above them. */
static __attribute__((constructor)) void reserve_shadow(void)
{
    address_space = 1ul << 47, sf_shadow = (void *)(1ul << 40);
    fill_on_demand();
}

static void clear_shadow(void)
{
    for (int i = 0; i < shadow_piece_count; i++)
        memset(shadow_pieces[i], 0, PIECE);
}

/* A system call that is given a missing piece fails, and raises no signal. */
static void commit(uintptr_t start, uintptr_t size)
{
    for (uintptr_t piece = start & -PIECE; piece < start + size; piece += PIECE)
        (void)*(volatile char *)piece;
}
#endif
