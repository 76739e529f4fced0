#include <stddef.h>
#include <stdint.h>

void move(uint8_t *dst, const uint8_t *src, size_t n)
{
    if (dst < src)
        for (size_t i = 0; i < n; i++)
            dst[i] = src[i];
    else
        while (n--)
            dst[n] = src[n];
}

void scatter(const float *src, const int32_t *index, float *dst, int n)
{
    for (int i = 0; i < n; i++)
        dst[index[i]] = src[i];
}

/* Without a branch: each element is stored, and overwritten by the next one unless it is kept. */
int compact(const int16_t *src, int16_t *dst, int n)
{
    int kept = 0;
    for (int i = 0; i < n; i++) {
        dst[kept] = src[i];
        kept += src[i] > 0;
    }
    return kept;
}

float scaled_sum(const float *src, int n, float scale, float *lanes)
{
    for (int lane = 0; lane < 8; lane++)
        lanes[lane] = 0;
    for (int i = 0; i < n; i++)
        lanes[i % 8] += src[i];
    float sum = 0;
    for (int lane = 0; lane < 8; lane++)
        sum += lanes[lane];
    return sum * scale;
}

/* By contract both buffers have room for a whole last vector. */
void copy_vectors(const uint8_t *src, uint8_t *dst, int n)
{
    for (int i = 0; i < n; i += 16)
        __builtin_memcpy(dst + i, src + i, 16);
}
