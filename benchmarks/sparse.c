#include <stdint.h>

void copy_rows(const float *src, float *dst, int rows, int columns, int64_t pitch)
{
    for (int row = 0; row < rows; row++)
        for (int column = 0; column < columns; column++)
            dst[row * columns + column] = src[row * pitch + column];
}
