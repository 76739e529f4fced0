#include <string.h>

#include "cases.h"

static volatile char sink;

static void unrolled(char *dst, int stride)
{
    for (int i = 0; i < 32; i += 4 * stride) {
        dst[i] = 0;
        put(dst + i + stride, 0);
        if (stride)
            dst[i + 2 * stride] = 0;
        put(dst + i + 3 * stride, 0);
    }
}

static void two_loops(const char *src, int first, int second)
{
    for (int i = 0; i < first; i++)
        sink = src[i];
    for (int i = 0; i < second; i++)
        sink = src[i];
    for (int i = 0; i < second; i++)
        sink = src[i];
}

static void branches(char *dst, int by)
{
    if (by & 1)
        put(dst + 32, 0);
    if (by & 2) {
        put(dst + 32, 0);
        dst[33] = 0;
    }
    if (by & 4) dst[32] = 0; if (by & 8) dst[32] = 0;
}

void f(const char *src, char *dst, int which, int by)
{
    switch (which) {
    default:
    CASE(unrolled) unrolled(dst, 1 + by);
    CASE(two_loops) two_loops(src, 32 + 3000 * (by & 1), 32 + (by & 2));
    CASE(branches) branches(dst, by);
    }
    memcpy(dst, src, 32);
}
