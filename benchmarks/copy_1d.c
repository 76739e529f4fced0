#include <stdint.h>

void copy_1d(const uint16_t *src, uint16_t *dst, int n)
{
    for (int i = 0; i < n; i++)
        dst[i] = src[i];
}

void copy_words(const int32_t *src, int32_t *dst, int n)
{
    for (int i = 0; i < n; i++)
        dst[i] = src[i];
}
