#include <stdint.h>
#include <string.h>

/* Strides are in bytes. */
void copy_nd(char *dst, const char *src, int64_t width, int64_t rank, const int64_t *size, const int64_t *dst_stride,
             const int64_t *src_stride)
{
    if (rank == 0)
        memcpy(dst, src, width);
    for (int64_t i = 0; rank > 0 && i < size[0]; i++)
        copy_nd(dst + i * dst_stride[0], src + i * src_stride[0], width, rank - 1, size + 1, dst_stride + 1, src_stride + 1);
}
