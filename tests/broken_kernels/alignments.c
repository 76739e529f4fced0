/* One pair of alignments among many. Each NAME is correct, and NAME_broken has a planted bug. */
#include <stdint.h>
#include <string.h>

#define PAIR(src, dst, boundary) ((uintptr_t)(src) % (boundary) * (boundary) + (uintptr_t)(dst) % (boundary))

/* Stands for the routine that a table holds for one pair of alignments: a head, and then the rest. */
static void head_and_body(const uint8_t *src, uint8_t *dst, int head, int body_from, int body_to, int body)
{
    memcpy(dst, src, head);
    memcpy(dst + body_to, src + body_from, body);
}

void word_pairs(const uint8_t *src, uint8_t *dst, int n)
{
    int head = n < 32 ? n : -(uintptr_t)dst % 8;
    head_and_body(src, dst, head, head, head, n - head);
}

/* One of 64 routines shifts the source by a byte too few. */
void word_pairs_broken(const uint8_t *src, uint8_t *dst, int n)
{
    if (n >= 32 && PAIR(src, dst, 8) == PAIR(3, 6, 8))
        head_and_body(src, dst, 2, 1, 2, n - 2);
    else
        word_pairs(src, dst, n);
}

void vector_pairs(const uint8_t *src, uint8_t *dst, int n)
{
    int head = n < 64 ? n : -(uintptr_t)dst % 32;
    head_and_body(src, dst, head, head, head, n - head);
}

/* One of 1,024 routines has a head that is a byte short. */
void vector_pairs_broken(const uint8_t *src, uint8_t *dst, int n)
{
    if (n >= 64 && PAIR(src, dst, 32) == PAIR(21, 11, 32))
        head_and_body(src, dst, 20, 21, 21, n - 21);
    else
        vector_pairs(src, dst, n);
}

void line_pairs(const float *src, float *dst, int n)
{
    int head = n < 32 ? 4 * n : -(uintptr_t)dst % 64;
    head_and_body((const uint8_t *)src, (uint8_t *)dst, head, head, head, 4 * n - head);
}

/* One of 256 routines leaves an element of its head in the length of its body. */
void line_pairs_broken(const float *src, float *dst, int n)
{
    if (n >= 32 && PAIR(src, dst, 64) == PAIR(20, 44, 64))
        head_and_body((const uint8_t *)src, (uint8_t *)dst, 20, 20, 20, 4 * n - 16);
    else
        line_pairs(src, dst, n);
}

/* Stores stall the loads that follow them at the same offset in a page, so such copies run backwards. */
static int stores_alias_loads(const void *src, const void *dst)
{
    return ((uintptr_t)dst - (uintptr_t)src - 1) % 4096 < 32;
}

void page_aliasing(const float *src, float *dst, int n)
{
    if (!stores_alias_loads(src, dst))
        memcpy(dst, src, 4 * n);
    else
        for (int i = n - 1; i >= 0; i--)
            dst[i] = src[i];
}

/* The backward loop stops short of the first element. */
void page_aliasing_broken(const float *src, float *dst, int n)
{
    if (!stores_alias_loads(src, dst))
        memcpy(dst, src, 4 * n);
    else
        for (int i = n - 1; i > 0; i--)
            dst[i] = src[i];
}
