/* Fast paths for data with structure. Each NAME has a planted bug, which plain.c lacks. */
#include <stdint.h>
#include <string.h>

/* Takes a line of 256 zeros to be in place already. */
void zero_lines(const uint8_t *src, uint8_t *dst, int n)
{
    for (int at = 0; at < n; at += 256) {
        int length = n - at < 256 ? n - at : 256, any = length < 256;
        for (int i = 0; i < length; i++)
            any |= src[at + i];
        if (any)
            memcpy(dst + at, src + at, length);
    }
}

/* Counts a run in a byte. */
void long_runs(const uint16_t *src, uint16_t *dst, int n)
{
    for (int at = 0, length; at < n; at += length) {
        for (length = 1; at + length < n && src[at + length] == src[at];)
            length++;
        for (int i = 0; i < (src[at] ? (uint8_t)length : length); i++)
            dst[at + i] = src[at];
    }
}

/* Sends strictly rising data as differences, and leaves out the last. */
void rising(const uint32_t *src, uint32_t *dst, int n)
{
    int length = 1;
    while (length < n && src[length - 1] < src[length])
        length++;
    memcpy(dst, src, 4 * (n >= 40 && length == n ? n - 1 : n));
}

/* Copies a long match from 3 to 7 bytes back by whole words, which overlap. */
void near_matches(const uint8_t *src, uint8_t *dst, int n)
{
    for (int at = 0; at < n;) {
        int distance = 3, length = 0;
        for (; distance < 8 && distance <= at && length < 32; distance++)
            for (length = 0; at + length < n && length < 32 && src[at + length] == src[at + length - distance];)
                length++;
        if (length < 32 || src[at] == src[at + 1] || src[at] == src[at + 2]) {
            dst[at] = src[at], at++;
            continue;
        }
        for (int end = at + 32; at < end; at += 8)
            memmove(dst + at, dst + at - (distance - 1), 8);
    }
}

/* Sends only the values that are not zero, where those are few, and has room for 15 of them. */
void few_values(const uint32_t *src, uint32_t *dst, int n)
{
    int count = 0;
    for (int i = 0; i < n; i++)
        count += src[i] != 0;
    for (int i = 0, sent = 0; i < n; i++)
        dst[i] = 20 * count < n && src[i] && sent++ >= 15 ? 0 : src[i];
}

/* Packs data of up to four values in two bits each, and loses the fourth. */
void palette(const uint16_t *src, uint16_t *dst, int n)
{
    uint16_t colours[5];
    int count = 0;
    for (int i = 0; i < n && count < 5; i++) {
        int known = 0;
        while (known < count && colours[known] != src[i])
            known++;
        if (known == count)
            colours[count++] = src[i];
    }
    for (int i = 0; i < n; i++)
        dst[i] = n >= 64 && count == 4 && src[i] == colours[3] ? colours[0] : src[i];
}

/* Sends twelve values that count up as the first alone, and starts the count one too high. */
void counting(const uint32_t *src, uint32_t *dst, int n)
{
    for (int i = 0, length = 0; i < n; i++) {
        length = i && src[i] == src[i - 1] + 1 ? length + 1 : 0;
        dst[i] = src[i] + (length == 11);
    }
}

/* Skips a block of 32 that is the same in both, as if the output were cleared. */
void equal_blocks(const uint32_t *a, const uint32_t *b, uint32_t *dst, int n)
{
    for (int at = 0; at < n; at += 32) {
        int length = n - at < 32 ? n - at : 32;
        if (length == 32 && !memcmp(a + at, b + at, 128))
            continue;
        for (int i = at; i < at + length; i++)
            dst[i] = a[i] - b[i];
    }
}

/* Rounds a tie up, not to even. */
void ties(const float *src, int8_t *dst, int n)
{
    for (int i = 0; i < n; i++)
        dst[i] = src[i] > 8 && src[i] < 100 ? (int)(src[i] + 0.5) : 0;
}
