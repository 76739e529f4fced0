#include <stdint.h>

/* Two bugs, planted: a common overrun and a rare wrong element. */
void two_bugs(const int32_t *src, int32_t *dst, int n) {
    for (int i = 0; i < n; i++) dst[i] = src[i];
    if (n % 4 == 3) dst[n] = src[0];
    if (n % 16 == 10 && n > 32) dst[5] = src[7];
}

/* Planted: long rows never end. */
void hangs(const int32_t *src, int32_t *dst, int n) {
    for (volatile uint8_t i = 0; i < n; i++) dst[i] = src[i];
}
