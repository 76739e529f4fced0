/* Counters and offsets with too few bits. Each NAME is correct, and NAME_broken has a planted bug. */
#include <stdint.h>
#include <string.h>

void counted_trips(const uint16_t *src, uint16_t *dst, int n)
{
    for (int trips = n / 32; trips; trips--, src += 32, dst += 32)
        memcpy(dst, src, 64);
}

/* The trip count has 8 bits, which is one too few for the largest size alone. */
void counted_trips_broken(const uint16_t *src, uint16_t *dst, int n)
{
    for (uint8_t trips = n / 32; trips; trips--, src += 32, dst += 32)
        memcpy(dst, src, 64);
}

void burst_offsets(const uint8_t *src, uint8_t *dst, int n)
{
    for (int done = 0; done < n; done += 512)
        memcpy(dst + done, src + done, n - done < 512 ? n - done : 512);
}

/* The offset into the source wraps at 64 KiB. */
void burst_offsets_broken(const uint8_t *src, uint8_t *dst, int n)
{
    for (int done = 0; done < n; done += 512)
        memcpy(dst + done, src + (uint16_t)done, n - done < 512 ? n - done : 512);
}

void row_offsets(const uint8_t *src, uint8_t *dst, int rows, int cols, int src_pitch, int dst_pitch)
{
    for (int row = 0; row < rows; row++)
        memcpy(dst + row * dst_pitch, src + row * src_pitch, cols);
}

/* The offset of a row turns negative at 32 KiB, which takes many rows and a long pitch at once. */
void row_offsets_broken(const uint8_t *src, uint8_t *dst, int rows, int cols, int src_pitch, int dst_pitch)
{
    for (int row = 0; row < rows; row++)
        memcpy(dst + row * dst_pitch, src + (int16_t)(row * src_pitch), cols);
}

void gather(const uint32_t *table, const int32_t *indices, uint32_t *dst, int n)
{
    for (int i = 0; i < n; i++)
        dst[i] = table[indices[i]];
}

/* An index passes through a field of 10 bits. */
void gather_broken(const uint32_t *table, const int32_t *indices, uint32_t *dst, int n)
{
    for (int i = 0; i < n; i++) {
        struct { unsigned index : 10; } request = {indices[i]};
        dst[i] = table[request.index];
    }
}
