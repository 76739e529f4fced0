/* What is left after the last whole vector. Each NAME is correct, and NAME_broken has a planted bug. */
#include <stdint.h>
#include <string.h>

static void add_vector(const uint32_t *a, const uint32_t *b, uint32_t *sum, int lanes)
{
    for (int lane = 0; lane < lanes; lane++)
        sum[lane] = a[lane] + b[lane];
}

void vector_add(const uint32_t *a, const uint32_t *b, uint32_t *sum, int n)
{
    int i = 0;
    for (; i + 16 <= n; i += 16)
        add_vector(a + i, b + i, sum + i, 16);
    add_vector(a + i, b + i, sum + i, n - i);
}

/* Takes a tail of 15 for a whole vector. */
void vector_add_broken(const uint32_t *a, const uint32_t *b, uint32_t *sum, int n)
{
    int i = 0;
    for (; i + 15 <= n; i += 16)
        add_vector(a + i, b + i, sum + i, 16);
    add_vector(a + i, b + i, sum + i, n - i);
}

void word_tail(const uint8_t *src, uint8_t *dst, int n)
{
    int whole = n & ~7;
    uint64_t word = 0;
    memcpy(dst, src, whole);
    memcpy(&word, src + whole, n - whole);
    memcpy(dst + whole, &word, n - whole);
}

/* Loads a whole word for the tail, and drops what it does not need. */
void word_tail_broken(const uint8_t *src, uint8_t *dst, int n)
{
    int whole = n & ~7;
    uint64_t word = 0;
    memcpy(dst, src, whole);
    if (n > whole)
        memcpy(&word, src + whole, sizeof word);
    memcpy(dst + whole, &word, n - whole);
}

static void increment_lanes(uint16_t *data, int lanes)
{
    for (int lane = 0; lane < lanes; lane++)
        data[lane]++;
}

void increment(uint16_t *data, int n)
{
    increment_lanes(data, n & ~31);
    increment_lanes(data + (n & ~31), n % 32);
}

/* Finishes a long tail with a vector that overlaps the one before, which is sound only out of place. */
void increment_broken(uint16_t *data, int n)
{
    increment_lanes(data, n & ~31);
    if (n > 32 && n % 32 > 28)
        increment_lanes(data + n - 32, 32);
    else
        increment_lanes(data + (n & ~31), n % 32);
}

void tiered_copy(const uint8_t *src, uint8_t *dst, int n)
{
    int i = n & ~1023;
    memcpy(dst, src, i);
    for (; n - i >= 64; i += 64)
        memcpy(dst + i, src + i, 64);
    memcpy(dst + i, src + i, n % 64);
}

/* Loses the last line if it ends exactly at the end. */
void tiered_copy_broken(const uint8_t *src, uint8_t *dst, int n)
{
    int i = n & ~1023;
    memcpy(dst, src, i);
    for (; n - i > 64; i += 64)
        memcpy(dst + i, src + i, 64);
    memcpy(dst + i, src + i, n % 64);
}
