/* Numbers and bits, as PTX defines them. */
#include <fenv.h>
#include <math.h>
#include <string.h>

typedef float f32;
typedef double f64;
typedef __int128 s128;
typedef unsigned __int128 u128;

#define INLINE static inline __attribute__((always_inline))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CAST_BITS(from, to, value) (((union { from given; to wanted; }){value}).wanted)

enum Rounding { TO_NEAREST, TO_ZERO, DOWN, UP, TIES_AWAY };

INLINE u64 ones(u32 count) { return count < 64 ? ((u64)1 << count) - 1 : ~(u64)0; }
INLINE f32 as_f32(u32 bits) { return CAST_BITS(u32, f32, bits); }
INLINE f64 as_f64(u64 bits) { return CAST_BITS(u64, f64, bits); }
/* Every f32 NaN that an instruction computes has the same bits. */
INLINE u32 f32_bits(f32 x) { return x == x ? CAST_BITS(f32, u32, x) : 0x7fffffff; }
INLINE u64 f64_bits(f64 x) { return CAST_BITS(f64, u64, x); }

/* Of a float with so many bits of exponent and fraction. e4m3 has no infinity, and keeps only one pattern for NaN. */
INLINE u32 largest(int exponent, int fraction) { return exponent == 4 ? 0x7e : (ones(exponent) << fraction) - 1; }
INLINE int bias(int exponent) { return ones(exponent - 1); }

INLINE f64 widen(u32 bits, int exponent, int fraction)
{
    u64 magnitude = bits & ones(exponent + fraction), most = largest(exponent, fraction);
    f64 x = as_f64(magnitude << (52 - fraction)) * as_f64((u64)(2046 - bias(exponent)) << 52);
    if (magnitude > most)
        x = magnitude == most + 1 && exponent != 4 ? INFINITY : NAN;
    return bits >> (exponent + fraction) & 1 ? -x : x;
}

INLINE u32 narrow(f64 x, int exponent, int fraction, enum Rounding rounding, int is_finite)
{
    if (x != x)
        return ones(exponent + fraction);
    u64 bits = f64_bits(x), sign = bits >> 63, field = bits >> 52 & 0x7ff;
    u64 significand = (bits & ones(52)) | (u64)(field != 0) << 52;
    int biased = (int)field - 1023 + bias(exponent), dropped = MIN(52 - fraction + MAX(1 - biased, 0), 62);
    u64 kept = significand >> dropped, rest = significand & ones(dropped), half = (u64)1 << (dropped - 1);
    int is_directed = rounding != TO_NEAREST && rounding != TIES_AWAY, is_outward = rounding == (sign ? DOWN : UP);
    int goes_up = is_directed ? is_outward && rest : rest + (rounding == TIES_AWAY || kept & 1) > half;
    u64 magnitude = ((u64)MAX(biased - 1, 0) << fraction) + kept + goes_up, most = largest(exponent, fraction);
    if (magnitude > most)
        magnitude = most + !(is_finite || (is_directed && !is_outward && field != 0x7ff));
    return sign << (exponent + fraction) | magnitude;
}

/* A result that is rounded to odd can be rounded again to a narrower type, as if it were exact. */
INLINE f64 odd_sum(f64 a, f64 b)
{
    f64 sum = a + b, part = sum - a, error = (a - (sum - part)) + (b - part);
    u64 bits = f64_bits(sum);
    return fabs(error) > 0 && !(bits & 1) ? as_f64(bits + ((error > 0) == (sum > 0) ? 1 : -1)) : sum;
}

INLINE f64 odd_integer(s128 value)
{
    u64 magnitude = value < 0 ? -value : value;
    if (magnitude >> 53)
        magnitude = (magnitude & ~ones(11)) | (u64)((magnitude & ones(11)) != 0) << 11;
    return value < 0 ? -(f64)magnitude : (f64)magnitude;
}

INLINE f64 flush(f64 x, int exponent) { return fabs(x) < ldexp(1, 1 - bias(exponent)) ? copysign(0, x) : x; }
INLINE f64 saturate(f64 x) { return x > 0 ? MIN(x, 1) : 0; }
INLINE f64 relu(f64 x) { return x <= 0 ? 0 : x; }
/* A NaN loses to a number, and -0 is less than 0. */
INLINE f64 lesser(f64 a, f64 b) { return b != b || a < b || (a == b && signbit(a)) ? a : b; }
INLINE f64 greater(f64 a, f64 b) { return b != b || a > b || (a == b && !signbit(a)) ? a : b; }

INLINE u64 reverse_bits(u64 value, int width)
{
    u64 reversed = 0;
    for (int bit = 0; bit < width; bit++)
        reversed = reversed << 1 | (value >> bit & 1);
    return reversed;
}

/* -1 if no bit is set. */
INLINE int top_bit(u64 value) { return value ? 63 - __builtin_clzll(value) : -1; }

INLINE u64 extract_field(u64 value, u8 start, u8 length, int width, int is_signed)
{
    int inside = MAX(MIN(length, width - start), 0);
    int is_negative = is_signed && length && value >> MIN(start + length - 1, width - 1) & 1;
    return (inside ? value >> start & ones(inside) : 0) | (is_negative ? ~ones(inside) : 0);
}

INLINE u64 insert_field(u64 field, u64 value, u8 start, u8 length)
{
    return start < 64 ? (value & ~(ones(length) << start)) | (field & ones(length)) << start : value;
}

/* Each nibble of `selector` picks one of eight bytes, or with its top bit that byte's sign. */
INLINE u32 permute_bytes(u64 bytes, u32 selector)
{
    u32 result = 0;
    for (int place = 0; place < 4; place++, selector >>= 4) {
        u8 byte = bytes >> 8 * (selector & 7);
        result |= (u32)(u8)(selector & 8 ? (s8)byte >> 7 : byte) << 8 * place;
    }
    return result;
}

INLINE u32 apply_truth_table(u32 a, u32 b, u32 c, u32 table)
{
    u32 result = 0;
    for (int row = 0; row < 8; row++)
        result |= -(table >> row & 1) & (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    return result;
}
