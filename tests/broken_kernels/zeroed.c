/* Reliance on memory that starts as zeros. Each NAME is correct, and NAME_broken has a planted bug. */
#include <stdint.h>
#include <string.h>

static void set_nibbles(const uint8_t *src, uint8_t *packed, int n)
{
    for (int i = 0; i < n; i++)
        packed[i / 2] = i % 2 ? (packed[i / 2] & 0x0f) | src[i] << 4 : (packed[i / 2] & 0xf0) | src[i];
}

void pack_nibbles(const uint8_t *src, uint8_t *packed, int n)
{
    if (n % 2)
        packed[n / 2] = 0;
    set_nibbles(src, packed, n);
}

/* Takes the spare half of the last byte to be clear already. */
void pack_nibbles_broken(const uint8_t *src, uint8_t *packed, int n)
{
    set_nibbles(src, packed, n);
}

void pad_rows(const uint16_t *src, uint16_t *dst, int rows, int cols, int left, int right)
{
    for (int row = 0; row < rows; row++, src += cols, dst += left + cols + right) {
        memset(dst, 0, 2 * left);
        memcpy(dst + left, src, 2 * cols);
        memset(dst + left + cols, 0, 2 * right);
    }
}

/* Clears a row's right padding with the next row's left, which leaves out the last. */
void pad_rows_broken(const uint16_t *src, uint16_t *dst, int rows, int cols, int left, int right)
{
    for (int row = 0; row < rows; row++, src += cols, dst += left + cols + right) {
        int behind = row ? right : 0;
        memset(dst - behind, 0, 2 * (behind + left));
        memcpy(dst + left, src, 2 * cols);
    }
}

static void count_into(const uint8_t *src, uint32_t *counts, uint32_t *partial, int n, int bins)
{
    for (int i = 0; i < n; i++)
        partial[src[i]]++;
    memcpy(counts, partial, 4 * bins);
}

void histogram(const uint8_t *src, uint32_t *counts, uint32_t *partial, int n, int bins)
{
    memset(partial, 0, 4 * bins);
    count_into(src, counts, partial, n, bins);
}

/* Clears its scratch in pairs of bins. */
void histogram_broken(const uint8_t *src, uint32_t *counts, uint32_t *partial, int n, int bins)
{
    memset(partial, 0, 8 * (bins / 2));
    count_into(src, counts, partial, n, bins);
}
