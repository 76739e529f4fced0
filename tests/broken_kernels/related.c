/* Sizes that are equal, or add up to another. Each NAME is correct, and NAME_broken has a planted bug. */
#include <stdint.h>
#include <string.h>

void transpose(const uint16_t *src, uint16_t *dst, int rows, int cols)
{
    for (int row = 0; row < rows; row++)
        for (int col = 0; col < cols; col++)
            dst[col * rows + row] = src[row * cols + col];
}

/* The path for large squares swaps pairs across the diagonal, and forgets the diagonal. */
void transpose_broken(const uint16_t *src, uint16_t *dst, int rows, int cols)
{
    if (rows != cols || rows <= 16) {
        transpose(src, dst, rows, cols);
        return;
    }
    for (int row = 0; row < rows; row++)
        for (int col = 0; col < row; col++) {
            dst[col * rows + row] = src[row * cols + col];
            dst[row * cols + col] = src[col * rows + row];
        }
}

static void forwards(const uint8_t *src, uint8_t *dst, int n)
{
    for (int i = 0; i < n; i++)
        dst[i] = src[i];
}

void move(const uint8_t *src, uint8_t *dst, int n)
{
    if (dst > src && dst < src + n)
        memmove(dst, src, n);
    else
        forwards(src, dst, n);
}

/* Misses an overlap of exactly one byte, in all but short moves. */
void move_broken(const uint8_t *src, uint8_t *dst, int n)
{
    if (n <= 32 || (dst > src && dst < src + n - 1))
        memmove(dst, src, n);
    else
        forwards(src, dst, n);
}

void ring_read(const uint32_t *ring, uint32_t *dst, int capacity, int head, int n)
{
    int first = head + n > capacity ? capacity - head : n;
    memcpy(dst, ring + head, 4 * first);
    memcpy(dst + first, ring, 4 * (n - first));
}

/* Does not wrap for a read that passes the end by exactly one element. */
void ring_read_broken(const uint32_t *ring, uint32_t *dst, int capacity, int head, int n)
{
    int first = head + n - 1 > capacity ? capacity - head : n;
    memcpy(dst, ring + head, 4 * first);
    memcpy(dst + first, ring, 4 * (n - first));
}

void concatenate(const uint8_t *a, const uint8_t *b, uint8_t *dst, int a_length, int b_length)
{
    memcpy(dst, a, a_length);
    memcpy(dst + a_length, b, b_length);
}

/* Sends three equal blocks where it can, and the last one repeats the second. */
void concatenate_broken(const uint8_t *a, const uint8_t *b, uint8_t *dst, int a_length, int b_length)
{
    if (a_length >= 64 && b_length == 2 * a_length) {
        const uint8_t *blocks[] = {a, b, b};
        for (int block = 0; block < 3; block++)
            memcpy(dst + block * a_length, blocks[block], a_length);
    } else
        concatenate(a, b, dst, a_length, b_length);
}
