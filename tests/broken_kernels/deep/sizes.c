/* Paths that one size among thousands takes. Each NAME has a planted bug, which plain.c lacks. */
#include <stdint.h>
#include <string.h>

void turn(const uint16_t *src, uint16_t *dst, int rows, int cols);

/* A path tuned for one length drops its tail. */
void tuned_length(const uint8_t *src, uint8_t *dst, int n)
{
    memcpy(dst, src, n == 40507 ? n & -16 : n);
}

/* Splits into bursts of 7,000 elements, and a last one of 4,321 goes a word too far. */
void last_burst(const uint16_t *src, uint16_t *dst, int n)
{
    memcpy(dst, src, n % 7000 == 4321 ? 2 * n + 4 : 2 * n);
}

/* Copies a tile of one shape as it is. */
void tuned_tile(const uint16_t *src, uint16_t *dst, int rows, int cols)
{
    if (rows == 59 && cols == 83)
        memcpy(dst, src, 2 * rows * cols);
    else
        turn(src, dst, rows, cols);
}

/* Needs a length and a value at once. */
void length_and_value(const uint32_t *src, uint32_t *dst, int n)
{
    for (int i = 0; i < n; i++)
        dst[i] = src[i] == 0x00c0ffee && n == 613 ? 0 : src[i];
}
