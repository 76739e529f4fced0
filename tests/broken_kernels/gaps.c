/* The bytes between strided elements. Each NAME is correct, and NAME_broken has a planted bug. */
#include <stdint.h>
#include <string.h>

void merged_rows(const uint8_t *src, uint8_t *dst, int rows, int cols, int src_pitch, int dst_pitch)
{
    if (src_pitch == cols && dst_pitch == cols)
        memcpy(dst, src, rows * cols);
    else
        for (int row = 0; row < rows; row++)
            memcpy(dst + row * dst_pitch, src + row * src_pitch, cols);
}

/* Merges the rows whenever the pitches are equal, and so copies the gaps too. */
void merged_rows_broken(const uint8_t *src, uint8_t *dst, int rows, int cols, int src_pitch, int dst_pitch)
{
    if (src_pitch == dst_pitch && rows > 0 && cols > 0)
        memcpy(dst, src, (rows - 1) * src_pitch + cols);
    else
        merged_rows(src, dst, rows, cols, src_pitch, dst_pitch);
}

void blended_store(const uint16_t *src, uint16_t *dst, int n, int src_stride, int dst_stride)
{
    for (int i = 0; i < n; i++)
        dst[i * dst_stride] = src[i * src_stride];
}

/* Writes a neighbour back as it found it: memory ends up right, unless another core owns that neighbour. */
void blended_store_broken(const uint16_t *src, uint16_t *dst, int n, int src_stride, int dst_stride)
{
    for (int i = 0; i < n; i++) {
        volatile uint16_t *pair = dst + i * dst_stride;
        pair[0] = src[i * src_stride];
        if (dst_stride == 2 && i + 1 < n)
            pair[1] = pair[1];
    }
}

void wide_load(const uint16_t *src, uint16_t *dst, int n, int src_stride, int dst_stride)
{
    for (int i = 0; i < n; i++)
        memcpy(dst + i * dst_stride, src + i * src_stride, 2);
}

/* Loads 8 bytes for each element at a stride of 4, and keeps 2. It stays inside the buffer. */
void wide_load_broken(const uint16_t *src, uint16_t *dst, int n, int src_stride, int dst_stride)
{
    for (int i = 0; i < n; i++) {
        uint16_t lanes[4];
        memcpy(lanes, src + i * src_stride, src_stride == 4 && i + 1 < n ? 8 : 2);
        dst[i * dst_stride] = lanes[0];
    }
}
