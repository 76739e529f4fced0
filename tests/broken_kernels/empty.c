/* Inputs with no elements. Each NAME is correct, and NAME_broken has a planted bug. */
#include <assert.h>
#include <stdint.h>
#include <string.h>

void bottom_tested(const uint16_t *src, uint16_t *dst, int n)
{
    for (int i = 0; i < n; i += 32)
        memcpy(dst + i, src + i, 64);
}

/* Always makes one trip. */
void bottom_tested_broken(const uint16_t *src, uint16_t *dst, int n)
{
    int i = 0;
    do
        memcpy(dst + i, src + i, 64);
    while ((i += 32) < n);
}

void running_total(const uint32_t *counts, uint32_t *offsets, int n)
{
    offsets[0] = 0;
    for (int i = 0; i < n; i++)
        offsets[i + 1] = offsets[i] + counts[i];
}

/* Returns early, though even no counts have one offset. */
void running_total_broken(const uint32_t *counts, uint32_t *offsets, int n)
{
    if (n > 0)
        running_total(counts, offsets, n);
}

static void transfer(const uint8_t *src, uint8_t *dst, int length)
{
    assert(length > 0);
    memcpy(dst, src, length);
}

void row_transfers(const uint8_t *src, uint8_t *dst, int rows, int cols, int src_pitch, int dst_pitch)
{
    for (int row = 0; row < rows && cols > 0; row++)
        transfer(src + row * src_pitch, dst + row * dst_pitch, cols);
}

/* Starts transfers for rows of no columns. */
void row_transfers_broken(const uint8_t *src, uint8_t *dst, int rows, int cols, int src_pitch, int dst_pitch)
{
    for (int row = 0; row < rows; row++)
        transfer(src + row * src_pitch, dst + row * dst_pitch, cols);
}
