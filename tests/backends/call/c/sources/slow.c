/* Each build plays the watchdog for itself, so that no test depends on a clock. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "cases.h"

static void time_out(void)
{
    raise(SIGALRM);
    for (;;)
        KEEP(0);
}

/* Unoptimised, it runs out of time, and goes on once the user's own build has run. */
static void be_slow(void)
{
#ifdef __OPTIMIZE__
    setenv("SLOW_KERNEL_HAS_RUN", "1", 1);
#else
    unsetenv("SLOW_KERNEL_HAS_RUN");
    raise(SIGALRM);
    while (!getenv("SLOW_KERNEL_HAS_RUN"))
        for (int i = 0; i < 999; i++)
            KEEP(0);
#endif
}

#ifdef __OPTIMIZE__
#define UNOPTIMISED 0
#else
#define UNOPTIMISED 1
#endif

void f(const char *src, char *dst, int which, int by)
{
    char stage[32];
    memcpy(stage, src, 32);
    switch (which) {
    default:
    CASE(slow) be_slow(); put(stage + 31 + by, src[31]);
    CASE(hangs) if (by) time_out();
    CASE(sleeps) if (UNOPTIMISED) raise(SIGALRM); else if (!usleep(20000)) time_out();
    CASE(endless_unoptimised) be_slow(); if (UNOPTIMISED) { for (clock_t end = clock() + 20000; clock() < end;); time_out(); }
    }
    memcpy(dst, stage, 32);
}
