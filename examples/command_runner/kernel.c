/* Copies packed rows into pitched ones, and returns the number of bytes copied. */
#include <stdint.h>
#include <string.h>

int64_t copy_rows(const void *src, void *dst, int rows, int cols, int dst_pitch, int width)
{
    for (int row = 0; row < rows; row++)
        memcpy((char *)dst + row * dst_pitch * width, (const char *)src + row * cols * width, cols * width);
    return (int64_t)rows * cols * width;
}

/* A planted bug: rows of 64 bytes or more go out in whole bursts of 4 bytes. */
int64_t copy_rows_in_bursts(const void *src, void *dst, int rows, int cols, int dst_pitch, int width)
{
    int length = cols * width < 64 ? cols * width : (cols * width + 3) & ~3;
    for (int row = 0; row < rows; row++)
        memcpy((char *)dst + row * dst_pitch * width, (const char *)src + row * cols * width, length);
    return (int64_t)rows * cols * width;
}
