#include <stddef.h>
#include <string.h>

/* Copies `rows` rows of `columns` floats between two images. A pitch is the distance between rows, in floats. */
void copy_2d(float *dst, size_t dst_pitch, const float *src, size_t src_pitch, size_t rows, size_t columns)
{
#ifdef PLANTED_BUG
    /* Equal pitches make one block of it, but the block holds the gaps between the rows too. */
    int is_one_block = dst_pitch == src_pitch;
#else
    int is_one_block = dst_pitch == columns && src_pitch == columns;
#endif
    if (is_one_block && rows > 0) {
        memcpy(dst, src, ((rows - 1) * dst_pitch + columns) * sizeof(float));
        return;
    }
    for (size_t row = 0; row < rows; row++)
        memcpy(dst + row * dst_pitch, src + row * src_pitch, columns * sizeof(float));
}
