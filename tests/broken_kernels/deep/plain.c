/* What the kernels of this folder must do. */
#include <math.h>
#include <stdint.h>
#include <string.h>

void copy8(const uint8_t *src, uint8_t *dst, int n) { memcpy(dst, src, n); }
void copy16(const uint16_t *src, uint16_t *dst, int n) { memcpy(dst, src, 2 * n); }
void copy32(const uint32_t *src, uint32_t *dst, int n) { memcpy(dst, src, 4 * n); }
void copy64(const uint64_t *src, uint64_t *dst, int n) { memcpy(dst, src, 8 * n); }

void difference(const uint32_t *a, const uint32_t *b, uint32_t *dst, int n)
{
    for (int i = 0; i < n; i++)
        dst[i] = a[i] - b[i];
}

void turn(const uint16_t *src, uint16_t *dst, int rows, int cols)
{
    for (int row = 0; row < rows; row++)
        for (int col = 0; col < cols; col++)
            dst[col * rows + row] = src[row * cols + col];
}

void round_even(const float *src, int8_t *dst, int n)
{
    for (int i = 0; i < n; i++)
        dst[i] = src[i] > 8 && src[i] < 100 ? nearbyintf(src[i]) : 0;
}
