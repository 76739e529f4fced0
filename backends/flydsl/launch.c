/* Runs a grid of blocks of threads, one thread at a time, for kernels with at most one barrier. */
#include <stdint.h>

/* The kernel takes the address of each argument: the thread, the block, and then these `count` values. */
struct launch {
    void (*kernel)(void **);
    int64_t blocks, threads, count, values[];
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
            arguments[2 + i] = &current->values[i];
        current->kernel(arguments);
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
