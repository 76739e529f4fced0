/* The steps before the first aligned vector. Each NAME is correct, and NAME_broken has a planted bug. */
#include <stdint.h>
#include <string.h>

static int bytes_to_boundary(const void *address, int boundary)
{
    return -(uintptr_t)address & (boundary - 1);
}

void peeled_fill(uint32_t *dst, uint32_t value, int n)
{
    int i = 0, peel = bytes_to_boundary(dst, 32) / 4;
    for (; i < peel && i < n; i++)
        dst[i] = value;
    for (; i < n; i++)
        dst[i] = value;
}

/* Peels more elements than there are. */
void peeled_fill_broken(uint32_t *dst, uint32_t value, int n)
{
    int i = 0, peel = n < 4 ? 0 : bytes_to_boundary(dst, 32) / 4;
    for (; i < peel; i++)
        dst[i] = value;
    for (; i < n; i++)
        dst[i] = value;
}

void stepped_peel(const uint8_t *src, uint8_t *dst, int n)
{
    int peel = n < 256 ? 0 : bytes_to_boundary(dst, 64);
    for (int step = 1; step < 64; step *= 2)
        if (peel & step) {
            memcpy(dst, src, step);
            src += step, dst += step;
        }
    memcpy(dst, src, n - peel);
}

/* Skips the widest step, but counts it as done. */
void stepped_peel_broken(const uint8_t *src, uint8_t *dst, int n)
{
    int peel = n < 256 ? 0 : bytes_to_boundary(dst, 64);
    for (int step = 1; step < 32; step *= 2)
        if (peel & step) {
            memcpy(dst, src, step);
            src += step, dst += step;
        }
    memcpy(dst, src, n - peel);
}

void first_word(const uint8_t *src, uint8_t *dst, int n)
{
    int peel = n < 8 ? 0 : bytes_to_boundary(src, 4);
    memcpy(dst, src, peel);
    memcpy(dst + peel, src + peel, n - peel);
}

/* Loads the aligned word that holds the first byte, which no guard page can see. */
void first_word_broken(const uint8_t *src, uint8_t *dst, int n)
{
    int peel = n < 8 ? 0 : bytes_to_boundary(src, 4);
    if (peel) {
        uint8_t word[4];
        memcpy(word, src + peel - 4, 4);
        memcpy(dst, word + 4 - peel, peel);
    }
    memcpy(dst + peel, src + peel, n - peel);
}
