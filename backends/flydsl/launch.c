/* Runs a grid of blocks of threads, one thread at a time, for kernels with at most one barrier. */
#include <stdint.h>

/* The kernel takes the address of each argument: the thread, the block, and then these `count` values. */
struct launch {
    /* Results: the first address that lacked the alignment claimed for it, and that alignment. */
    int64_t misaligned, claimed;
    void (*kernel)(void **);
    int64_t blocks, threads, count, values[][16];
};

static struct launch *current;
static int64_t block, started;

/* Runs the threads that have not started. Each stops here in turn, so none goes on before all have arrived. */
void sf_flydsl_barrier(void)
{
    while (started < current->threads) {
        int64_t thread = started++;
        void *arguments[2 + current->count];
        arguments[0] = &thread;
        arguments[1] = &block;
        for (int64_t i = 0; i < current->count; i++)
            arguments[2 + i] = current->values[i];
        current->kernel(arguments);
    }
}

void sf_flydsl_claim(int64_t address, int64_t alignment)
{
    if (address & (alignment - 1) && !current->claimed) {
        current->misaligned = address;
        current->claimed = alignment;
    }
}

void sf_flydsl_launch(struct launch *launch)
{
    current = launch;
    for (block = 0; block < launch->blocks; block++) {
        started = 0;
        sf_flydsl_barrier();
    }
}
