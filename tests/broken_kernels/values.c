/* Special values. Each NAME is correct, and NAME_broken has a planted bug. */
#include <stdint.h>
#include <string.h>

void sparse_copy(const float *src, float *dst, int n)
{
    memcpy(dst, src, 4 * n);
}

/* Skips the zeros, and with them the sign of -0.0. */
void sparse_copy_broken(const float *src, float *dst, int n)
{
    memset(dst, 0, 4 * n);
    for (int i = 0; i < n; i++)
        if (src[i] != 0)
            dst[i] = src[i];
}

void staged_copy(const float *src, float *dst, int n)
{
    for (int i = 0; i < n; i++) {
        volatile float staged = src[i];
        dst[i] = staged;
    }
}

/* The way through a double quiets a signalling NaN. */
void staged_copy_broken(const float *src, float *dst, int n)
{
    for (int i = 0; i < n; i++) {
        volatile double staged = src[i];
        dst[i] = staged;
    }
}

static int is_nan(uint32_t bits)
{
    return (bits & 0x7fffffff) > 0x7f800000;
}

void round_to_bf16(const uint32_t *src, uint16_t *dst, int n)
{
    for (int i = 0; i < n; i++)
        dst[i] = is_nan(src[i]) ? 0x7fc0 : (src[i] + 0x7fff + (src[i] >> 16 & 1)) >> 16;
}

/* Rounds a tie away from zero, not to even. */
void round_to_bf16_broken(const uint32_t *src, uint16_t *dst, int n)
{
    for (int i = 0; i < n; i++)
        dst[i] = is_nan(src[i]) ? 0x7fc0 : (src[i] + 0x8000) >> 16;
}

void saturate(const int32_t *src, int16_t *dst, int n)
{
    for (int i = 0; i < n; i++)
        dst[i] = src[i] > INT16_MAX ? INT16_MAX : src[i] < INT16_MIN ? INT16_MIN : src[i];
}

/* Lets 32,768 through, alone of all 2^32 values. */
void saturate_broken(const int32_t *src, int16_t *dst, int n)
{
    for (int i = 0; i < n; i++)
        dst[i] = src[i] > 1 << 15 ? INT16_MAX : src[i] < INT16_MIN ? INT16_MIN : src[i];
}

int find_zero(int32_t *src, int n)
{
    int i = 0;
    while (i < n && src[i])
        i++;
    return i;
}

/* Plants a sentinel in its input, and does not take it out again after an early match. */
int find_zero_broken(int32_t *src, int n)
{
    if (n == 0)
        return 0;
    int32_t last = src[n - 1];
    int i = 0;
    src[n - 1] = 0;
    while (src[i])
        i++;
    if (i < n - 1)
        return i;
    src[n - 1] = last;
    return last ? n : i;
}
