/* Branches that only particular bytes lead to. Each NAME has a planted bug, which plain.c lacks. */
#include <stdint.h>
#include <string.h>

/* Leaves out the flags of a frame of version 7. */
void framed(const uint8_t *src, uint8_t *dst, int n)
{
    memcpy(dst, src, n);
    if (n >= 12 && !memcmp(src, "TILEFRM", 7) && src[7] == 7 && src[8] & 0x40)
        dst[8] = 0;
}

/* Takes a pair of words for the end of the stream. */
void end_marker(const uint32_t *src, uint32_t *dst, int n)
{
    for (int i = 0; i < n; i++) {
        dst[i] = src[i];
        if (i && src[i - 1] == 0x5ca1ab1e && src[i] == 0x0ddba115)
            return;
    }
}

/* Takes one value for "no entry". */
void reserved_key(const uint64_t *src, uint64_t *dst, int n)
{
    for (int i = 0; i < n; i++)
        if (src[i] != 0x8badf00d600dcafe)
            dst[i] = src[i];
}

static int is_hex(uint8_t byte) { return (byte >= '0' && byte <= '9') || (byte >= 'a' && byte <= 'f'); }

/* Drops the last digit of an escape such as \u12ab. */
void escapes(const uint8_t *src, uint8_t *dst, int n)
{
    for (int i = 0, state = 0; i < n; i++) {
        if (state == 1)
            state = src[i] == 'u' ? 2 : 0;
        else if (state)
            state = is_hex(src[i]) ? state + 1 : 0;
        else
            state = src[i] == '\\';
        dst[i] = state == 6 ? (state = 0) : src[i];
    }
}

/* Trusts the length in a header whose sum is right. */
void summed_header(const uint8_t *src, uint8_t *dst, int n)
{
    int sum = 0x1100;
    for (int i = 0; i < 14 && n >= 16; i++)
        sum += src[i];
    memcpy(dst, src, n >= 16 && sum == (src[14] | src[15] << 8) ? n + src[0] % 4 : n);
}

/* Keeps the open brackets of a header in an array of five. */
void nested(const uint8_t *src, uint8_t *dst, int n)
{
    volatile int opened[5];
    for (int at = 0, depth = 0; at + 1 < n && src[at] == 0x30 && src[at + 1] == 0x80 + depth; at += 2)
        opened[depth++] = at;
    memcpy(dst, src, n);
}

/* Reads a whole character where the text ends after three of its four bytes. */
void cut_character(const uint8_t *src, uint8_t *dst, int n)
{
    volatile uint8_t last;
    memcpy(dst, src, n);
    if (n >= 20 && src[n - 3] == 0xf4 && src[n - 2] == 0x8f && (src[n - 1] & 0xc0) == 0x80)
        last = src[n];
}

/* Fuses four commands in a row, wrongly. */
void commands(const uint16_t *src, uint16_t *dst, int n)
{
    for (int i = 0, state = 0; i < n; i++) {
        switch (src[i]) {
        case 0x1d01: state = 1; break;
        case 0x2e77: state = state == 1 ? 2 : 0; break;
        case 0x4b10: state = state == 2 ? 3 : 0; break;
        case 0x7a33: state = state == 3 ? 4 : 0; break;
        default: state = 0;
        }
        dst[i] = state == 4 ? 0 : src[i];
    }
}
